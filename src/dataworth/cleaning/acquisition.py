"""Which data to get next: value is learnt from the inputs, as in Ghorbani and Zou (2019)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor

from dataworth.cleaning.inputs import as_table, labels_of, numbers_of
from dataworth.errors import InputError
from dataworth.tables.encoder import TableEncoder

SMALLEST_SEGMENT = 30
MOST_ROWS_TO_LEARN_FROM = 20_000
SEGMENT_COLUMNS = ["column", "segment", "rows", "value", "stderr", "stands_out"]


@dataclass(frozen=True)
class CandidateRanking:
    """`predicted_value` is indexed like the candidates, the best first.

    `r2` is the share of the variance of known values that is predicted, on rows not learnt from.
    At or below zero, the ranking is no better than chance.
    """

    predicted_value: pd.Series
    r2: float


def rank_candidates(
    X: Any, values: Any, candidates: Any, *, y: Any = None, y_candidates: Any = None, seed: int = 0
) -> CandidateRanking:
    """Predict each candidate's value from the `values` of the rows X.

    Give `y` and `y_candidates` when the candidates have labels: value depends much on them.
    """
    table = as_table(X)
    pool = as_table(candidates, like=table)
    known = numbers_of(values, table, "values")
    if pool.empty:
        raise InputError("There are no candidates; give at least one row.")
    rows = np.random.default_rng(seed).permutation(len(table))[:MOST_ROWS_TO_LEARN_FROM]
    inputs = [_encode(table.iloc[rows], pool)]
    if y_candidates is not None:
        labels, pool_labels = (
            labels_of(y, table, "y"),
            labels_of(y_candidates, pool, "y_candidates"),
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
    return CandidateRanking(
        predicted.sort_values(ascending=False, kind="stable"), forest.oob_score_
    )


def _encode(known: pd.DataFrame, pool: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    encoder = TableEncoder().fit(known)
    return encoder.transform(known), encoder.transform(pool)


def value_segments(X: Any, values: Any) -> pd.DataFrame:
    """The mean value of a row in each segment: a level of a column, or a quarter of its range.

    Returns:
        `column`, `segment`, `rows`, `value`, `stderr` and `stands_out`, the most valuable first.
        A segment stands out if it differs from the other rows at 95%, allowing for the number of
        segments tried. Segments of fewer than 30 rows, or of nearly all, are left out.
    """
    worth = pd.Series(numbers_of(values, X, "values"))
    table = as_table(X).reset_index(drop=True)
    segments = pd.concat(
        worth.groupby(_segments(column))
        .agg(rows="size", value="mean", stderr="sem")
        .assign(column=name)
        for name, column in table.items()
    )
    segments = segments.rename_axis("segment").reset_index()
    segments = segments[segments["rows"].between(SMALLEST_SEGMENT, len(table) - SMALLEST_SEGMENT)]
    # Values have heavy tails, so a segment's own spread is too small where it drew no outlier.
    rows = segments["rows"]
    by_chance = worth.std() * np.sqrt(1 / rows - 1 / len(table))
    threshold = stats.norm.isf(0.025 / max(len(segments), 1))
    noise = np.maximum(by_chance, segments["stderr"])
    segments["stands_out"] = (segments["value"] - worth.mean()).abs() > threshold * noise + 1e-15
    ranked = segments.sort_values("value", ascending=False, kind="stable", ignore_index=True)
    return ranked[SEGMENT_COLUMNS]


def _segments(column: pd.Series) -> pd.Series:
    """The name of each row's segment."""
    if column.dtype.kind in "iufM" and column.nunique() > 8:
        edges = column.quantile([0.25, 0.5, 0.75], interpolation="lower").unique()
        quarter = sum(column > edge for edge in edges)
        spans = column.groupby(quarter).agg(["min", "max"]).dropna().map(_short)
        names = spans["min"].where(
            spans["min"] == spans["max"], spans["min"] + " to " + spans["max"]
        )
        column = quarter.map(names).where(column.notna())  # type: ignore[union-attr]
    elif column.dtype.kind in "iuf":
        column = column.map(_short, na_action="ignore")
    return column.astype(str).fillna("(missing)")


def _short(edge: Any) -> str:
    if isinstance(edge, pd.Timestamp):
        return str(edge).removesuffix(" 00:00:00")
    return np.format_float_positional(edge, max(6, len(str(int(edge)))), fractional=False, trim="-")
