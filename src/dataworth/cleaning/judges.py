"""Three unlike learners each predict every row without having seen its label.

They stand apart from the user's model on purpose: that may be slow, may give no probabilities,
or may have learnt the wrong labels by heart. None needs folds, so each is fitted once. They work
in single precision, which is twice as fast and far finer than their own errors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from sklearn.utils.extmath import randomized_svd

from dataworth.cleaning.kernels.forest import Forest
from dataworth.cleaning.matrix import ROWS_FOR_QUANTILES

N_JUDGES = 3
# A small forest, and a large one if that took this share off the others' squared error.
SMALL_FOREST = Forest(tries=1, fewest_trees=6, most_trees=24, rows_in_all=40_000)
LARGE_FOREST = Forest(tries=4, fewest_trees=48, most_trees=96, rows_in_all=400_000)
WORTH_MORE_TREES = 0.02
LANDMARKS_AN_OUTPUT, MOST_LANDMARKS = 96, 400
MOST_COLUMNS, COMPONENTS = 1000, 400
STEPS_A_COLUMN, MOST_STEPS = 12, 64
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
    """`targets` is (rows, outputs): one-hot labels, or one number. `source` is a code a row.

    The rows must be in random order.
    """
    X = np.subtract(X, X.mean(axis=0), dtype=np.float32)
    additive = BlindRidge(_additive_basis(X, seed))
    n_landmarks = min(LANDMARKS_AN_OUTPUT * targets.shape[1], MOST_LANDMARKS)
    votes = [additive.predict(targets), BlindRidge(_kernel_basis(X, n_landmarks)).predict(targets)]
    rng = np.random.default_rng(seed)
    trees = SMALL_FOREST.votes(X, targets, rng)
    with_trees, without = (blended(np.stack(some), targets)[1] for some in ([*votes, trees], votes))
    if with_trees < (1 - WORTH_MORE_TREES) * without:
        trees = LARGE_FOREST.votes(X, targets, rng)
    members = np.eye(source.max() + 1)[source]
    variance, left = members.var(axis=0), (members - additive.predict(members)).var(axis=0)
    apart = (variance - left).clip(0) / variance.clip(1 / len(X) ** 2)
    return Hearing(np.stack([*votes, trees]), apart)


def blended(votes: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The best mix of the votes, and its squared error.

    A negative weight would read a row's own label out of its leave-one-out prediction.
    """
    mean = targets.mean(axis=0)
    deviations = (votes - mean).reshape(len(votes), -1)
    weights, error = optimize.nnls(deviations.T, (targets - mean).ravel())
    return mean + (weights @ deviations).reshape(targets.shape), error**2


class BlindRidge:
    """Each row's prediction by a ridge fit on all the other rows. It centres `X` in place."""

    def __init__(self, X: np.ndarray) -> None:
        X -= np.full(len(X), 1 / len(X), X.dtype) @ X
        spectrum, axes = linalg.eigh(X.T @ X, driver="evd")
        self.spectrum, self.rotated = spectrum.clip(0).astype(float), X @ axes
        self.squares = np.square(self.rotated)
        self.unit = self.spectrum.sum() / len(X) or 1.0

    def predict(self, targets: np.ndarray, penalties: np.ndarray = PENALTIES) -> np.ndarray:
        """At the best of the penalties, which are in units of the columns' total variance.

        Generalised cross-validation chooses it, which needs no pass over the rows.
        """
        n_rows, kind = len(targets), self.rotated.dtype
        deviations = (targets - targets.mean(axis=0)).astype(kind)
        moments = self.rotated.T @ deviations
        shrinkages = 1 / (self.spectrum + self.unit * penalties[:, None])
        kept = shrinkages * self.spectrum
        explained = (shrinkages * (2 - kept)) @ (moments**2).sum(axis=1)
        errors = ((deviations**2).sum() - explained).clip(0) / (n_rows - 1 - kept.sum(axis=1)) ** 2
        shrinkage = shrinkages[errors.argmin()].astype(kind)
        leverage = self.squares @ shrinkage + 1 / n_rows
        fitted = self.rotated @ (shrinkage[:, None] * moments)
        return targets - (deviations - fitted) / (1 - leverage).clip(1e-4)[:, None]


def _additive_basis(X: np.ndarray, seed: int) -> np.ndarray:
    """The columns, and while there is room, steps at their quantiles, so that effects can bend."""
    if X.shape[1] > MOST_COLUMNS:
        left, scale, _ = randomized_svd(X, min(COMPONENTS, len(X)), n_iter=2, random_state=seed)
        return left * scale
    ordered = np.sort(X[:ROWS_FOR_QUANTILES].T)
    numeric = np.flatnonzero((ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) > 1)
    n_steps = min(STEPS_A_COLUMN, MOST_STEPS // max(len(numeric), 1))
    columns, levels = [], []
    for column in numeric if n_steps > 1 else []:
        # Quantiles above the minimum, or a column of mostly zeros would get a single step.
        above = ordered[column][ordered[column] > ordered[column, 0]]
        levels += (own := np.unique(above[np.arange(n_steps) * len(above) // n_steps]).tolist())
        columns += [column] * len(own)
    return np.hstack([X, X[:, columns] >= np.array(levels, X.dtype)])


def _kernel_basis(X: np.ndarray, n_landmarks: int) -> np.ndarray:
    """Nyström's features of a Gaussian kernel, with the first rows as its landmarks."""
    lengths = np.einsum("ij,ij->i", X, X)
    width = 0.5 / (lengths.mean() or 1.0)
    likeness = X @ (2 * width * X[:n_landmarks].T)
    likeness -= width * lengths[:, None]
    likeness -= width * lengths[:n_landmarks]
    np.exp(likeness, out=likeness)
    spectrum, axes = linalg.eigh(likeness[:n_landmarks], driver="evd")
    telling = spectrum > 1e-4
    return likeness @ (axes[:, telling] / np.sqrt(spectrum[telling]))
