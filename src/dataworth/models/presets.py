"""Estimators by short name, or by the import path of a class or of a function that makes one."""

import sys
from collections.abc import Callable
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any

from dataworth.base.errors import InputError

# A classifier, a regressor, and the parameters that differ from their library's defaults.
PRESETS: dict[str, tuple[str | None, str | None, dict[str, Any]]] = {
    "logistic": ("sklearn.linear_model.LogisticRegression", None, {"max_iter": 1000}),
    "ridge": (None, "sklearn.linear_model.Ridge", {}),
    # With the default of 1e-9, one level that a class has not shown yet outweighs all else.
    "naive_bayes": ("sklearn.naive_bayes.GaussianNB", None, {"var_smoothing": 0.01}),
    "knn": ("sklearn.neighbors.KNeighborsClassifier", "sklearn.neighbors.KNeighborsRegressor", {}),
    "tree": (
        "sklearn.tree.DecisionTreeClassifier",
        "sklearn.tree.DecisionTreeRegressor",
        {"max_depth": 6},
    ),
    "forest": (
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.ensemble.RandomForestRegressor",
        {},
    ),
    "boosting": (
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "sklearn.ensemble.HistGradientBoostingRegressor",
        {},
    ),
    "svm": ("sklearn.svm.SVC", "sklearn.svm.SVR", {}),
    "mlp": (
        "sklearn.neural_network.MLPClassifier",
        "sklearn.neural_network.MLPRegressor",
        {"hidden_layer_sizes": (32,)},
    ),
    "xgboost": ("xgboost.XGBClassifier", "xgboost.XGBRegressor", {}),
    "lightgbm": ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", {}),
    "catboost": ("catboost.CatBoostClassifier", "catboost.CatBoostRegressor", {}),
}
# Each is also its library's name. They get categories and missing cells as they are.
NATIVE_PRESETS = ("xgboost", "lightgbm", "catboost")
# Text whose distinct values recur this often on average is levels, however many there are.
ROWS_A_LEVEL = 3
# The solver's `tol` bounds a mean over the rows. Beyond this many, its default stops well short of
# the optimum where a class is rare or the signal weak.
ROWS_AT_DEFAULT_TOL, TIGHT_TOL = 2000, 1e-6


def is_torch_module(model: Any) -> bool:
    """Whoever has a module has imported torch, so it need not be imported to ask."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def only_task(name: str) -> str | None:
    """The task that a model's name is for, if it serves only one."""
    if _is_path(name):
        from dataworth.models.adapters import task_of

        return task_of(make_estimator(name, "classification"))
    classifier, regressor, _ = PRESETS.get(name, (None, None, {}))
    if bool(classifier) == bool(regressor):
        return None
    return "classification" if classifier else "regression"


def make_estimator(
    name: str, task: str, params: dict[str, Any] | None = None, seed: int = 0
) -> Any:
    """An unfitted estimator, without any encoder. A class or a function is called with `params`."""
    from dataworth.models.adapters import unfitted

    maker, defaults = _maker(name, task)
    try:
        estimator = maker(**defaults | (params or {}))
    except Exception as error:
        raise InputError(
            f"The model {name!r} cannot be made ({type(error).__name__}: {error}): "
            "check its parameters."
        ) from error
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise InputError(
            f"{name!r} gives a {type(estimator).__name__}: it must return an unfitted estimator."
        )
    return unfitted(estimator, seed)


