"""A run's dealings with the ledger: what it reads before a period is paid, and adds after."""

import shutil
from pathlib import Path

from dataworth.base import published
from dataworth.base.errors import InputError
from dataworth.base.files import read_record
from dataworth.market.books import check_files
from dataworth.market.files import SUMMARY
from dataworth.market.identity import deciding_settings, payout_id
from dataworth.market.ledger import (
    ENTRY,
    ROWS,
    Page,
    append,
    damaged,
    history_of,
    period_title,
    prepare_entry,
    read_ledger,
    split_at,
)
from dataworth.market.periods import LATER, History, for_the_ledger
from dataworth.market.settlement import Payout
from dataworth.pipeline.receipts import check_is_latest, write_receipts
from dataworth.settings.root import Settings
from dataworth.tables.table import Dataset

_PREPARED = ".entry"


def read_history(settings: Settings) -> History:
    if settings.payout.period is None:
        return History()
    earlier, _ = split_at(read_ledger(settings.ledger_folder), settings.payout)
    return history_of(earlier, settings.payout)


def paid_already(settings: Settings, dataset: Dataset) -> Page | None:
    """The entry of this very payout, on a retry. Any other for the period is refused."""
    if settings.payout.period is None or settings.payout.draft:
        return None
    pages = read_ledger(settings.ledger_folder)
    page = split_at(pages, settings.payout)[1]
    if page is None:
        check_is_latest(settings.ledger_folder, pages)
    _check_nothing_is_lost(settings, pages)
    own_id = payout_id(dataset.sha256, deciding_settings(settings, dataset))
    if page and page.entry.payout_id != own_id:
        raise InputError(
            f"The {page.title} was paid already, with other data or settings; its files are in "
            f"{page.folder}. Set payout.period to the next period, or payout.draft=true to look "
            "without paying."
        )
    if page and (faults := list(check_files(page))):
        raise damaged(f"In {page.folder}, {faults[0]}")
    return page


def _check_nothing_is_lost(settings: Settings, pages: list[Page]) -> None:
    """A ledger that has gone would forget what is owed, and pay old rows again."""
    out = settings.output.folder
    last, run = read_record(out / SUMMARY) or {}, read_record(out / published.RUN) or {}
    was_entered = last.get("period") and last.get("status") == "paid" and not last.get("draft")
    place = run.get("settings", {}).get("payout", {}).get("ledger")
    is_same_ledger = place == settings.payout.model_dump(mode="json")["ledger"]
    ids = [page.entry.payout_id for page in pages]
    if was_entered and is_same_ledger and last["payout_id"] not in ids:
        raise InputError(
            f"{settings.ledger_folder} lacks the {period_title(last['period'], last['buyer'])}, "
            f"which {out / SUMMARY} says was paid. Restore the ledger, with `dvc pull` or from a "
            "copy; or start afresh with another --out."
        )


def copy_files(page: Page, folder: Path) -> None:
    """A retry gives what was paid, even if a later release would work it out otherwise."""
    ignored = shutil.ignore_patterns(ENTRY, ROWS)
    shutil.copytree(page.folder, folder, ignore=ignored, dirs_exist_ok=True)


def prepare(payout: Payout, folder: Path) -> None:
    """Keep an entry ready in the stage's `folder`, which holds the payout's files."""
    credits = payout.credits
    dataset, when, booked = credits.timeline
    rows = for_the_ledger(dataset.train.take((when != LATER) & ~booked), credits.settings)
    shutil.copytree(folder, folder / _PREPARED, ignore=shutil.ignore_patterns(_PREPARED))
    prepare_entry(payout.record, payout.decimals, rows, credits.history.head, folder / _PREPARED)


def enter(settings: Settings, folder: Path) -> None:
    if (folder / _PREPARED).exists():
        append(folder / _PREPARED, settings.ledger_folder)
    if settings.payout.period is not None:
        write_receipts(settings.ledger_folder)
