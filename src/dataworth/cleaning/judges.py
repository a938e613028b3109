"""Three unlike learners each predict every row without having seen its label.

They stand apart from the user's model on purpose: that may be slow, may give no probabilities,
or may have learnt the wrong labels by heart. None needs folds, so each is fitted once.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.utils.extmath import randomized_svd

TREES = 100
ROWS_A_TREE = 5000
LANDMARKS = 400
MOST_COLUMNS = 1000
STEPS_A_COLUMN = 8
PENALTIES = np.logspace(-2, 3, 11)


@dataclass(frozen=True)
class Hearing:
    """What the judges make of the rows.

    `votes` is (judges, rows, outputs). `apart` says of each source of rows how well the inputs
    alone tell its rows from the others: 0 if they are like the rest, and at most 1.
    """

    votes: np.ndarray
    apart: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """For each row: the log-odds that its label is wrong, and what it would be otherwise."""

    log_odds: np.ndarray
    suggested: np.ndarray
    evidence: dict[str, np.ndarray]


def hear(X: np.ndarray, targets: np.ndarray, source: np.ndarray, seed: int) -> Hearing:
    """`targets` is (rows, outputs): one-hot labels, or one number. `source` is a code a row."""
    width = 0.5 / (X.var(axis=0).sum() or 1.0)
    kernel = Nystroem(gamma=width, n_components=min(LANDMARKS, len(X)), random_state=seed)
    additive = BlindRidge(_additive_basis(X, seed))
    votes = [
        additive.predict(targets),
        BlindRidge(kernel.fit_transform(X)).predict(targets),
        _out_of_bag_forest(X, targets, seed),
    ]
    members = np.eye(source.max() + 1)[source]
    variance, left = members.var(axis=0), (members - additive.predict(members)).var(axis=0)
    return Hearing(np.stack(votes), (variance - left).clip(0) / variance.clip(1 / len(X) ** 2))


class BlindRidge:
    """Each row's prediction by a ridge fit on all the other rows."""

    def __init__(self, X: np.ndarray) -> None:
        centred = X - X.mean(axis=0)
        self.spectrum, axes = np.linalg.eigh(centred.T @ centred)
        self.rotated = centred @ axes
        self.squares = self.rotated**2
        self.unit = X.var(axis=0).sum() or 1.0

    def predict(self, targets: np.ndarray, penalties: np.ndarray = PENALTIES) -> np.ndarray:
        """At the best of the penalties, which are in units of the columns' total variance."""
        deviations = targets - targets.mean(axis=0)
        moments = self.rotated.T @ deviations

        def residuals(penalty: float) -> np.ndarray:
            shrinkage = 1 / (self.spectrum + penalty)
            leverage = self.squares @ shrinkage + 1 / len(targets)
            fitted = self.rotated @ (shrinkage[:, None] * moments)
            return (deviations - fitted) / (1 - leverage)[:, None]

        return targets - min(map(residuals, penalties * self.unit), key=np.linalg.norm)


def _additive_basis(X: np.ndarray, seed: int) -> np.ndarray:
    """The columns, and while there is room, steps at their quantiles, so that effects can bend."""
    if X.shape[1] > MOST_COLUMNS:
        left, scale, _ = randomized_svd(X, min(LANDMARKS, len(X)), n_iter=2, random_state=seed)
        return left * scale
    numeric = [column for column in X.T if len(np.unique(column)) > 2]
    if X.shape[1] + STEPS_A_COLUMN * len(numeric) > MOST_COLUMNS:
        return X
    levels = np.arange(STEPS_A_COLUMN) / STEPS_A_COLUMN
    # Quantiles above the minimum, or a column of mostly zeros would get a single step.
    steps = [x[:, None] >= np.unique(np.quantile(x[x > x.min()], levels)) for x in numeric]
    return np.hstack([X, *steps])


def _out_of_bag_forest(X: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    forest = ExtraTreesRegressor(
        TREES,
        # Each leaf stores a number a class, so many classes need fewer leaves.
        min_samples_leaf=max(2, targets.shape[1] // 50),
        max_features=max(1, min(round(0.4 * X.shape[1]), 60)),
        bootstrap=True,
        max_samples=min(len(X), ROWS_A_TREE),
        oob_score=True,
        random_state=seed,
    )
    forest.fit(X, targets if targets.shape[1] > 1 else targets[:, 0])
    return forest.oob_prediction_.reshape(targets.shape)
