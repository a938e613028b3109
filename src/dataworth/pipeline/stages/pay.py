"""The pay stage: amounts, statements and their manifest, from a finished valuation."""

from pathlib import Path

from dataworth.market import checks
from dataworth.pipeline.context import Run
from dataworth.pipeline.manifest import pay_for, write_manifest
from dataworth.pipeline.stage import Outcome
from dataworth.valuation.result import ValueResult

_PROVIDERS_SHOWN = 10


def check(run: Run) -> None:
    checks.check(run.settings, run.dataset)


def pay(run: Run, folder: Path, valuations: dict[str, ValueResult]) -> Outcome:
    payout = pay_for(run, valuations)
    payout.write(folder)
    metrics = {"margin": payout.margin, "forgiven_share": payout.forgiven_share}
    if payout.withheld:
        gate = f"The payout is withheld. {payout.withheld}"
        return Outcome(notes=payout.notes, gate=gate, metrics=metrics)

    write_manifest(payout, folder)
    table = payout.table
    summary = [f"Payout {payout.id} of {payout.budget:,f} {payout.currency}".strip() + ":"]
    summary += [
        f"  {row.Index}: {row.amount:,f} (95%: {row.amount_low:,f} to {row.amount_high:,f})"
        for row in table.head(_PROVIDERS_SHOWN).itertuples()
    ]
    if len(table) > _PROVIDERS_SHOWN:
        summary.append(f"  and {len(table) - _PROVIDERS_SHOWN:,} more in payouts.csv")
    return Outcome(summary=summary, notes=payout.notes, metrics=metrics)
