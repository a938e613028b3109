"""The amounts of a published payouts.csv, beside those of the payout recomputed."""

import csv
from contextlib import suppress
from math import sqrt
from pathlib import Path

from scipy.special import ndtri

from dataworth.base.errors import InputError
from dataworth.base.intervals import Z_95
from dataworth.base.money import as_amount, minor_units
from dataworth.market.files import PAYOUTS
from dataworth.market.records import ProviderRecord
from dataworth.market.settlement import Payout
from dataworth.tables.export import spreadsheet_safe

# How often sampling alone may fail a payout that is right, however many providers it has.
_FALSE_ALARM = 0.005


def compare_amounts(path: Path, payout: Payout, exactly: bool) -> list[str]:
    """A sentence for each difference."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        paid = list(csv.DictReader(file, restval=""))
    # Escaping for spreadsheets can make two names alike; their statements' paths still differ.
    unpaid = {
        (spreadsheet_safe(due.provider), due.statement): due for due in payout.record.providers
    }
    differences, total = [], 0
    carries = payout.record.period is not None
    for line in paid:
        name, amount = line.get("provider", ""), line.get("earned" if carries else "amount", "")
        due = unpaid.pop((name, line.get("statement", "")), None)
        try:
            total += (units := minor_units(amount, payout.decimals))
        except InputError:
            differences.append(f"{PAYOUTS} gives {name!r} {amount!r}, which is not an amount.")
            continue
        if due is None:
            differences.append(f"{PAYOUTS} has a line for {name!r} that should not be there.")
            continue
        leeway = 0 if exactly else _leeway(line, units, due, payout)
        if abs(units - minor_units(due.earned, payout.decimals)) > leeway:
            differences.append(
                f"{PAYOUTS} gives {name!r} {amount}; recomputed, it is {due.earned:f}."
            )
    differences += [f"{PAYOUTS} has no line for {name!r}." for name, _ in unpaid]
    if (paid_out := as_amount(total, payout.decimals)) != payout.budget:
        differences.append(f"{PAYOUTS} adds up to {paid_out:f}, not to {payout.budget:f}.")
    return differences


def _leeway(line: dict[str, str], amount: int, due: ProviderRecord, payout: Payout) -> float:
    """In minor units. Both amounts carry an error, so their intervals need only meet."""
    budget = minor_units(payout.budget, payout.decimals)
    stated = 0
    with suppress(InputError):
        low, high = (
            minor_units(line.get(key, ""), payout.decimals) for key in ("amount_low", "amount_high")
        )
        stated = max(amount - low, high - amount)
    # No payout is made with a wider interval than the tolerance, whatever its file says now.
    widths = (
        min(stated, payout.credits.tolerance * budget),
        payout.shares.margin[due.provider] * budget,
    )
    among_many = -ndtri(_FALSE_ALARM / 2 / len(payout.table)) / (sqrt(2) * Z_95)
    return 1 + max(1.0, among_many) * sum(widths)
