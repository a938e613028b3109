"""LightGBM's trees, read from its text format."""

import re
from typing import Any

import numpy as np
import pandas as pd

from dataworth.models import links
from dataworth.models.known import Unsupported, look_up
from dataworth.models.trees.ensemble import (
    Ensemble,
    Joined,
    Tree,
    assemble,
    check_has_trees,
    codes_in,
    in_column,
)

OBJECTIVES = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], links.AMOUNT),
    **dict.fromkeys(["mape", "lambdarank", "rank_xendcg"], links.AMOUNT),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], links.EXPONENTIAL),
    **dict.fromkeys(["binary", "cross_entropy"], links.LOGISTIC),
    "multiclass": links.SOFTMAX,
    "multiclassova": links.ONE_AGAINST_REST,
}
# A node's decision type has two flags, and then two bits for what counts as missing.
CATEGORICAL, MISSING_LEFT = 1, 2
NOTHING, ZERO = 0, 1
SMALLEST = 1e-35


def convert(model: Any, rows: Any) -> Ensemble:
    booster = getattr(model, "booster_", model)
    settings = model.get_params() if model is not booster else {}
    if settings.get("pred_early_stop"):
        raise Unsupported("it stops predicting early", "leave pred_early_stop unset")
    top, _, text = booster.model_to_string().partition("\nend of trees")[0].partition("\nTree=")
    header = dict(line.partition("=")[::2] for line in top.splitlines())
    objective, *options = header.get("objective", "custom").split()
    link = look_up(OBJECTIVES, objective, "objective")
    if "sqrt" in options:
        raise Unsupported("it predicts a square root", "leave reg_sqrt unset")
    slope = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    n_outputs = int(header["num_tree_per_iteration"])
    joined, zero_is_missing = _trees(text, slope, n_outputs)
    cells = _cells(rows, booster.pandas_categorical)
    cells = cells.astype(float) if len(zero_is_missing) else cells  # a copy, to be changed
    for column in zero_is_missing:
        cells[np.abs(cells[:, column]) <= SMALLEST, column] = np.nan
    divisor = len(joined.sizes) // n_outputs if "average_output" in header else 1
    return assemble(joined, cells, link, divisor=divisor)


def _cells(rows: Any, levels: list[list] | None) -> np.ndarray:
    """As LightGBM reads a frame: in single precision, unless a column's type needs more."""
    if not isinstance(rows, pd.DataFrame):
        return np.asarray(rows, rows.dtype if rows.dtype == float else np.float32)
    columns, fitted = [], iter(levels or [])
    for _, column in rows.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.set_categories(next(fitted)).cat.codes
            column = codes.where(codes >= 0) if (codes < 0).any() else codes
        columns.append(column)
    dtype = np.result_type(np.float32, *(column.dtype.type for column in columns))
    cells = [column.to_numpy(dtype, na_value=np.nan) for column in columns]
    return np.column_stack(cells)


def _trees(text: str, slope: float, n_outputs: int) -> tuple[Joined, np.ndarray]:
    """Each tree's splits and then its leaves, and the columns in which a zero counts as missing.

    A field is read for all trees at once, since one tree's would take as long as growing it did.
    """
    if "\nis_linear=1" in text:
        raise Unsupported("its leaves are linear models", "leave linear_tree unset")
    n_splits = _numbers(text, "num_leaves") - 1
    check_has_trees(len(n_splits))
    sizes = 2 * n_splits + 1
    owners = np.repeat(np.arange(len(sizes)), sizes)
    splits = np.arange(len(owners)) < (np.cumsum(sizes) - sizes + n_splits)[owners]

    def by_node(name: str, dtype: type = int, held: np.ndarray = splits) -> np.ndarray:
        values: np.ndarray = np.zeros(len(owners), dtype)
        values[held] = _numbers(text, name, dtype)
        return values

    kinds, column = by_node("decision_type"), by_node("split_feature")
    threshold, values = by_node("threshold", float), by_node("leaf_value", float, ~splits)
    missing, categorical = kinds >> 2, kinds & CATEGORICAL > 0
    # Where nothing was missing in training, a missing cell is read as zero.
    missing_left = np.where(missing == NOTHING, threshold >= 0, kinds & MISSING_LEFT > 0)
    left, right = (
        np.where(splits, np.where(child < 0, n_splits[owners] + ~child, child), -1)
        for child in (by_node("left_child"), by_node("right_child"))
    )
    outputs = in_column(slope * values, owners % n_outputs, n_outputs)
    left_codes = _left_codes(text, np.flatnonzero(categorical), owners, threshold)
    trees = Tree(left, right, column, threshold, missing_left & ~categorical, outputs, left_codes)
    return Joined(trees, sizes), np.unique(column[(missing == ZERO) & ~categorical])


def _left_codes(
    text: str, nodes: np.ndarray, owners: np.ndarray, threshold: np.ndarray
) -> dict[int, np.ndarray]:
    """The threshold of a split on categories is the number of its set, among its tree's sets."""
    if not len(nodes):
        return {}
    # Each tree's boundaries start again from 0, and no set is empty.
    lengths = np.diff(_numbers(text, "cat_boundaries"))
    edges, words = np.r_[0, np.cumsum(lengths[lengths > 0])], _numbers(text, "cat_threshold")
    n_sets = _numbers(text, "num_cat")
    sets = (np.cumsum(n_sets) - n_sets)[owners[nodes]] + threshold[nodes].astype(int)
    return {
        node: codes_in(words[edges[at] : edges[at + 1]])
        for node, at in zip(nodes.tolist(), sets.tolist(), strict=True)
    }


def _numbers(text: str, field: str, dtype: type = int) -> np.ndarray:
    """The numbers of one field, of all trees in turn."""
    return np.fromstring(" ".join(re.findall(f"\n{field}=(.+)", text)), dtype, sep=" ")
