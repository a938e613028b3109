"""What the providers are worth, and what they are paid."""

from collections.abc import Iterator
from decimal import MAX_PREC, Decimal, localcontext

import numpy as np

from dataworth.base.intervals import Z_95
from dataworth.base.methods import caveat
from dataworth.base.money import apportion
from dataworth.base.words import count, money, number, percent, shorten
from dataworth.market.records import PayoutRecord, ProviderRecord
from dataworth.report.finding import NAME_IN_DETAIL, Finding, Rank, few_providers
from dataworth.report.outputs import Fields, Outputs

MOST_SHOWN, MOST_LISTED = 30, 2000
_AMOUNTS = ("earned", "amount", "carried_in", "carried_out")


def findings(outputs: Outputs) -> Iterator[Finding]:
    if outputs.methods and len(outputs.providers) > 1:
        yield _whose_data_is_bad(outputs)
    if outputs.payout:
        yield from _payout(outputs.payout)


def _whose_data_is_bad(outputs: Outputs) -> Finding:
    method = outputs.methods[0]
    ranked = outputs.providers.sort_values(method, kind="stable")
    names, values = ranked["provider"].tolist(), ranked[method].to_numpy()
    margins = Z_95 * ranked[f"{method}_stderr"].to_numpy()

    def describe(place: int) -> str:
        size = np.abs(values).max() / 2
        interval = f" ± {number(margins[place], like=size)}" if margins[place] else ""
        figure = number(values[place], signed=True, like=size) + interval
        rivals = (np.abs(values - values[place]) <= margins + margins[place]).sum() - 1
        tie = f", too near to tell from {count(rivals, 'other')}" if rivals > 0 else ""
        return f"{shorten(names[place], NAME_IN_DETAIL)} ({figure}{tie})"

    harmful = ranked["provider"][values < -margins].tolist()
    headline = "No provider's rows clearly lower the score"
    if harmful:
        headline = f"Rows from {few_providers(harmful)} lower the score"
    result = outputs.metrics[method]
    doubt = caveat(method, result["converged"], result["precision"])
    return Finding(
        f"{headline} ({doubt})." if doubt else f"{headline}.",
        f"The lowest total value is that of {describe(0)}, and the highest that of {describe(-1)}.",
        Rank.ANSWER,
    )


def _payout(payout: PayoutRecord) -> Iterator[Finding]:
    if payout.status != "paid":
        yield Finding("Nothing is paid.", payout.reason or "", Rank.WARNING)
        return
    for case in payout.evidence[:3]:
        names = few_providers(case.providers)
        detail = f"Only {count(case.counted)} of those {count(case.rows, 'row')} count for payment."
        yield Finding(f"Rows from {names} look {case.finding}.", detail, Rank.WARNING)
    paid = sum(entry.earned > 0 for entry in payout.providers)
    certainty = f"Each share is known to within {percent(payout.margin, 1)} of the budget."
    if payout.redraw_margin is not None:
        certainty = (
            f"Other validation rows could move a share by {percent(payout.redraw_margin, 1)} of "
            f"the budget; with these, each is known to within {percent(payout.margin, 1)}."
        )
    yield Finding(
        f"{'In this draft, the' if payout.draft else 'The'} budget of "
        f"{money(payout.budget, payout.currency)} goes to {count(paid)} "
        f"of {count(len(payout.providers), 'provider')}.",
        certainty,
    )


def context(outputs: Outputs) -> Fields:
    entries = outputs.payout.providers if outputs.payout else []
    decimals = 1 if len(entries) <= 100 else 2
    shares = _rounded_shares(entries, decimals)

    def total(part: list[ProviderRecord]) -> Fields:
        with localcontext(prec=MAX_PREC):
            amounts = {key: sum((getattr(one, key) for one in part), Decimal()) for key in _AMOUNTS}
        share = percent(sum(shares[one.provider] for one in part), decimals)
        return amounts | {"share": share, "forgiven": sum(one.forgiven for one in part)}

    return {"most": MOST_SHOWN, "most_listed": MOST_LISTED, "total": total}


def _rounded_shares(entries: list[ProviderRecord], decimals: int) -> dict[str, float]:
    """Rounded together, as the amounts are, so that those shown add to 100%."""
    shares = {one.provider: one.share for one in entries}
    if not any(shares.values()):
        return shares
    whole = 100 * 10**decimals
    return {name: units / whole for name, units in apportion(whole, shares).items()}
