"""LightGBM's trees, read from its text format."""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.models import links
from dataworth.models.known import Unsupported, look_up
from dataworth.models.trees.ensemble import Ensemble, Tree, assemble, codes_in, in_column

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
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *blocks = map(_fields, text.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    link = look_up(OBJECTIVES, objective, "objective")
    if "sqrt" in options:
        raise Unsupported("it predicts a square root", "leave reg_sqrt unset")
    slope = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    n_outputs = int(header["num_tree_per_iteration"])
    cells = _cells(rows, booster.pandas_categorical)
    trees, zero_is_missing = [], set()
    for index, block in enumerate(blocks):
        tree, columns = _tree(block)
        zero_is_missing.update(columns)
        outputs = in_column(slope * tree.outputs, index % n_outputs, n_outputs)
        trees.append(tree._replace(outputs=outputs))
    cells = cells.astype(float) if zero_is_missing else cells  # a copy, to be changed
    for column in zero_is_missing:
        cells[np.abs(cells[:, column]) <= SMALLEST, column] = np.nan
    divisor = len(trees) // n_outputs if "average_output" in header else 1
    return assemble(trees, cells, link, divisor=divisor)


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.splitlines())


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


def _tree(block: dict[str, str]) -> tuple[Tree, list[int]]:
    """The splits and then the leaves, and the columns in which a zero counts as missing."""
    if block.get("is_linear", "0") != "0":
        raise Unsupported("its leaves are linear models", "leave linear_tree unset")

    def read(name: str, dtype: type = int) -> np.ndarray:
        return np.array(block.get(name, "").split(), dtype)

    values, kinds = read("leaf_value", float), read("decision_type")
    column, threshold = read("split_feature"), read("threshold", float)
    missing, categorical = kinds >> 2, kinds & CATEGORICAL > 0
    # Where nothing was missing in training, a missing cell is read as zero.
    missing_left = np.where(missing == NOTHING, threshold >= 0, kinds & MISSING_LEFT > 0)
    words, edges = read("cat_threshold"), read("cat_boundaries")
    left_codes = {
        at: codes_in(words[edges[int(threshold[at])] : edges[int(threshold[at]) + 1]])
        for at in np.flatnonzero(categorical).tolist()
    }
    left, right = (
        np.where(child < 0, len(kinds) + ~child, child)
        for child in (read("left_child"), read("right_child"))
    )
    leaves = np.full(len(values), -1)
    tree = Tree(
        left=np.concatenate([left, leaves]),
        right=np.concatenate([right, leaves]),
        column=np.concatenate([column, leaves]),
        threshold=np.concatenate([threshold, leaves]),
        missing_left=np.concatenate([missing_left & ~categorical, leaves > 0]),
        outputs=np.concatenate([np.zeros(len(kinds)), values]),
        left_codes=left_codes,
    )
    return tree, column[(missing == ZERO) & ~categorical].tolist()
