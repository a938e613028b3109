"""The groups that a protected column defines."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError

# A numeric column with more values than this is an amount, such as age, and not a code.
MAX_CODES = 12
MAX_GROUPS = 100


def as_text(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        return f"{value:.10g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def protected_groups(column: pd.Series, cuts: Sequence[float] | None = None) -> pd.Categorical:
    """Each row's group, missing where it is unknown. Amounts are cut at `cuts`, or quartiles."""
    name = column.name
    if column.dtype.kind == "M":
        column = column.dt.year
    numeric = column.dtype.kind in "iuf"
    if cuts and not numeric:
        raise InputError(f"audit.bands cuts {name!r}, which is not a number: remove it there.")
    if numeric and not cuts and column.nunique() > MAX_CODES:
        cuts = column.quantile([0.25, 0.5, 0.75], interpolation="higher").tolist()
        # The commonest value may also be the least, and then the cut must lie above it.
        cuts = [max(cut, column[column > column.min()].min()) for cut in cuts]
    groups = _bands(column, cuts) if cuts else pd.Categorical(column.map(as_text, "ignore"))
    if len(groups.categories) > MAX_GROUPS:
        raise InputError(
            f"The protected column {name!r} has {len(groups.categories):,} groups, and the limit "
            f"is {MAX_GROUPS}: merge the rare ones."
        )
    if not len(groups.categories):
        raise InputError(f"The protected column {name!r} is empty, so it has no groups: fill it.")
    return groups


def _bands(column: pd.Series, cuts: Sequence[float]) -> pd.Categorical:
    edges = sorted(set(map(float, cuts)))
    inner = [f"{as_text(low)} to under {as_text(high)}" for low, high in pairwise(edges)]
    labels = [f"under {as_text(edges[0])}", *inner, f"{as_text(edges[-1])} and over"]
    bands = pd.cut(column.to_numpy(float), [-np.inf, *edges, np.inf], right=False, labels=labels)
    return bands.remove_unused_categories()


def cross(first: pd.Categorical, second: pd.Categorical) -> pd.Categorical:
    """The combinations that occur. A row's is unknown if either part is."""
    known = (first.codes >= 0) & (second.codes >= 0)
    combined = first.codes.astype(int) * len(second.categories) + second.codes
    found, codes = np.unique(combined[known], return_inverse=True)
    parts = zip(*np.divmod(found, len(second.categories)), strict=True)
    labels = np.array([f"{first.categories[a]} × {second.categories[b]}" for a, b in parts], object)
    crossed = np.full(len(known), None, object)
    crossed[known] = labels[codes]
    return pd.Categorical(crossed)


def sides(groups: pd.Categorical, group: str) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the group and of all other known groups."""
    inside = np.asarray(groups == group)
    return inside, (groups.codes >= 0) & ~inside


def judged_groups(groups: pd.Categorical, min_group: int) -> list[str]:
    """Those with enough rows both inside and outside to compare."""
    counts = groups.value_counts()
    return list(counts.index[(counts >= min_group) & (counts.sum() - counts >= min_group)])


def gap(favoured: np.ndarray, groups: pd.Categorical, group: str) -> float:
    """The group's rate of favourable decisions minus the rate outside it."""
    inside, outside = sides(groups, group)
    return float(favoured[inside].mean() - favoured[outside].mean())
