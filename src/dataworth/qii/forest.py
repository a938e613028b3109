"""A forest's converted trees in place of the forest, so that no worker has to hold both."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from dataworth.models.trees.ensemble import Ensemble

FORESTS = RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor


@dataclass(frozen=True)
class ConvertedForest:
    """It adds the same numbers in the same order as the forest, so even ties go the same way."""

    ensemble: Ensemble
    classes_: np.ndarray | None

    def predict_proba(self, rows: Any) -> np.ndarray:
        return self.ensemble.scores(self.ensemble.sums(np.asarray(rows, np.float32).astype(float)))

    def predict(self, rows: Any) -> np.ndarray:
        scores = self.predict_proba(rows)
        return scores if self.classes_ is None else self.classes_[scores.argmax(axis=1)]


def without_own_trees(model: Any, ensemble: Ensemble) -> Any:
    """Any other model is returned as it is, and so is a forest that recodes categories."""
    if type(model) not in FORESTS or getattr(model, "is_categorical_", None) is not None:
        return model
    return ConvertedForest(ensemble, getattr(model, "classes_", None))