def _maker(name: str, task: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    path, defaults = _find(name, task)
    try:
        maker = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        fix = f"run `pip install {name}`" if name in NATIVE_PRESETS else "check its path"
        raise InputError(f"Cannot import the model {name!r} ({error}): {fix}.") from error
    if not (hasattr(maker, "fit") if isinstance(maker, type) else callable(maker)):
        raise InputError(
            f"{name!r} is not an estimator: name a class with fit and predict, "
            "or a function that returns such a model."
        )
    return maker, defaults


def _is_path(name: str) -> bool:
    return "." in name or ":" in name


def _find(name: str, task: str) -> tuple[str, dict[str, Any]]:
    if _is_path(name):
        return name, {}
    if name not in PRESETS:
        nearest = get_close_matches(name, PRESETS, n=1)
        advice = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(PRESETS)}."
        raise InputError(f"Unknown model {name!r}: {advice}")
    classifier, regressor, defaults = PRESETS[name]
    path, fitting = (classifier, "logistic") if task == "classification" else (regressor, "ridge")
    if path is None:
        raise InputError(f"The model {name!r} is not for {task}: use {fitting!r}.")
    return path, defaults


def make_model(
    name: str,
    task: str,
    params: dict[str, Any] | None,
    X_valid: Any,
    seed: int = 0,
    X_train: Any = None,
    providers: Any = None,
    embedded: dict[str, Any] | None = None,
) -> Any:
    """An unfitted pipeline behind a frozen encoder, whose scaling no provider can move.

    What a function returns is the user's own model, which sees the table as it is. So does
    any model of a sparse matrix. `embedded` has the encoding of each embedded column, which every
    model gets as numbers.
    """
    import pandas as pd
    from scipy import sparse
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    from dataworth.models.adapters import unfitted, with_native_table
    from dataworth.tables.alignment import count_rows
    from dataworth.tables.encoder import fit_encoder

    rows = X_valid if X_train is None else X_train
    if name == "logistic" and count_rows(rows) > ROWS_AT_DEFAULT_TOL:
        params = {"tol": TIGHT_TOL} | (params or {})
    estimator = make_estimator(name, task, params, seed)
    if sparse.issparse(rows):
        return with_native_table(estimator, rows)
    if not isinstance(_maker(name, task)[0], type):
        return unfitted(_behind_embeddings(estimator, rows, embedded), seed)
    if name in NATIVE_PRESETS:
        frame, valid = pd.DataFrame(rows), pd.DataFrame(X_valid)
        if set(valid.columns) != set(frame.columns):
            valid = valid.set_axis(frame.columns, axis="columns")
        encodings = _beyond_levels(valid, frame, providers, embedded or {})
        return unfitted(with_native_table(estimator, frame, encodings), seed)
    encoder = FrozenEstimator(fit_encoder(X_valid, X_train, providers, embedded))
    return Pipeline([("encoder", encoder), ("model", estimator)])


def _behind_embeddings(estimator: Any, rows: Any, embedded: dict[str, Any] | None) -> Any:
    """The user's own model, for which an embedded "text" becomes text_0, text_1 and so on."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    from dataworth.models.adapters import with_native_table
    from dataworth.models.native import NativeEncoder

    if not embedded:
        return with_native_table(estimator, rows)
    others = tuple(name for name in rows if name not in embedded)
    encoder = NativeEncoder(untouched=others, encodings=embedded).fit(rows)
    model = with_native_table(estimator, encoder.transform(rows))
    return Pipeline([("embeddings", FrozenEstimator(encoder)), ("model", model)])


def _beyond_levels(X_valid: Any, X_train: Any, providers: Any, embedded: dict) -> dict[Any, Any]:
    """The table encoder's own encodings of dates, prose and embeddings, which no tree can read."""
    from dataworth.tables.encoder import fit_encoder
    from dataworth.tables.encodings import Dates, Texts, Vectors

    names = [name for name, kind in X_train.dtypes.items() if kind.kind in "OMU"]
    names = [name for name in names if X_train[name].dtype != "category"]
    if not names:
        return {}
    encoder = fit_encoder(X_valid[names], X_train[names], providers, embedded)
    return embedded | {
        name: encoding
        for name, encoding in zip(names, encoder.encodings_, strict=True)
        if isinstance(encoding, Dates | Vectors)
        or (isinstance(encoding, Texts) and X_train[name].nunique() * ROWS_A_LEVEL > len(X_train))
    }
