"""The pay stage: amounts, statements and their manifest, from a finished valuation."""

from dataclasses import replace
from pathlib import Path

from dataworth.base import published
from dataworth.base.columns import fit
from dataworth.base.files import read_record
from dataworth.base.words import money
from dataworth.market import checks
from dataworth.market.files import SUMMARY
from dataworth.market.ledger import period_title
from dataworth.market.notes import disagreements
from dataworth.market.periods import make_timeline
from dataworth.market.records import PayoutRecord, ProviderRecord
from dataworth.pipeline import booking
from dataworth.pipeline.context import Run
from dataworth.pipeline.manifest import check_same_revisions, pay_for, read_suspects, write_manifest
from dataworth.pipeline.stage import Outcome
from dataworth.valuation.result import ValueResult

_PROVIDERS_SHOWN, _NAME_ROOM = 10, 32


def check(run: Run) -> None:
    run, settings = run.as_delivered(), run.settings
    checks.check(settings, run.dataset)
    check_same_revisions(run)
    booking.paid_already(settings, run.dataset)
    history, has_ids = booking.read_history(settings), settings.data.id is not None
    make_timeline(run.dataset, settings.payout, history, has_ids, latest=None)


def find_suspects(clean_folder: Path) -> Path:
    return clean_folder / published.SUSPECTS


def pay(
    run: Run, folder: Path, valuations: dict[str, ValueResult], suspects: Path | None
) -> Outcome:
    if run.dataset.delivered is None:
        return _pay(run, folder, valuations, suspects)
    outcome = _pay(run.as_delivered(), folder, {}, suspects)
    note = (
        "The payout is for the rows as they were delivered, which were valued apart for it. "
        "The review changes no amount, so amounts need not follow the values shown."
    )
    return replace(outcome, notes=[*outcome.notes, note])


def _pay(
    run: Run, folder: Path, valuations: dict[str, ValueResult], suspects: Path | None
) -> Outcome:
    if page := booking.paid_already(run.settings, run.dataset):
        booking.copy_files(page, folder)
        note = f"The {page.title} was paid already; these are its files from {page.folder}."
        return _outcome(PayoutRecord.model_validate(read_record(folder / SUMMARY)), [note])

    payout, terms = pay_for(run, valuations), run.settings.payout
    payout.write(folder, read_suspects(suspects, payout))
    if payout.withheld:
        return _outcome(payout.record, [])
    write_manifest(payout, suspects, folder)
    others = [other for other in valuations.values() if other is not payout.result]
    notes = [note for one in others for note in disagreements(payout.credits, payout.result, one)]
    if terms.period is not None and payout.credits.history.rows is None:
        notes.append(
            f"The ledger in {run.settings.ledger_folder} has no earlier period of this buyer, so "
            "no row counts as paid for. Keep that ledger, and payout.buyer, for later periods."
        )
    if terms.period is not None and not terms.draft:
        booking.prepare(payout, folder)
    return _outcome(payout.record, notes)


def enter(run: Run, folder: Path) -> None:
    booking.enter(run.settings, folder)


def _outcome(payout: PayoutRecord, notes: list[str]) -> Outcome:
    metrics = {"margin": payout.margin, "forgiven_share": payout.forgiven_share}
    notes = [*payout.notes, *notes]
    if payout.status == "withheld":
        return Outcome(
            notes=notes, gate=f"The payout is withheld. {payout.reason}", metrics=metrics
        )

    title = f"{'Draft of payout' if payout.draft else 'Payout'} {payout.payout_id} "
    title += f"of {money(payout.budget, payout.currency)}"
    if payout.period is not None:
        title += f", for the {period_title(payout.period, payout.buyer)}"
    summary = [f"{title}:", *map(_line, payout.providers[:_PROVIDERS_SHOWN])]
    if (n_more := len(payout.providers) - _PROVIDERS_SHOWN) > 0:
        summary.append(f"  and {n_more:,} more in payouts.csv")
    return Outcome(summary=summary, notes=notes, metrics=metrics)


def _line(own: ProviderRecord) -> str:
    intervals = f"95%: {own.amount_low:,f} to {own.amount_high:,f}"
    if own.redraw_low is not None:
        redrawn = f"{own.redraw_low:,f} to {own.redraw_high:,f} with other validation rows"
        intervals = f"95%: {redrawn}; {own.amount_low:,f} to {own.amount_high:,f} with these"
    line = f"  {fit(own.provider, _NAME_ROOM)}: {own.earned:,f} ({intervals})"
    if own.carried_in or own.carried_out:
        line += f"; {own.amount:,f} is paid now, and {own.carried_out:,f} carried forward"
    return line
