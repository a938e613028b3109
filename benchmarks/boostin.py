"""BoostIn (Brophy, Hammoudeh and Lowd, 2023) for two classes, as a peer of pooled values.

Its authors' package, tree-influence, cannot be built from what it has on PyPI, so this is our own
reading of the method. In each tree, a training row's weight moves the value of its leaf, and that
moves the loss of the target rows in the same leaf, at the model as it stands after that tree.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from dataworth.models.trees.convert import to_ensemble
from dataworth.models.trees.nodes import find_leaves


def boostin(fitted: Any, X: Any, y: np.ndarray, rows: Any, labels: np.ndarray) -> np.ndarray:
    """How much each training row lowers the log loss of `rows`. For LightGBM and XGBoost."""
    is_lightgbm = type(fitted).__name__.startswith("LGBM")
    rate, penalty = (0.1, 0.0) if is_lightgbm else (0.3, 1.0)
    ensemble = to_ensemble(fitted, np.vstack([X, rows]))
    values = ensemble.trees.outputs[:, 0].copy()
    start = logit(y.mean()) if is_lightgbm else ensemble.base[0]
    if is_lightgbm:
        # Its first tree holds the starting score too.
        values[: ensemble.trees.starts[1]] -= start
    margins, targets, influences = np.full(len(y), start), np.full(len(labels), start), 0.0
    for leaves in find_leaves(ensemble.trees, ensemble.cells):
        own, theirs = leaves[: len(y)], leaves[len(y) :]
        chances = expit(margins)
        curvatures = chances * (1 - chances)
        steps = rate * (y - chances) - values[own] * curvatures
        steps /= np.bincount(own, curvatures)[own] + penalty
        margins, targets = margins + values[own], targets + values[theirs]
        influences += steps * np.bincount(theirs, labels - expit(targets), len(values))[own]
    return np.asarray(influences)
