"""scikit-learn's decision trees, spared their checks of the data, which outlast a small fit."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dataworth.games.learners.refit import RefitLearner


class UncheckedTree:
    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.tree.fit(X, y, check_input=False)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.tree.predict(X, check_input=False)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.tree.predict_proba(X, check_input=False)


def unchecked_if_tree(plain: RefitLearner) -> RefitLearner:
    """For finite tables, converted once to the float32 that a tree would make of them each time."""
    problem = plain.metric.problem
    is_tree = type(plain.estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)
    if not is_tree or plain.metric.formula is None:
        return plain
    if sparse.issparse(problem.X) or sparse.issparse(problem.X_valid):
        return plain
    X, X_valid = (np.ascontiguousarray(table, np.float32) for table in (problem.X, problem.X_valid))
    metric = replace(plain.metric, problem=replace(problem, X=X, X_valid=X_valid))
    return replace(plain, estimator=UncheckedTree(plain.estimator), metric=metric)
