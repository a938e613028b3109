"""CatBoost's trees, read from its JSON format."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dataworth.models import links
from dataworth.models.known import Unsupported, look_up
from dataworth.models.trees.ensemble import Ensemble, Tree, assemble, join

LOSSES = {
    **dict.fromkeys(["RMSE", "MAE", "Quantile", "MAPE", "Huber", "Expectile"], links.AMOUNT),
    **dict.fromkeys(["Lq", "LogCosh"], links.AMOUNT),
    **dict.fromkeys(["Poisson", "Tweedie"], links.EXPONENTIAL),
    **dict.fromkeys(["Logloss", "CrossEntropy"], links.LOGISTIC),
    "MultiClass": links.SOFTMAX,
    "MultiClassOneVsAll": links.ONE_AGAINST_REST,
}
FEATURE_KINDS = {"float_features", "categorical_features", "ctrs"}


class Split(NamedTuple):
    """On categories if `threshold` is NaN. `columns` has several where they are combined."""

    columns: list[int]
    threshold: float = np.nan
    missing_left: bool = True


def convert(model: Any, rows: Any) -> Ensemble:
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    link = look_up(LOSSES, loss, "loss_function")
    own_threshold = float(model.get_metadata().get("binclass_probability_threshold", 0.5))
    if link is links.LOGISTIC and own_threshold != 0.5:
        raise Unsupported("it has a threshold of its own", "give that as the threshold instead")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json")
        fitted = json.loads(path.read_bytes())
    splits, frame = _splits(fitted["features_info"]), pd.DataFrame(rows)
    categorical = model.get_cat_feature_indices()
    cells = _cells(frame, categorical)
    # CatBoost turns a category into statistics of its own, so it is asked where each one goes.
    leaves = {
        at: model.calc_leaf_indexes(
            frame.iloc[np.unique(cells[:, at], return_index=True)[1]], thread_count=1
        )
        for at in categorical
    }
    if "oblivious_trees" in fitted:
        trees = [
            _symmetric_tree(tree, splits, {at: found[:, index] for at, found in leaves.items()})
            for index, tree in enumerate(fitted["oblivious_trees"])
        ]
    else:
        trees = [_nested_tree(tree, splits) for tree in fitted["trees"]]
    scale, bias = fitted["scale_and_bias"]
    trees = [tree._replace(outputs=scale * tree.outputs) for tree in trees]
    return assemble(join(trees), cells, link, base=np.array(bias or 0, float))


def _cells(frame: pd.DataFrame, categorical: list[int]) -> np.ndarray:
    if not categorical:
        return frame.to_numpy(np.float32, na_value=np.nan)
    columns = [
        column.factorize()[0] if at in categorical else column.to_numpy(np.float32, na_value=np.nan)
        for at, (_, column) in enumerate(frame.items())
    ]
    return np.column_stack(columns)


def _splits(features: dict[str, list[dict]]) -> list[Split]:
    """In the order in which trees number them: numbers, single categories, then statistics."""
    if any(features[kind] for kind in set(features) - FEATURE_KINDS - {"cat_features_hash"}):
        raise Unsupported("it reads text or embeddings", "give it numbers and categories only")
    numbers, categories = (
        features.get("float_features", []),
        features.get("categorical_features", []),
    )
    splits = [
        Split([each["flat_feature_index"]], border, each["nan_value_treatment"] != "AsTrue")
        for each in numbers
        for border in each.get("borders") or []
    ]
    for each in categories:
        splits += [Split([each["flat_feature_index"]])] * len(each.get("values", []))
    for each in features.get("ctrs", []):
        columns = [
            categories[part["cat_feature_index"]]["flat_feature_index"]
            if "cat_feature_index" in part
            else numbers[part["float_feature_index"]]["flat_feature_index"]
            for part in each["elements"]
        ]
        splits += [Split(columns)] * len(each["borders"])
    return splits


def _symmetric_tree(tree: dict, splits: list[Split], leaves: dict[int, np.ndarray]) -> Tree:
    """Bit d of a leaf's number is the answer to split d, so the last split is made the root.

    `leaves` has, for each categorical column, the leaf of a row with each of its codes.
    """
    used = [splits[each["split_index"]] for each in tree["splits"] or []]
    if any(len(set(split.columns)) > 1 for split in used):
        raise Unsupported("a split combines several columns", "fit it with max_ctr_complexity=1")
    n_leaves = 1 << len(used)
    values = np.reshape(tree["leaf_values"], (n_leaves, -1))
    nodes = np.arange(2 * n_leaves - 1)
    counts = 1 << np.arange(len(used) + 1)
    layers = [*used[::-1], Split([0])]
    left_codes: dict[int, np.ndarray] = {}
    for bit, split in enumerate(used):
        if np.isnan(split.threshold):
            count = counts[len(used) - 1 - bit]
            codes = np.flatnonzero(leaves[split.columns[0]] >> bit & 1 == 0)
            left_codes |= dict.fromkeys(range(count - 1, 2 * count - 1), codes)
    return Tree(
        left=np.where(nodes < n_leaves - 1, 2 * nodes + 1, -1),
        right=2 * nodes + 2,
        column=np.repeat([split.columns[0] for split in layers], counts),
        threshold=np.repeat([split.threshold for split in layers], counts),
        missing_left=np.repeat([split.missing_left for split in layers], counts),
        outputs=np.vstack([np.zeros_like(values[1:]), values]),
        left_codes=left_codes,
    )


def _nested_tree(root: dict, splits: list[Split]) -> Tree:
    nodes, fields = [root], []
    # The list grows as it is read, a layer at a time.
    for node in nodes:
        if "split" not in node:
            fields.append((-1, -1, 0, 0.0, False))
            continue
        split = splits[node["split"]["split_index"]]
        if np.isnan(split.threshold):
            raise Unsupported("its uneven trees split on categories", "leave grow_policy unset")
        fields.append(
            (len(nodes), len(nodes) + 1, split.columns[0], split.threshold, split.missing_left)
        )
        nodes += [node["left"], node["right"]]
    outputs = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    for at, node in enumerate(nodes):
        outputs[at] = node.get("value", 0)
    left, right, column, threshold, missing_left = map(np.array, zip(*fields, strict=True))
    return Tree(left, right, column, threshold, missing_left, outputs, {})
