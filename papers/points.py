"""The one table that every experiment fills, and intervals over its seeds."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def points(case: str, series: str, x: Iterable[Any], y: Iterable[float]) -> pd.DataFrame:
    """A case is a panel of a figure, and a series is a line in it."""
    return pd.DataFrame({"case": case, "series": series, "x": list(x), "y": list(y)})


def named_points(case: str, series: str, y: pd.Series) -> pd.DataFrame:
    return points(case, series, y.index, y)


def pick(table: pd.DataFrame, case: str, series: str) -> pd.Series:
    """`y` by `x`. A misspelt name raises, where an empty selection would fail a claim."""
    return table.groupby(["case", "series"]).get_group((case, series)).set_index("x")["y"]


def interval(by_seed: Iterable[float]) -> Interval:
    """The mean over seeds with Student's 95% interval. One NaN makes all of it NaN."""
    numbers = np.fromiter(by_seed, float)
    mean, half = numbers.mean(), stats.t.ppf(0.975, len(numbers) - 1) * stats.sem(numbers)
    return Interval(mean, mean - half, mean + half)
