from decimal import Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from dataworth.base.errors import InputError
from dataworth.base.money import apportion, as_amount, minor_units
from dataworth.settings.payout import PayoutSettings

VALUES = st.dictionaries(
    st.text(max_size=3),
    st.sampled_from([0.1, 0.0, -1.0]) | st.floats(-1e6, 1e6),
    min_size=1,
    max_size=30,
).filter(lambda values: max(values.values()) > 0)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.integers(0, 10**25), VALUES, st.randoms())
def test_amounts_add_up_and_follow_the_values_in_any_order(budget, values, random):
    amounts = apportion(budget, values)
    assert sum(amounts.values()) == budget
    positive = sum(Fraction(value) for value in values.values() if value > 0)
    for name, value in values.items():
        if value > 0:
            assert abs(amounts[name] - budget * Fraction(value) / positive) < 1
        else:
            assert amounts[name] == 0
    assert apportion(budget, dict(random.sample(list(values.items()), len(values)))) == amounts


def test_the_odd_cent_goes_to_the_largest_remainder_and_then_to_the_first_name():
    assert apportion(10, {"a": 0.54, "b": 0.27, "c": 0.19}) == {"a": 5, "b": 3, "c": 2}
    assert apportion(100, {"c": 1, "b": 1, "a": 1}) == {"a": 34, "b": 33, "c": 33}


@pytest.mark.parametrize(
    ("budget", "decimals", "units"),
    [(0.29, 2, 29), ("1e3", 2, 100_000), (Decimal("1.500"), 2, 150), (7, 0, 7), (0, 2, 0)],
)
def test_budgets_are_read_exactly(budget, decimals, units):
    assert minor_units(budget, decimals) == units


def test_the_callers_decimal_context_rounds_nothing():
    with localcontext(prec=3):
        assert str(as_amount(minor_units("123456.78", 2), 2)) == "123456.78"


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        (-1, "negative"),
        ("ten", "not a number"),
        (float("nan"), "not a number"),
        (True, "not a number"),
        ("10.001", "finer than the minor unit, 0.01"),
        ("1e-999999999", "finer than the minor unit"),
        ("1e999999999", "digits"),
    ],
)
def test_bad_budgets_are_refused_by_name(budget, cause):
    with pytest.raises(InputError, match=f"budget .*{cause}"):
        minor_units(budget, 2)
    with pytest.raises(ValidationError, match="budget"):
        PayoutSettings(budget=budget)
