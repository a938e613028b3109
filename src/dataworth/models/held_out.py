"""The rows among a fit's arguments that a model stops early by, under each library's names."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dataworth.base.errors import InputError
from dataworth.tables.alignment import as_table, take_rows
from dataworth.tables.labelling import as_labels

Change = Callable[[Any, np.ndarray], tuple[Any, np.ndarray]]
# Each holds one array for each pair in `eval_set`, with an entry for each of its rows.
BESIDE_EVAL_SET = (
    *("sample_weight_eval_set", "base_margin_eval_set", "eval_sample_weight", "eval_init_score"),
)


def read_fit_params(given: Any) -> dict[str, Any]:
    """Check them, and give held-out rows one form: `eval_set` is a list of (table, labels)."""
    if not isinstance(given, dict | None):
        raise InputError("fit_params must be a dict, such as {'eval_set': [(X_stop, y_stop)]}.")
    arguments = dict(given or {})
    if _prefixes(arguments, "sample_weight"):
        raise InputError("fit_params go whole to each fit: give weights as sample_weight=.")
    for step in _prefixes(arguments, "eval_X"):
        # LightGBM's other spelling, for which it does not recode the labels.
        pair = arguments.pop(f"{step}eval_X"), arguments.pop(f"{step}eval_y", None)
        several = isinstance(pair[0], tuple)
        arguments[f"{step}eval_set"] = list(zip(*pair, strict=False)) if several else [pair]
    for step in _prefixes(arguments, "eval_set"):
        pairs = arguments[f"{step}eval_set"]
        pairs = pairs if isinstance(pairs, list) else [pairs]
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise InputError("eval_set must hold tables and labels: give [(X_stop, y_stop)].")
        arguments[f"{step}eval_set"] = pairs
    return map_held_out(arguments, lambda X, y: (as_table(X), as_labels(y, "fit_params", X)))


def _prefixes(arguments: dict[str, Any], name: str) -> list[str]:
    """What comes before `name` in the keys: a Pipeline's step and two underscores, or nothing."""
    given = [key for key, value in arguments.items() if value is not None]
    return [key.removesuffix(name) for key in given if key.rpartition("__")[2] == name]


def map_held_out(arguments: dict[str, Any], change: Change, steps: bool = True) -> dict[str, Any]:
    """Change each table with its labels. Without `steps`, leave those for a named step alone."""
    changed = dict(arguments)
    for step in _prefixes(arguments, "eval_set"):
        if steps or not step:
            changed[f"{step}eval_set"] = [change(*pair) for pair in arguments[f"{step}eval_set"]]
    for step in set(_prefixes(arguments, "X_val")) & set(_prefixes(arguments, "y_val")):
        if steps or not step:
            keys = f"{step}X_val", f"{step}y_val"
            changed |= zip(keys, change(*(arguments[key] for key in keys)), strict=True)
    return changed


def holds_rows(arguments: dict[str, Any]) -> bool:
    """Whether there are held-out rows that are not addressed to a named step."""
    return any(arguments.get(name) is not None for name in ("eval_set", "X_val"))


def of_classes(arguments: dict[str, Any], classes: np.ndarray) -> dict[str, Any]:
    """Without the held-out rows of other classes, which a model cannot be judged on."""

    def known(labels: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(labels, classes))

    kept = map_held_out(arguments, lambda X, y: (take_rows(X, known(y)), y[known(y)]))
    for name in BESIDE_EVAL_SET:
        for step in set(_prefixes(arguments, name)) & set(_prefixes(arguments, "eval_set")):
            pairs = zip(arguments[step + name], arguments[f"{step}eval_set"], strict=True)
            kept[step + name] = [np.asarray(part)[known(y)] for part, (_, y) in pairs]
    for step in set(_prefixes(arguments, "sample_weight_val")) & set(_prefixes(arguments, "y_val")):
        key = f"{step}sample_weight_val"
        kept[key] = np.asarray(arguments[key])[known(arguments[f"{step}y_val"])]
    return kept
