"""What kinds of row are valuable: by segment, and by a forest as in Ghorbani and Zou (2019)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor

from dataworth.base.errors import InputError
from dataworth.cleaning.inputs import as_frame, labels_of, numbers_of
from dataworth.tables.encoder import TableEncoder

SMALLEST_SEGMENT = 30
MOST_ROWS_TO_LEARN_FROM = 20_000
MOST_NUMBERS_AS_LEVELS = 8


@dataclass(frozen=True)
class CandidateRanking:
    """The value that each candidate row is predicted to have.

    Attributes
    ----------
    predicted_value : pandas.Series
        Indexed like the candidates, the highest first.
    r2 : float
        The share of the variance of known values that is predicted, on rows not learnt from. At
        or below zero, the ranking is no better than chance.

    Examples
    --------
    >>> import pandas as pd
    >>> import dataworth
    >>> X = pd.DataFrame({"age": range(100)})
    >>> bool(dataworth.rank_candidates(X, X["age"] / 1000, X[:5]).r2 > 0.9)
    True
    """

    predicted_value: pd.Series
    r2: float


def rank_candidates(
    X: Any, values: Any, candidates: Any, *, y: Any = None, y_candidates: Any = None, seed: int = 0
) -> CandidateRanking:
    """Predict each candidate's value from the values of the rows at hand.

    This says which rows to turn down. To decide which to get, use `choose_candidates`: rows of
    the highest value tend to be alike, and together add no more than random ones.

    Parameters
    ----------
    X : table or 2-D array
        The rows that have been valued.
    values : array-like or ValueResult
        One value a row of `X`.
    candidates : table or 2-D array
        New rows, with the columns of `X`.
    y, y_candidates : array-like, optional
        The labels of both. Give them if the candidates have any: value depends much on them.
    seed : int, default 0
        Decides all random choices.

    Returns
    -------
    CandidateRanking
        The predicted values, and how far to trust them.

    Examples
    --------
    >>> import pandas as pd
    >>> import dataworth
    >>> X, new = pd.DataFrame({"age": range(100)}), pd.DataFrame({"age": [10, 90]}, ["a", "b"])
    >>> dataworth.rank_candidates(X, X["age"] / 1000, new).predicted_value.index.tolist()
    ['b', 'a']
    """
    table = as_frame(X)
    pool = as_frame(candidates, "candidates", like=table)
    known = numbers_of(values, table, "values")
    if pool.empty:
        raise InputError("There are no candidates; give at least one row.")
    rows = np.random.default_rng(seed).permutation(len(table))[:MOST_ROWS_TO_LEARN_FROM]
    inputs = [_encode(table.iloc[rows], pool)]
    if y_candidates is not None:
        labels, pool_labels = (
            labels_of(y, X, "y"),
            labels_of(y_candidates, candidates, "y_candidates"),
        )
        inputs.append(_encode(labels.iloc[rows].to_frame("y"), pool_labels.to_frame("y")))
    learnt_from, asked = (np.hstack(parts) for parts in zip(*inputs, strict=True))
    forest = ExtraTreesRegressor(
        100, min_samples_leaf=5, bootstrap=True, oob_score=True, random_state=seed
    )
    # Trees take a variance below 2e-16 for none, which values of many rows can come near.
    unit = known.std() or 1.0
    forest.fit(learnt_from, known[rows] / unit)
    predicted = pd.Series(unit * forest.predict(asked), index=pool.index, name="predicted_value")
    # scikit-learn scores a constant as perfectly predicted, though it ranks nothing.
    r2 = forest.oob_score_ if np.ptp(known) else 0.0
    return CandidateRanking(predicted.sort_values(ascending=False, kind="stable"), r2)


def _encode(known: pd.DataFrame, pool: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    encoder = TableEncoder().fit(known)
    return encoder.transform(known), encoder.transform(pool)


def value_segments(X: Any, values: Any) -> pd.DataFrame:
    """The mean value of a row in each segment: a level of a column, or a quarter of its range.

    Parameters
    ----------
    X : table or 2-D array
        The rows that have been valued. Add the label as a column to see its segments too.
    values : array-like or ValueResult
        One value a row.

    Returns
    -------
    pandas.DataFrame
        `column`, `segment`, `rows`, `value`, `stderr` and `stands_out`, the most valuable first.
        A segment stands out if it differs from the other rows at 95%, allowing for the number of
        segments tried. Segments of fewer than 30 rows, or of nearly all, are left out.

    Examples
    --------
    >>> import pandas as pd
    >>> import dataworth
    >>> X = pd.DataFrame({"site": ["north", "south"] * 40})
    >>> dataworth.value_segments(X, [0.02, 0.01] * 40)[["segment", "value", "stands_out"]]
      segment  value  stands_out
    0   north   0.02        True
    1   south   0.01        True
    """
    table = as_frame(X)
    worth = numbers_of(values, table, "values")
    found = [
        (name, *segment) for name, column in table.items() for segment in _segments(column, worth)
    ]
    segments = pd.DataFrame(found, columns=["column", "segment", "rows", "value", "stderr"])
    # Values have heavy tails, so a segment's own spread is too small where it drew no outlier.
    by_chance = stats.tstd(worth) * np.sqrt(1 / segments["rows"].to_numpy(int) - 1 / len(table))
    threshold = stats.norm.isf(0.025 / max(len(segments), 1))
    noise = np.maximum(by_chance, segments["stderr"])
    segments["stands_out"] = (segments["value"] - worth.mean()).abs() > threshold * noise + 1e-15
    return segments.sort_values("value", ascending=False, kind="stable", ignore_index=True)


def _segments(column: pd.Series, worth: np.ndarray) -> Iterator[tuple[str, int, float, float]]:
    """The name, rows, mean value and its standard error, of each segment of a fair size."""
    ordered = column.dtype.kind in "iufM"
    codes, levels = pd.factorize(column if ordered else column.astype(str), sort=True)
    runs = np.arange(len(levels))  # each level's segment: neighbours may share one
    if ordered and len(levels) > MOST_NUMBERS_AS_LEVELS:
        quartiles = np.quantile(codes[codes >= 0], [0.25, 0.5, 0.75], method="lower")
        runs = np.searchsorted(quartiles, runs)
    segments = np.append(runs, len(runs))[codes]  # a missing cell has the code -1
    sizes = np.bincount(segments)
    means = np.bincount(segments, worth) / sizes.clip(1)
    squares = np.bincount(segments, (worth - means[segments]) ** 2)
    fair = (sizes >= SMALLEST_SEGMENT) & (sizes <= len(column) - SMALLEST_SEGMENT)
    for segment in np.flatnonzero(fair):
        n_rows, (first, end) = sizes[segment], np.searchsorted(runs, [segment, segment + 1])
        stderr = np.sqrt(squares[segment] / (n_rows - 1) / n_rows)
        yield _span(levels[first:end]), n_rows, means[segment], stderr


def _span(levels: pd.Index) -> str:
    if levels.empty:
        return "(missing)"
    return " to ".join(dict.fromkeys([_short(levels[0]), _short(levels[-1])]))


def _short(edge: Any) -> str:
    if isinstance(edge, pd.Timestamp):
        return str(edge).removesuffix(" 00:00:00")
    if isinstance(edge, str):
        return edge
    digits = max(6, len(f"{edge:.0f}"))
    return np.format_float_positional(edge, digits, fractional=False, trim="-")
