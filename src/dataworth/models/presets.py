"""Estimators by short name or by import path."""

import sys
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any

from dataworth.base.errors import InputError

# Classifier and regressor in scikit-learn, and the parameters that differ from its defaults.
PRESETS: dict[str, tuple[str | None, str | None, dict[str, Any]]] = {
    "logistic": ("linear_model.LogisticRegression", None, {"max_iter": 1000}),
    "ridge": (None, "linear_model.Ridge", {}),
    # With the default of 1e-9, one level that a class has not shown yet outweighs all else.
    "naive_bayes": ("naive_bayes.GaussianNB", None, {"var_smoothing": 0.01}),
    "knn": ("neighbors.KNeighborsClassifier", "neighbors.KNeighborsRegressor", {}),
    "tree": ("tree.DecisionTreeClassifier", "tree.DecisionTreeRegressor", {"max_depth": 6}),
    "forest": ("ensemble.RandomForestClassifier", "ensemble.RandomForestRegressor", {}),
    "boosting": (
        "ensemble.HistGradientBoostingClassifier",
        "ensemble.HistGradientBoostingRegressor",
        {},
    ),
    "svm": ("svm.SVC", "svm.SVR", {}),
    "mlp": (
        "neural_network.MLPClassifier",
        "neural_network.MLPRegressor",
        {"hidden_layer_sizes": (32,)},
    ),
}


def is_torch_module(model: Any) -> bool:
    """Whoever has a module has imported torch, so it need not be imported to ask."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def only_task(name: str) -> str | None:
    """The task that a preset is for, if it serves only one."""
    classifier, regressor, _ = PRESETS.get(name, (None, None, {}))
    if bool(classifier) == bool(regressor):
        return None
    return "classification" if classifier else "regression"


def make_estimator(
    name: str, task: str, params: dict[str, Any] | None = None, seed: int = 0
) -> Any:
    """An unfitted estimator from a preset's name or a class's import path."""
    path, defaults = _find(name, task)
    try:
        kind = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the model {name!r} ({error}): check its path.") from error
    if not isinstance(kind, type) or not hasattr(kind, "fit"):
        raise InputError(f"{name!r} is not an estimator: name a class with fit and predict.")
    try:
        return seeded(kind(**defaults | (params or {})), seed)
    except TypeError as error:
        raise InputError(f"Bad parameters for the model {name!r}: {error}.") from error


def _find(name: str, task: str) -> tuple[str, dict[str, Any]]:
    if "." in name:
        return name, {}
    if name not in PRESETS:
        nearest = get_close_matches(name, PRESETS, n=1)
        advice = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(PRESETS)}."
        raise InputError(f"Unknown model {name!r}: {advice}")
    classifier, regressor, defaults = PRESETS[name]
    path, fitting = (classifier, "logistic") if task == "classification" else (regressor, "ridge")
    if path is None:
        raise InputError(f"The model {name!r} is not for {task}: use {fitting!r}.")
    return f"sklearn.{path}", defaults


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with each unset `random_state` taken from the seed."""
    from sklearn.base import clone

    estimator = clone(estimator, safe=False)
    if hasattr(estimator, "get_params"):
        params = estimator.get_params()
        unset = [key for key in params if key.endswith("random_state") and params[key] is None]
        estimator.set_params(**dict.fromkeys(unset, seed % 2**32))
        # A splitter has no parameters to set, and the clone has its own copy of it.
        for part in params.values():
            if hasattr(part, "get_n_splits") and getattr(part, "random_state", 0) is None:
                part.random_state = seed % 2**32
    return estimator


def make_model(
    name: str,
    task: str,
    params: dict[str, Any] | None,
    X_valid: Any,
    seed: int = 0,
    X_train: Any = None,
    providers: Any = None,
) -> Any:
    """An unfitted pipeline behind a frozen encoder, whose scaling no provider can move."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    from dataworth.tables.encoder import fit_encoder

    estimator = make_estimator(name, task, params, seed)
    encoder = FrozenEstimator(fit_encoder(X_valid, X_train, providers))
    return Pipeline([("encoder", encoder), ("model", estimator)])
