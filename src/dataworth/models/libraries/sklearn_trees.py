"""scikit-learn's trees and forests, spared the checks and copies that outlast a small fit."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dataworth.models.known import AllowList, anything, check_settings, unset
from dataworth.models.libraries.adapter import Trainer

TREE_SETTINGS: AllowList = {
    **dict.fromkeys(
        (
            *("ccp_alpha", "class_weight", "max_depth", "max_features", "max_leaf_nodes"),
            *("min_impurity_decrease", "min_samples_leaf", "min_samples_split", "monotonic_cst"),
            *("min_weight_fraction_leaf", "random_state", "splitter", "criterion"),
        ),
        anything,
    ),
    "categorical_features": unset,
}
FOREST_SETTINGS: AllowList = {
    **TREE_SETTINGS,
    **dict.fromkeys(("n_estimators", "n_jobs", "oob_score", "verbose", "warm_start"), anything),
    **dict.fromkeys(("class_weight", "max_samples"), unset),
    "bootstrap": bool,
    "random_state": lambda seed: isinstance(seed, int | np.integer),
}


def tree_trainer(model: Any) -> Trainer | None:
    """For a table of finite float32. None if the model is no tree or forest."""
    if type(model) in (DecisionTreeClassifier, DecisionTreeRegressor):
        check_settings(model, TREE_SETTINGS)
        return _TreeTrainer(model)
    if type(model) in (RandomForestClassifier, RandomForestRegressor):
        check_settings(model, FOREST_SETTINGS)
        settings = {name: getattr(model, name) for name in model.estimator_params}
        return _ForestTrainer(model, clone(model.estimator).set_params(**settings))
    return None


@dataclass(frozen=True)
class _TreeTrainer:
    tree: Any

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> "MeanOfTrees":
        tree = copy(self.tree)
        tree.random_state = copy(tree.random_state)
        if isinstance(tree.class_weight, dict):
            tree.class_weight = {label: tree.class_weight.get(label, 1) for label in np.unique(y)}
        return MeanOfTrees([tree.fit(X, y, weights, check_input=False)])


@dataclass(frozen=True)
class _ForestTrainer:
    """Draws each tree's seed and bootstrap as the forest does, from one reseeded generator."""

    forest: Any
    tree: Any

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Any:
        if weights is not None:
            # How weights enter a bootstrap differs between releases.
            return copy(self.forest).fit(X, y, weights)
        random, n_rows, trees = np.random.RandomState(self.forest.random_state), len(y), []
        for seed in random.randint(np.iinfo(np.int32).max, size=self.forest.n_estimators):
            random.seed(seed)
            draws = np.bincount(random.randint(0, n_rows, n_rows), minlength=n_rows)
            random.seed(seed)
            trees.append(copy(self.tree))
            trees[-1].random_state = random
            trees[-1].fit(X, y, draws.astype(np.float64), check_input=False)
        return MeanOfTrees(trees)


class MeanOfTrees(BaseEstimator):
    """The mean of fitted trees."""

    def __init__(self, estimators_: list[Any]) -> None:
        self.estimators_ = estimators_

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        total: Any = sum(tree.tree_.predict(X) for tree in self.estimators_)
        return total / len(self.estimators_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        classes, means = getattr(self.estimators_[0], "classes_", None), self.predict_proba(X)
        return means[:, 0] if classes is None else classes[means.argmax(axis=1)]
