"""XGBoost's trees, read from its JSON format."""

import json
from itertools import chain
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
    in_column,
)

OBJECTIVES = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"], links.AMOUNT),
    **dict.fromkeys(["reg:pseudohubererror", "reg:quantileerror"], links.AMOUNT),
    **dict.fromkeys(["rank:ndcg", "rank:map", "rank:pairwise"], links.AMOUNT),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], links.EXPONENTIAL),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], links.LOGISTIC),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], links.SOFTMAX),
}


def convert(model: Any, rows: Any) -> Ensemble:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    learner = json.loads(booster.save_raw("json"))["learner"]
    link = look_up(OBJECTIVES, learner["objective"]["name"], "objective")
    if learner["gradient_booster"]["name"] != "gbtree":
        raise Unsupported("its booster is not a plain sum of trees", "use booster='gbtree'")
    fitted, shape = learner["gradient_booster"]["model"], learner["learner_model_param"]
    n_trees, n_outputs = len(fitted["trees"]), max(int(shape["num_class"]), 1)
    # An estimator predicts with the rounds that early stopping chose, and a Booster with all.
    if model is not booster and (best := booster.attr("best_iteration")):
        n_trees = fitted["iteration_indptr"][int(best) + 1]
    joined = _trees(fitted["trees"][:n_trees], fitted["tree_info"][:n_trees], n_outputs)
    base = np.array(json.loads(shape["base_score"]), np.float32, ndmin=1).astype(float)
    cells = _cells(rows, fitted_levels(booster))
    cells[cells == np.float32(getattr(model, "missing", np.nan))] = np.nan
    start = link.inverse(base[0]) if link.inverse else base
    return assemble(joined, cells, link, base=start, single_precision=True)


def fitted_levels(booster: Any) -> dict[int, list]:
    """The categories of each column by position. XGBoost stores them from release 3.1 on."""
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return {}
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or []
    return {at: levels.to_pylist() for at, (_, levels) in enumerate(stored) if levels is not None}


def _cells(rows: Any, levels: dict[int, list]) -> np.ndarray:
    if not isinstance(rows, pd.DataFrame):
        return np.array(rows, np.float32)
    columns = []
    for at, (_, column) in enumerate(rows.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.set_categories(levels.get(at, column.cat.categories)).cat.codes
            column = codes.where(codes >= 0)
        columns.append(column.to_numpy(np.float32, na_value=np.nan))
    return np.column_stack(columns)


def _trees(trees: list[dict[str, Any]], served: list[int], n_outputs: int) -> Joined:
    check_has_trees(len(trees))
    if int(trees[0]["tree_param"]["size_leaf_vector"]) > 1:
        raise Unsupported("its leaves serve several classes", "leave multi_strategy unset")

    def read(field: str, dtype: type = int) -> np.ndarray:
        return np.fromiter(chain.from_iterable(tree[field] for tree in trees), dtype)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    left_codes = {
        root + at: np.array(tree["categories"][start : start + size])
        for root, tree in zip((np.cumsum(sizes) - sizes).tolist(), trees, strict=True)
        for at, start, size in zip(
            *(tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes")), strict=True
        )
    }
    left, right = read("left_children"), read("right_children")
    missing_left = read("default_left", bool)
    # The listed categories go right, so the sides are swapped.
    at = list(left_codes)
    left[at], right[at], missing_left[at] = right[at], left[at], ~missing_left[at]
    # This holds the split's bound at a split, and the value at a leaf.
    conditions = read("split_conditions", np.float32)
    threshold = np.nextafter(conditions, np.float32(-np.inf))
    outputs = in_column(conditions, np.repeat(served, sizes), n_outputs)
    joined = Tree(left, right, read("split_indices"), threshold, missing_left, outputs, left_codes)
    return Joined(joined, sizes)
