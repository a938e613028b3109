"""The table of converters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dataworth.models.trees import from_catboost, from_lightgbm, from_sklearn, from_xgboost
from dataworth.models.trees.ensemble import Ensemble

Converter = Callable[[Any, Any], Ensemble]

# By library and by the exact class, since a subclass may predict anything.
_CLASSES: list[tuple[str, str, Converter]] = [
    ("sklearn", "DecisionTree{} ExtraTree{} RandomForest{} ExtraTrees{}", from_sklearn.forest),
    ("sklearn", "GradientBoosting{}", from_sklearn.boosting),
    ("sklearn", "HistGradientBoosting{}", from_sklearn.histogram_boosting),
    ("xgboost", "XGB{} XGBRF{} Booster", from_xgboost.convert),
    ("lightgbm", "LGBM{} Booster", from_lightgbm.convert),
    ("catboost", "CatBoost{} CatBoost", from_catboost.convert),
]
CONVERTERS: dict[tuple[str, str], Converter] = {
    (library, name.format(task)): converter
    for library, names, converter in _CLASSES
    for name in names.split()
    for task in ("Classifier", "Regressor")
}


def converter_of(kind: type) -> Converter | None:
    return CONVERTERS.get((kind.__module__.partition(".")[0], kind.__name__))


def to_ensemble(model: Any, rows: Any) -> Ensemble | None:
    """The model's trees with these rows, which must be as its `predict` takes them.

    None if it is no model of trees. Raises `Unsupported` if it is one that cannot be converted.
    Whoever uses the result must first check it against the model.
    """
    converter = converter_of(type(model))
    return None if converter is None else converter(model, rows)


def absent_and_stored(model: Any, rows: Any) -> tuple[np.ndarray, Any]:
    """A sparse table as the model's library reads it: one row of absent cells, and the table.

    Convert the model with that row. `leaves_by_block` then takes the table as it is.
    """
    library = type(model).__module__.partition(".")[0]
    absent = np.full((1, rows.shape[1]), np.nan if library == "xgboost" else 0.0)
    is_double = library == "lightgbm" and rows.dtype == float
    return absent, rows.astype(float if is_double else np.float32, copy=False)
