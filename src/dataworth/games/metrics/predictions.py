"""What a fitted estimator says of the validation rows, widened to all classes."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from dataworth.games.metrics.fast import Response


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.fitted, method))


class Widened(BaseEstimator):
    """A fitted classifier as a scorer must see it: a class that it never met has probability 0."""

    def __init__(self, fitted: Any, classes_: np.ndarray, known: np.ndarray) -> None:
        self.fitted, self.classes_, self.known = fitted, classes_, known

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        return tags

    def __getattr__(self, name: str) -> Any:
        """A scorer of the user's may read anything else of the model, such as `coef_`."""
        if name.startswith("_") or name in ("fitted", "predict_proba", "decision_function"):
            raise AttributeError(name)
        return getattr(self.fitted, name)

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self.fitted.predict(X))

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._widen(self.fitted.predict_proba(X), 0.0)

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        scores = np.asarray(self.fitted.decision_function(X))
        if len(self.classes_) == 2:
            return scores
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores]) / 2
        return self._widen(scores, -1e300)

    def _widen(self, columns: np.ndarray, absent: float) -> np.ndarray:
        places = self.known
        own = np.asarray(getattr(self.fitted, "classes_", None))
        if own.shape == places.shape:
            # CatBoost puts "9" before "10", and classes that the user has named in that order.
            places = places[np.argsort(np.argsort(own))]
        if np.array_equal(places, np.arange(len(self.classes_))):
            return columns
        wide = np.full((len(columns), len(self.classes_)), absent)
        wide[:, places] = columns
        return wide

    def outputs(self, X: Any, response: Response) -> np.ndarray:
        """Of shape (rows, width), for a fast metric, from the best method that the model has."""
        if response == "ranking" and hasattr(self, "decision_function"):
            return self.decision_function(X).reshape(-1, 1)
        if response != "prediction" and hasattr(self, "predict_proba"):
            return self.predict_proba(X)
        if response != "prediction" and hasattr(self, "decision_function"):
            scores = self.decision_function(X)
            return softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, 1)
        chosen = self.predict(X)[:, None] == self.classes_
        return np.where(chosen.any(axis=1, keepdims=True), chosen, np.nan)


class Logits(BaseEstimator):
    """Outputs already computed for the validation rows, dressed as an estimator for a scorer."""

    def __init__(self, logits: np.ndarray, classes: np.ndarray | None) -> None:
        self.logits, self.classes = logits, classes

    def predict(self, X: Any) -> np.ndarray:
        if self.classes is None:
            return self.logits[:, 0]
        return self.classes[self._of_each_class().argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._of_each_class(), axis=1)

    def _of_each_class(self) -> np.ndarray:
        return np.pad(self.logits, ((0, 0), (int(self.logits.shape[1] == 1), 0)))


class Constant(BaseEstimator):
    """The same prediction, and the same probabilities, for every row."""

    def __init__(self, prediction: Any, probabilities: np.ndarray | None = None) -> None:
        self.prediction, self.probabilities = prediction, probabilities

    def predict(self, X: Any) -> np.ndarray:
        return np.full(X.shape[0], self.prediction)

    def score(self, X: Any, y: np.ndarray) -> float:
        """What scikit-learn's own estimators give, for a scorer that asks the model."""
        return (r2_score if self.probabilities is None else accuracy_score)(y, self.predict(X))

    @available_if(lambda self: self.probabilities is not None)
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.tile(np.asarray(self.probabilities), (X.shape[0], 1))

    @available_if(lambda self: self.probabilities is not None)
    def decision_function(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
