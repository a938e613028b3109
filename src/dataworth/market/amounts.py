"""From shares to money: what each provider has earned, is paid now, and is still owed."""

from decimal import Decimal
from fractions import Fraction
from math import ceil, isnan

import numpy as np
import pandas as pd

from dataworth.base.money import apportion, as_amount, minor_units
from dataworth.market.credits import Credits
from dataworth.market.findings import count_rows


def amounts_table(credits: Credits, shares: pd.DataFrame, budget: Decimal) -> pd.DataFrame:
    """A row a provider, by rank."""
    settings, whole = credits.settings, minor_units(budget, credits.settings.decimals)
    least = minor_units(settings.minimum or 0, settings.decimals)
    money = []
    for own, earned in zip(
        shares.itertuples(), apportion(whole, shares.value.to_dict()).values(), strict=True
    ):
        owed = minor_units(credits.history.carried.get(own.Index, 0), settings.decimals)
        paid = earned + owed if earned + owed >= least else 0
        units = {"amount": paid, "earned": earned, "carried_in": owed}
        units["carried_out"] = earned + owed - paid
        units["amount_low"], units["amount_high"] = interval(earned, own.margin, whole)
        if not isnan(own.redraw_margin):
            units["redraw_low"], units["redraw_high"] = interval(earned, own.redraw_margin, whole)
        money.append({name: as_amount(n, settings.decimals) for name, n in units.items()})

    amounts = pd.DataFrame(money, shares.index)
    first = ["amount", "amount_low", "amount_high", "redraw_low", "redraw_high"]
    amounts = amounts.assign(**dict.fromkeys(set(first) - set(amounts)))
    table = shares[["value"]].join(amounts[first])
    table = table.assign(
        share=shares.share,
        rank=shares.value.rank(method="min", ascending=False).astype(int),
        value_stderr=shares.value_stderr,
        forgiven=shares.value.clip(upper=0).abs(),
    ).join(count_rows(credits))
    table["reason"] = _reasons(table, amounts.carried_out, shares.charged)
    table = table.join(amounts[["carried_in", "carried_out", "earned"]])
    return table.sort_values("rank", kind="stable")


def interval(units: int, margin: float, budget: int) -> tuple[int, int]:
    """`margin` is a part of the budget."""
    reach = ceil(Fraction(margin) * budget)
    return max(units - reach, 0), min(units + reach, budget)


def _reasons(table: pd.DataFrame, carried_out: pd.Series, charged: pd.Series) -> np.ndarray:
    """Why a provider is paid nothing."""
    causes = {
        "What it is owed is under the minimum, and is carried forward.": carried_out > 0,
        "It delivered no new rows in this period.": table.rows == 0,
        "None of its rows counts: they are copies, or were left out.": (
            table.rows == table.copies + table.left_out
        ),
        "Its value went to cover the harm that other small accounts do.": (
            (charged > 0) & (table.value <= 0)
        ),
        "Its total value is not positive: on the whole its rows do not improve the model.": (
            table.value <= 0
        ),
    }
    return np.select([holds & (table.amount == 0) for holds in causes.values()], list(causes), "")
