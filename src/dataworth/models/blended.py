"""Fitted models averaged, and moved so that they favour a chosen share of people."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def class_chances(model: Any, X: Any) -> np.ndarray:
    """Probabilities, or for a model without any, numbers that rank rows as its scores do."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), float)
    scores = np.asarray(model.decision_function(X), float)
    return softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, axis=1)


def with_odds(chances: np.ndarray, favoured: int, shift: float) -> np.ndarray:
    """The chances after `shift` is added to the log odds of class number `favoured`."""
    moved = np.maximum(chances, 1e-9)
    moved[:, favoured] *= np.exp(shift)
    return moved / moved.sum(axis=1, keepdims=True)


class _Fitted(BaseEstimator):
    models: list[Any]

    def fit(self, X: Any, y: Any = None) -> "_Fitted":
        """Does nothing: the models inside are already fitted."""
        return self

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.models[0].feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return True


class BlendedClassifier(ClassifierMixin, _Fitted):
    """The weighted mean of the models' probabilities, plus `shift` on one class's log odds."""

    def __init__(self, models: list, weights: list[float], favoured: int, shift: float) -> None:
        self.models = models
        self.weights = weights
        self.favoured = favoured
        self.shift = shift

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.models[0].classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        mean = np.average([class_chances(each, X) for each in self.models], 0, self.weights)
        return with_odds(mean, self.favoured, self.shift)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class BlendedRegressor(RegressorMixin, _Fitted):
    """The weighted mean of the models' predictions, plus `shift`."""

    def __init__(self, models: list, weights: list[float], shift: float) -> None:
        self.models = models
        self.weights = weights
        self.shift = shift

    def predict(self, X: Any) -> np.ndarray:
        predicted = [np.ravel(each.predict(X)) for each in self.models]
        return np.average(predicted, 0, self.weights) + self.shift
