"""Exact money. Amounts are whole minor units while they are worked on, and Decimals after."""

from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from dataworth.base.errors import InputError

Budget = Decimal | int | float | str
_MAX_DIGITS = 30


def minor_units(budget: Budget, decimals: int, what: str = "budget") -> int:
    """An amount as a whole number of minor units, such as cents. Errors call it `what`."""
    try:
        amount = Decimal(str(budget))
    except InvalidOperation:
        amount = Decimal("NaN")
    if not amount.is_finite():
        raise InputError(f"The {what} {budget!r} is not a number; give an amount such as 2500.")
    if amount < 0:
        raise InputError(f"The {what} {budget} is negative; give the amount to pay out.")
    if amount.adjusted() >= _MAX_DIGITS:
        raise InputError(f"The {what} {budget} has over {_MAX_DIGITS} digits; use a larger unit.")
    if not amount:
        return 0
    # The first test spares the second an exponent of any size.
    if amount.adjusted() < -decimals or (units := Fraction(amount) * 10**decimals) % 1:
        raise InputError(
            f"The {what} {budget} is finer than the minor unit, {as_amount(1, decimals):f}; "
            "round it, or raise payout.decimals."
        )
    return int(units)


def as_amount(units: int, decimals: int) -> Decimal:
    # Built from text, because Decimal arithmetic rounds to the caller's context.
    return Decimal(f"{units}E-{decimals}")


def apportion(units: int, values: Mapping[str, float]) -> dict[str, int]:
    """Splits `units` in proportion to the positive values, of which there must be one.

    Each exact quota is rounded down. The units left go to the largest remainders, and among
    equal remainders to the name that sorts first.
    """
    weights = {name: Fraction(max(value, 0.0)) for name, value in values.items()}
    total = sum(weights.values())
    quotas = {name: divmod(units * weight, total) for name, weight in weights.items()}
    amounts = {name: int(whole) for name, (whole, _) in quotas.items()}
    by_remainder = sorted(quotas, key=lambda name: (-quotas[name][1], name))
    for name in by_remainder[: units - sum(amounts.values())]:
        amounts[name] += 1
    return amounts
