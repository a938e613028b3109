"""The ledger of periods: a folder an entry, which is added whole and never changed.

Each entry holds the hash of the one before it. It keeps the payout's files, and the rows that were
first seen in it, so that later periods know them even if the training files no longer do.
"""

import shutil
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from uuid import uuid4

from pydantic import ValidationError

from dataworth.base.errors import InputError, RunError
from dataworth.base.files import flush_to_disk, read_record, remove, write_json
from dataworth.base.hashing import file_hash, folder_hashes
from dataworth.market.periods import History
from dataworth.market.records import Entry, Line, PayoutRecord
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.table import Table, joined, read_table, write_table

ENTRY, ROWS = "entry.json", "rows.parquet"


@dataclass(frozen=True)
class Page:
    """An entry, where it lies, and its own hash."""

    entry: Entry
    folder: Path
    sha256: str

    @property
    def title(self) -> str:
        return period_title(self.entry.period, self.entry.buyer)


def period_title(period: str | None, buyer: str | None) -> str:
    return f"period {period}" + (f" of {buyer}" if buyer else "")


def read_ledger(ledger: Path) -> list[Page]:
    """In order. Refused if an entry is missing or damaged, or has been changed since the next."""
    pages: list[Page] = []
    folders = [path for path in ledger.glob("[0-9]*") if path.name.isdigit()]
    for number in range(1, len(folders) + 1):
        folder = ledger / f"{number:04}"
        try:
            entry = Entry.model_validate(read_record(folder / ENTRY))
        except ValidationError:
            raise damaged(f"{folder / ENTRY} is missing or damaged") from None
        if entry.previous != (pages[-1].sha256 if pages else None):
            raise damaged(f"The entry before {folder} is not the one that it was made after")
        pages.append(Page(entry, folder, file_hash(folder / ENTRY)))
    return pages


def damaged(fault: str) -> InputError:
    return InputError(f"{fault}; restore the ledger, with `dvc checkout` or from a copy.")


def split_at(pages: list[Page], settings: PayoutSettings) -> tuple[list[Page], Page | None]:
    """The entries before this period's, and its own if it has been paid."""
    for number, page in enumerate(pages):
        if (page.entry.period, page.entry.buyer) == (settings.period, settings.buyer):
            return pages[:number], page
    return pages, None


def balances(pages: list[Page]) -> dict[str, Decimal]:
    """What each provider is owed after these entries."""
    lines = pages[-1].entry.lines if pages else []
    return {line.provider: line.carried_out for line in lines if line.carried_out}


def history_of(pages: list[Page], settings: PayoutSettings) -> History:
    """What is owed is shared by all buyers. Each has its own memory of the rows it paid for."""
    if not pages:
        return History()
    last = pages[-1].entry
    if (last.currency, last.decimals) != (settings.currency, settings.decimals):
        raise InputError(
            f"The ledger is kept in {last.currency!r} with {last.decimals} decimals; set "
            "payout.currency and payout.decimals to those, or name another with payout.ledger."
        )
    own = [page for page in pages if page.entry.buyer == settings.buyer]
    rows = [_rows_of(page) for page in own]
    # Another period's entry in between has moved the balances that a statement adds up.
    beside = takewhile(lambda page: page.entry.period == settings.period, reversed(pages))
    return History(
        rows=joined(*rows) if rows else None,
        inputs=frozenset.intersection(*[frozenset(one.features) for one in rows] or [frozenset()]),
        periods=tuple(page.entry.period for page in own),
        carried=balances(pages),
        beside=tuple(page.entry for page in beside)[::-1],
        head=pages[-1].sha256,
    )


def _rows_of(page: Page) -> Table:
    path = page.folder / ROWS
    if not path.is_file() or file_hash(path) != page.entry.files.get(ROWS):
        raise damaged(f"{path} is missing or was edited")
    return read_table(path, "label")


def prepare_entry(
    payout: PayoutRecord, decimals: int, rows: Table, previous: str | None, folder: Path
) -> None:
    """Make an entry of `folder`, which holds the payout's files."""
    write_table(rows, folder / ROWS)
    entry = Entry(
        **payout.model_dump(
            include={"period", "buyer", "payout_id", "budget", "currency", "minimum"}
        ),
        decimals=decimals,
        previous=previous,
        lines=lines_of(payout),
        files=folder_hashes(folder),
    )
    write_json(folder / ENTRY, entry.model_dump(mode="json"))


def lines_of(payout: PayoutRecord) -> list[Line]:
    return [
        Line(paid=own.amount, **own.model_dump(include=set(Line.model_fields)))
        for own in payout.providers
    ]


def append(prepared: Path, ledger: Path) -> None:
    """Add an entry in one rename. Nothing happens if the ledger has this payout already."""
    entry, pages = Entry.model_validate(read_record(prepared / ENTRY)), read_ledger(ledger)
    if (entry.payout_id, entry.lines) in [(p.entry.payout_id, p.entry.lines) for p in pages]:
        return
    changed = RunError(f"Another run has added to {ledger} meanwhile; run again.")
    if entry.previous != (pages[-1].sha256 if pages else None):
        raise changed
    partial, place = ledger / f".{uuid4().hex}.partial", ledger / f"{len(pages) + 1:04}"
    try:
        shutil.copytree(prepared, partial)
        flush_to_disk(partial)
        # It fails if the place is taken, so two runs cannot both have it.
        partial.rename(place)
    except OSError:
        if place.exists():
            raise changed from None
        raise
    finally:
        remove(partial)
