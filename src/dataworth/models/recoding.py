"""Any labels, for a classifier that takes only 0 to k - 1."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from dataworth.models.held_out import map_held_out


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class RecodedClassifier(ClassifierMixin, BaseEstimator):
    """Fits `estimator` on the codes of the labels, and predicts labels.

    Other attributes, such as `feature_importances_`, are those of the estimator.

    Parameters
    ----------
    estimator : classifier

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    estimator_ : classifier
        Fitted on positions in `classes_`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = RecodedClassifier(DecisionTreeClassifier()).fit([[0], [1]], ["no", "yes"])
    >>> model.predict([[1]]).tolist(), model.estimator_.classes_.tolist()
    (['yes'], [0, 1])
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **arguments: Any) -> Self:
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        arguments = map_held_out(
            arguments, lambda rows, labels: (rows, np.searchsorted(self.classes_, labels))
        )
        self.estimator_ = deepcopy(self.estimator)
        self.estimator_.fit(X, codes, **arguments)
        return self

    def __getattr__(self, name: str) -> Any:
        """Only what a fit has learnt, which is what scikit-learn ends with an underscore."""
        if name.startswith("_") or not name.endswith("_") or name == "estimator_":
            raise AttributeError(name)
        return getattr(self.estimator_, name)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[np.ravel(self.estimator_.predict(X)).astype(np.intp)]

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self.estimator_.decision_function(X)
