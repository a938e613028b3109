"""A fitted model that cannot use some of its columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from dataworth.base.errors import InputError
from dataworth.models.fitted import Batch


def _model_has(name: str) -> Any:
    return available_if(lambda self: hasattr(self.model, name))


class RepairedModel(BaseEstimator):
    """Holds the columns in `reference` at those values, and then asks the fitted `model`."""

    def __init__(self, model: Any, reference: dict[Hashable, Any]) -> None:
        self.model = model
        self.reference = reference

    def hold(self, X: Batch) -> Batch:
        held = pd.DataFrame(X).copy()
        for name, value in self.reference.items():
            if name not in held:
                raise InputError(f"The repaired model holds column {name!r}, which X lacks.")
            dtype = held[name].dtype
            if isinstance(dtype, pd.CategoricalDtype) and value not in dtype.categories:
                dtype = None
            # A column that arrives empty, or as integers, may have a type that cannot hold it.
            if isinstance(dtype, np.dtype) and not np.can_cast(type(value), dtype, "same_kind"):
                dtype = None
            held[name] = pd.Series([value] * len(held), held.index, dtype)
        return held if isinstance(X, pd.DataFrame) else held.to_numpy()

    def fit(self, X: Batch, y: Any = None) -> "RepairedModel":
        """Does nothing: the model inside is already fitted."""
        return self

    def predict(self, X: Batch) -> Any:
        return getattr(self.model, "predict", self.model)(self.hold(X))

    __call__ = predict

    @_model_has("predict_proba")
    def predict_proba(self, X: Batch) -> np.ndarray:
        return self.model.predict_proba(self.hold(X))

    @_model_has("decision_function")
    def decision_function(self, X: Batch) -> np.ndarray:
        return self.model.decision_function(self.hold(X))

    @property
    def classes_(self) -> np.ndarray:
        return self.model.classes_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.model.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        is_estimator = isinstance(self.model, BaseEstimator)
        return self.model.__sklearn_tags__() if is_estimator else super().__sklearn_tags__()
