"""Checks that every entry of a ledger is intact, and that the books balance."""

from collections.abc import Iterator
from decimal import MAX_PREC, Decimal, localcontext

from pydantic import ValidationError

from dataworth.base.files import read_record
from dataworth.base.hashing import folder_hashes
from dataworth.market.files import SUMMARY
from dataworth.market.ledger import ENTRY, Page, balances, lines_of
from dataworth.market.records import PayoutRecord


def check_books(pages: list[Page]) -> list[str]:
    """A sentence for each fault."""
    faults, seen = [], set()
    with localcontext(prec=MAX_PREC):
        for number, page in enumerate(pages):
            found = [*check_files(page), *_check_sums(page, balances(pages[:number]))]
            if page.title in seen:
                found.append("that period was paid before")
            seen.add(page.title)
            faults += [f"Ledger entry {page.folder.name} ({page.title}): {one}." for one in found]
    return faults


def describe_books(pages: list[Page]) -> str:
    with localcontext(prec=MAX_PREC):
        budgets = sum(page.entry.budget for page in pages)
        paid = sum(line.paid for page in pages for line in page.entry.lines)
        return (
            f"The ledger balances up to entry {len(pages):,}: budgets of {budgets:f}, of which "
            f"{paid:f} is paid and {budgets - paid:f} is carried forward."
        )


def check_files(page: Page) -> Iterator[str]:
    present = folder_hashes(page.folder)
    for name, digest in page.entry.files.items():
        if present.get(name) != digest:
            yield f"{name} is missing or was edited"
    try:
        payout = PayoutRecord.model_validate(read_record(page.folder / SUMMARY))
    except ValidationError:
        yield f"{SUMMARY} cannot be read"
        return
    terms = {"period", "buyer", "payout_id", "budget", "currency", "minimum"}
    same_terms = payout.model_dump(include=terms) == page.entry.model_dump(include=terms)
    if not same_terms or lines_of(payout) != page.entry.lines:
        yield f"{ENTRY} does not agree with its {SUMMARY}"


def _check_sums(page: Page, owed: dict[str, Decimal]) -> Iterator[str]:
    entry = page.entry
    if (earned := sum(line.earned for line in entry.lines)) != entry.budget:
        yield f"the providers earned {earned:f}, not the budget of {entry.budget:f}"
    if {line.provider: line.carried_in for line in entry.lines if line.carried_in} != owed:
        yield "what is carried in is not what the entry before it carried out"
    for line in entry.lines:
        due = line.carried_in + line.earned
        expected = (due, 0) if due >= (entry.minimum or 0) else (0, due)
        if (line.paid, line.carried_out) != expected:
            yield f"{line.provider!r} is owed {due:f}, but is paid {line.paid:f}"
