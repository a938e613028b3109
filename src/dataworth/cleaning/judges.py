"""Three unlike learners each predict every row without having seen its label.

They stand apart from the user's model on purpose: that may be slow, may give no probabilities,
or may have learnt the wrong labels by heart. None needs folds, so each is fitted once.
"""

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


def blind_predictions(X: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """(judges, rows, outputs), from `targets` (rows, outputs): one-hot labels, or one number."""
    width = 0.5 / (X.var(axis=0).sum() or 1.0)
    kernel = Nystroem(gamma=width, n_components=min(LANDMARKS, len(X)), random_state=seed)
    return np.stack(
        [
            leave_one_out_ridge(_additive_basis(X, seed), targets),
            leave_one_out_ridge(kernel.fit_transform(X), targets),
            _out_of_bag_forest(X, targets, seed),
        ]
    )


def leave_one_out_ridge(
    X: np.ndarray, targets: np.ndarray, penalties: np.ndarray = PENALTIES
) -> np.ndarray:
    """Each row's prediction by a ridge fit on all the others, at the best of the penalties.

    The penalties are in units of the total variance of the columns.
    """
    centred = X - X.mean(axis=0)
    deviations = targets - targets.mean(axis=0)
    spectrum, axes = np.linalg.eigh(centred.T @ centred)
    rotated = centred @ axes
    squares, moments = rotated**2, rotated.T @ deviations

    def residuals(penalty: float) -> np.ndarray:
        shrinkage = 1 / (spectrum + penalty)
        leverage = squares @ shrinkage + 1 / len(X)
        return (deviations - rotated @ (shrinkage[:, None] * moments)) / (1 - leverage)[:, None]

    unit = X.var(axis=0).sum() or 1.0
    return targets - min(map(residuals, penalties * unit), key=np.linalg.norm)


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
