"""scikit-learn's estimators, and those of any library that has no adapter of its own."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from dataworth.models.libraries.adapter import Adapter, Shortcut, are_codes, as_array
from dataworth.models.libraries.sklearn_trees import tree_trainer

# Settings that hold one number a class, and add up to 1.
PRIORS = ("priors", "class_prior")


class ScikitLearn(Adapter):
    def settle(self, model: Any, seed: int) -> None:
        settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
        changes = {
            name: seed
            for name, value in settings.items()
            if name.endswith("random_state") and value is None
        }
        if isinstance(settings.get("verbose"), int) and settings["verbose"] > 0:
            changes["verbose"] = type(settings["verbose"])(0)
        if changes:
            model.set_params(**changes)
        if isinstance(model, Pipeline):
            # It would keep a file for every subset.
            model.memory = None
        # An SVM can report a score for each pair of classes, which metrics would take for classes.
        if "decision_function_shape" in settings:
            model.set_params(decision_function_shape="ovr")
        # A splitter has no parameters to set, and the copy has its own copy of it.
        for part in settings.values():
            if hasattr(part, "get_n_splits") and getattr(part, "random_state", 0) is None:
                part.random_state = seed

    def wants_codes(self, model: Any, classes: np.ndarray) -> bool:
        return _weighs_classes_by_code(model) and not are_codes(classes)

    def narrow(self, model: Any, classes: np.ndarray, present: np.ndarray) -> None:
        if _weighs_classes_by_code(model):
            by_code = [model.class_weight.get(code, 1) for code in np.flatnonzero(present)]
            model.class_weight = dict(enumerate(by_code))
        else:
            super().narrow(model, classes, present)
        for name in PRIORS:
            if np.shape(priors := getattr(model, name, ())) == present.shape:
                kept = np.asarray(priors)[present]
                setattr(model, name, kept / kept.sum())

    def shortcut(self, model: Any, X: Any, X_valid: Any, finite: bool) -> Shortcut | None:
        kind = type(model)
        if not finite or not kind.__module__.startswith("sklearn."):
            return None
        if trainer := tree_trainer(model):
            # A tree makes float32 of its table.
            return _converted(trainer, X, X_valid, np.float32)
        # Reading a frame outlasts a small fit. Only a setting that holds a collection or another
        # estimator can name a column.
        settings = model.get_params(deep=False).values()
        if isinstance(X, pd.DataFrame) and all(map(_names_no_column, settings)):
            return _converted(None, X, X_valid, np.result_type(*_numpy_types(X)))
        return None


def _weighs_classes_by_code(model: Any) -> bool:
    """This one looks up its class weights by a label's place among those that it is fitted on."""
    weights = getattr(model, "class_weight", None)
    if type(model).__name__ != "HistGradientBoostingClassifier" or not isinstance(weights, dict):
        return False
    return set(weights) == set(range(len(weights)))


def _names_no_column(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else [value]
    return isinstance(value, str | None) or all(isinstance(part, int | float) for part in parts)


def _numpy_types(X: pd.DataFrame) -> list[Any]:
    """What scikit-learn makes of them: float32 only where every column is."""
    return [np.float32 if kind == np.float32 else np.float64 for kind in X.dtypes]


def _converted(trainer: Any, X: Any, X_valid: Any, dtype: Any) -> Shortcut | None:
    rows, valid = as_array(X, X, dtype), as_array(X_valid, X, dtype)
    return None if rows is None or valid is None else Shortcut(trainer, rows, valid)
