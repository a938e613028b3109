"""What the operator should know of a payout, in sentences."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import pandas as pd

from dataworth.base.methods import method_name
from dataworth.base.words import counted, listing, quoted
from dataworth.market.credits import Credits
from dataworth.market.periods import EARLIER
from dataworth.market.records import Evidence
from dataworth.valuation.result import ValueResult

_SENTENCES = {
    "copy": "are identical to other rows; each set of them is valued and paid once",
    "near copy": "differ from other rows only slightly, far more often than chance would have it; "
    "each set of them is valued and paid once",
    "left out": "are left out and earn nothing",
}
_HEAVY = 2  # times the usual provider's mean weight
# Two methods disagree on a provider beyond this part of the budget, and of the ranks.
_SHARES_APART, _RANKS_APART = 0.05, 0.3


def operator_notes(
    credits: Credits, findings: pd.DataFrame, shares: pd.DataFrame | None
) -> list[str]:
    """`shares` is None if the payout is withheld."""
    notes = [*_summarise(findings), *map(_describe, credits.evidence)]
    notes += [*_never_paid(credits), *_heavy(credits)]
    if shares is None:
        return notes
    return [*notes, *_redraws(credits, shares), *_netted(shares), *_forgiven(shares)]


def _summarise(findings: pd.DataFrame) -> list[str]:
    notes = []
    for finding, rows in findings.groupby("finding"):
        counts = rows.provider.sort_values().value_counts()
        named = ", ".join(f"{name} {count:,}" for name, count in counts.head(5).items())
        more = f" and {len(counts) - 5:,} more providers" if len(counts) > 5 else ""
        notes.append(f"Rows that {_SENTENCES[finding]}: {named}{more}. See screening.csv.")
    return notes


def _describe(case: Evidence) -> str:
    """For the operator, who may know better."""
    sources = f" They seem to be made from rows of {listing(case.sources)}." if case.sources else ""
    return (
        f"Rows of {listing(case.providers)} look {case.finding}, so {case.counted:,} of "
        f"{case.rows:,} count. The evidence: {'; '.join(case.signs)}.{sources} If you know that "
        "they are real, name the provider in payout.trusted."
    )


def _never_paid(credits: Credits) -> Iterator[str]:
    dataset, when, booked = credits.timeline
    late = (when == EARLIER) & ~booked
    if credits.history.rows is not None and late.any():
        yield (
            f"The ledger lacks {counted(late.sum(), 'row')} dated before this period, such as "
            f"{quoted(dataset.train.row_ids[late], 3)}. They count as already owned and earn "
            "nothing now. If their own period was skipped, run it next; if they came after it was "
            "paid, date them by their arrival."
        )


def _heavy(credits: Credits) -> Iterator[str]:
    train = credits.dataset.train
    if train.weights is not None:
        means = pd.Series(train.weights).groupby(train.providers).mean()
        if len(heavy := means.index[means > _HEAVY * means.median()]):
            yield (
                f"The rows of {listing(heavy)} weigh over {_HEAVY} times as much as is usual, and "
                "heavier rows earn more. Set the weights yourself, not from what providers send."
            )


def _redraws(credits: Credits, shares: pd.DataFrame) -> Iterator[str]:
    if not shares.redraw_margin.max() > 0:
        return
    widest = shares.loc[shares.redraw_margin.idxmax()]
    n_rows, of_sampling = (
        len(credits.dataset.valid),
        2 * (widest.margin / widest.redraw_margin) ** 2,
    )
    # More rows shrink only their own part of the variance, which must end at a quarter in all.
    if of_sampling < 0.1:
        times, further = (1 - of_sampling) / (0.25 - of_sampling), ""
    else:
        times, further = 4, ", and a payout.tolerance of half as much,"
    more = ceil(round((times - 1) * n_rows, -len(str(n_rows)) + 2))
    yield (
        f"Other validation rows could move a share by up to {widest.redraw_margin:.1%} of the "
        f"budget. About {more:,} more than the {n_rows:,} that you have{further} would halve that."
    )


def _netted(shares: pd.DataFrame) -> Iterator[str]:
    if len(charged := shares.charged[shares.charged > 0].sort_values(ascending=False)):
        yield (
            "Some small accounts are worth far less together than other rows, as those of one "
            "harmful provider would be, so they answer for each other's harm: a value of "
            f"{charged.sum():.3g} is taken from {quoted(charged.index, 3)}. To spare an account, "
            "name it in payout.trusted."
        )


def _forgiven(shares: pd.DataFrame) -> Iterator[str]:
    forgiven = -shares.value[shares.value < 0].sort_values(kind="stable")
    if len(forgiven):
        part = forgiven.sum() / shares.value.clip(lower=0).sum()
        named = ", ".join(f"{name} ({harm:.3g})" for name, harm in forgiven.head(5).items())
        yield (
            f"Negative value of {forgiven.sum():.3g} was forgiven, {part:.1%} "
            f"of the value paid for, in {len(forgiven):,} of {len(shares):,} accounts: "
            f"{named}{', …' if len(forgiven) > 5 else '.'} Harmful rows also move the others' "
            "shares; to undo that, remove those accounts' rows and run again."
        )


def disagreements(credits: Credits, paying: ValueResult, other: ValueResult) -> Iterator[str]:
    """The providers that another method would rank and pay very differently."""
    ours, theirs = credits.shares(paying.totals), credits.shares(other.totals)
    ranks = [one.value.rank(method="min", ascending=False).astype(int) for one in (ours, theirs)]
    gaps = (ours.share - theirs.share).abs() - ours.margin - theirs.margin
    moved = np.abs(ranks[0] - ranks[1]) >= max(min(2, len(ours) - 1), _RANKS_APART * len(ours))
    for name in gaps[moved & (gaps > min(_SHARES_APART, 0.5 / len(ours)))].nlargest(3).index:
        yield (
            f"{method_name(other.method)} ranks {name} {ranks[1][name]:,} of {len(ours):,}, with "
            f"{theirs.share[name]:.0%} of the value, where {method_name(paying.method)} ranks it "
            f"{ranks[0][name]:,}, with {ours.share[name]:.0%}. The amounts follow the latter, so "
            "this one depends on the choice of method."
        )
