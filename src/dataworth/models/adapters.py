"""Copy and fit any estimator, by the adapter of its library and of each estimator inside it."""

import inspect
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from dataworth.models.held_out import holds_rows, map_held_out, of_classes
from dataworth.models.interrupts import interruptible
from dataworth.models.libraries.adapter import Adapter
from dataworth.models.libraries.catboost import CatBoost
from dataworth.models.libraries.lightgbm import LightGBM
from dataworth.models.libraries.scikit_learn import ScikitLearn
from dataworth.models.libraries.xgboost import XGBoost
from dataworth.models.recoding import RecodedClassifier

# By the name that the library is imported under.
ADAPTERS: dict[str, Adapter] = {
    "xgboost": XGBoost(),
    "lightgbm": LightGBM(),
    "catboost": CatBoost(),
    "sklearn": ScikitLearn(),
}


def library_of(model: Any) -> str:
    """The key in `ADAPTERS` for this estimator. A subclass goes with the class that it extends."""
    libraries = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((name for name in ADAPTERS if name in libraries), "sklearn")


def adapter_for(model: Any) -> Adapter:
    return ADAPTERS[library_of(model)]


def parts_of(model: Any) -> Iterator[Any]:
    """The estimator and all that are nested in it, apart from frozen ones."""
    if isinstance(model, list | tuple):
        for item in model:
            yield from parts_of(item)
    elif hasattr(model, "get_params") and not isinstance(model, type | FrozenEstimator):
        yield model
        yield from parts_of(list(getattr(model, "__dict__", {}).values()))


def final_step(model: Any) -> tuple[str, Any]:
    """The estimator that ends a Pipeline, after the prefix that addresses arguments to it."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def without_frozen_steps(model: Any) -> Any:
    """What is left to fit."""
    while type(model) is Pipeline and (len(model) == 1 or isinstance(model[0], FrozenEstimator)):
        model = model[0] if len(model) == 1 else model[1:]
    return model


def task_of(model: Any) -> str | None:
    """ "classification" or "regression", if the estimator says which it is for."""
    _, model = final_step(model)
    if hasattr(model, "__sklearn_tags__") and not isinstance(model, type):
        if is_classifier(model):
            return "classification"
        if is_regressor(model):
            return "regression"
    return None


def takes_weights(model: Any) -> bool:
    """Whether its fit has `sample_weight`, or passes any argument on, as a search does."""
    _, model = final_step(model)
    if not hasattr(model, "fit"):
        return False
    parameters = inspect.signature(model.fit).parameters
    return "sample_weight" in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )


def unfitted(model: Any, seed: int) -> Any:
    """A copy that fits on one thread and in silence, with each unset seed taken from `seed`."""
    model = _copy(model)
    for part in list(parts_of(model)):
        adapter_for(part).settle(part, seed % 2**32)
    return model


def _copy(model: Any) -> Any:
    if type(model) in (list, tuple):
        return type(model)(map(_copy, model))
    inner = list(parts_of(model))[1:]
    if any(library_of(part) == "catboost" for part in inner):
        # scikit-learn's `clone` would fail on it.
        settings = model.get_params(deep=False)
        return type(model)(**{name: _copy(value) for name, value in settings.items()})
    return adapter_for(model).copy(model)


def with_native_table(
    model: Any, X: Any, encodings: dict | None = None, declare: bool = True
) -> Any:
    """The model behind a frozen encoder, if its library needs one to read this table.

    `declare` is False where the user names the categories among the arguments of the fit.
    """
    if sparse.issparse(X) and library_of(model) in ("catboost", "lightgbm"):
        # CatBoost refuses SciPy's sparse arrays, and LightGBM a matrix of counts.
        form = {"dtype": np.float32 if X.dtype == np.float32 else np.float64}
        convert = FrozenEstimator(FunctionTransformer(sparse.csr_matrix, kw_args=form))
        return Pipeline([("encoder", convert), ("model", model)])
    adapter = adapter_for(model)
    encoder = adapter.native_encoder(model, X) if isinstance(X, pd.DataFrame) else None
    if encoder is None:
        return model
    encoder.set_params(encodings=encodings).fit(X)
    plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes)
    plain = plain and encodings is None and not encoder.levels_
    if plain and list(encoder.get_feature_names_out()) == list(map(str, X)):
        return model
    model = adapter.copy(model)
    if declare and (positions := encoder.category_positions_):
        adapter.declare_categories(model, positions)
    return Pipeline([("encoder", FrozenEstimator(encoder)), ("model", model)])


def fit_model(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: np.ndarray | None = None,
    fit_params: dict[str, Any] | None = None,
    classes: np.ndarray | None = None,
) -> Any:
    """Fit a copy of a result of `unfitted`. Whatever its library, the copy predicts labels of `y`.

    `fit_params` come from `read_fit_params`. `classes` are those of all training rows, of which
    `y` may hold only some; they are None for a regression.
    """
    # Of an unfitted estimator, this is a clone without scikit-learn's introspection.
    model, arguments = deepcopy(model), dict(fit_params or {})
    prefix, last = final_step(model)
    if classes is not None:
        held = np.unique(y)
        model = _for_classes(model, classes, held)
        arguments = of_classes(arguments, held) if arguments else arguments
    with interruptible():
        if arguments or sample_weight is not None:
            if prefix and holds_rows(arguments):
                arguments = _through_transformers(model, X, y, arguments)
            arguments = _addressed(arguments, sample_weight, prefix, adapter_for(last))
        model.fit(X, y, **arguments)
    return model


def _for_classes(model: Any, classes: np.ndarray, held: np.ndarray) -> Any:
    prefix, last = final_step(model)
    parts = [(adapter_for(part), part) for part in parts_of(last)]
    if len(held) < len(classes):
        for adapter, part in parts:
            adapter.narrow(part, classes, np.isin(classes, held))
    if not any(adapter.wants_codes(part, held) for adapter, part in parts):
        return model
    recoded = RecodedClassifier(last)
    return model.set_params(**{prefix.removesuffix("__"): recoded}) if prefix else recoded


def _through_transformers(model: Any, X: Any, y: np.ndarray, arguments: dict) -> dict[str, Any]:
    """Held-out rows as the last step must see them, which a Pipeline does not see to."""
    steps = deepcopy(model)
    while isinstance(steps, Pipeline):
        if len(steps) > 1:
            head = steps[:-1]
            X = head.fit_transform(X, y)
            arguments = through(head, arguments)
        steps = steps[-1]
    return arguments


def through(transformer: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Transform the held-out tables that are in the form of X: those for no named step."""
    return map_held_out(arguments, lambda X, y: (transformer.transform(X), y), steps=False)


def _addressed(
    arguments: dict[str, Any], sample_weight: np.ndarray | None, prefix: str, adapter: Adapter
) -> dict[str, Any]:
    """Arguments that name no step are for the last."""
    own = {key.removeprefix(prefix): value for key, value in arguments.items()}
    others = {
        key: own.pop(key.removeprefix(prefix))
        for key in arguments
        if "__" in key.removeprefix(prefix)
    }
    if sample_weight is not None:
        own["sample_weight"] = sample_weight
    if sklearn.get_config()["enable_metadata_routing"]:
        return others | own
    return others | {prefix + key: value for key, value in adapter.fit_arguments(own).items()}
