"""Three unlike learners each predict every row without having seen its label.

They stand apart from the user's model on purpose: that may be slow, may give no probabilities,
or may have learnt the wrong labels by heart. None needs folds, so each is fitted once. They work
in single precision, which is twice as fast and far finer than their own errors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from sklearn.utils.extmath import randomized_svd

from dataworth.cleaning.kernels.forest import Forest
from dataworth.cleaning.matrix import ROWS_FOR_QUANTILES
from dataworth.cleaning.ridge import BlindRidge, inverse_root, whitened
from dataworth.cleaning.telling import few_that_tell

N_JUDGES = 3
# The judges start small. They grow if the small forest took this share off the others' squared
# error. On many rows a smaller share is no luck, and more landmarks pay too.
WORTH_GROWING, WORTH_ON_MANY_ROWS, MANY_ROWS = 0.02, 0.009, 5000
SMALL_FOREST = Forest(tries=1, fewest_trees=6, most_trees=24, rows_in_all=40_000, choosers=5000)
LARGE_FOREST = Forest(tries=4, fewest_trees=48, most_trees=96, rows_in_all=400_000, choosers=10_000)
LANDMARKS_AN_OUTPUT, MOST_LANDMARKS = 96, 400
MOST_COLUMNS, COMPONENTS = 1000, 400
STEPS_A_COLUMN, MOST_STEPS = 12, 64


@dataclass(frozen=True)
class Hearing:
    """What the judges make of the rows.

    `votes` is (judges, rows, outputs). `apart` says of each source of rows how well the inputs
    alone tell its rows from the others: 0 if they are like the rest, and at most 1. `skill` is the
    log-likelihood that the best mix of the votes gains over the targets' mean.
    """

    votes: np.ndarray
    apart: np.ndarray
    skill: float


@dataclass(frozen=True)
class Verdict:
    """For each row: the log-odds that its label is wrong, and what it would be otherwise."""

    log_odds: np.ndarray
    suggested: np.ndarray
    evidence: dict[str, np.ndarray]


def hear(X: np.ndarray, targets: np.ndarray, source: np.ndarray, seed: int) -> Hearing:
    """`targets` is (rows, outputs): one-hot labels, or one number. `source` is a code a row.

    `X` is from `judges_matrix`: its rows are in random order, and its columns are centred.
    """
    additive = BlindRidge(_additive_basis(X, seed))
    n_landmarks = min(LANDMARKS_AN_OUTPUT * targets.shape[1], MOST_LANDMARKS)
    X, by_kernel = _best_view(X, targets, n_landmarks)
    votes = [additive.predict(targets), by_kernel]
    rng = np.random.default_rng(seed)
    trees = SMALL_FOREST.votes(X, targets, rng)
    with_trees, without = (blended(np.stack(some), targets)[1] for some in ([*votes, trees], votes))
    if with_trees < (1 - (WORTH_ON_MANY_ROWS if len(X) > MANY_ROWS else WORTH_GROWING)) * without:
        trees = LARGE_FOREST.votes(X, targets, rng)
        if n_landmarks < MOST_LANDMARKS and len(X) > MANY_ROWS:
            votes[1] = _kernel_votes(X, targets, MOST_LANDMARKS)
    apart = additive.explained(np.eye(source.max() + 1)[:, source].T)
    error = blended(all_votes := np.stack([*votes, trees]), targets)[1]
    unaided = len(X) * targets.var(axis=0).sum()
    skill = targets.size / 2 * np.log((unaided + 1e-9) / (error + 1e-9))
    return Hearing(all_votes, apart, skill)


def blended(votes: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The best mix of the votes, and its squared error.

    A negative weight would read a row's own label out of its leave-one-out prediction.
    """
    mean = targets.mean(axis=0)
    deviations = (votes - mean).reshape(len(votes), -1)
    weights, error = optimize.nnls(deviations.T, (targets - mean).ravel())
    return mean + (weights @ deviations).reshape(targets.shape), error**2


def _best_view(X: np.ndarray, targets: np.ndarray, n_landmarks: int) -> tuple[np.ndarray, ...]:
    """All columns or only those that tell, whichever the kernel does better on, and its votes."""
    views = [X]
    if len(telling := few_that_tell(X, targets)):
        views.append(X.T[telling].T)
    heard = [(view, _kernel_votes(view, targets, n_landmarks)) for view in views]
    return min(heard, key=lambda one: np.sum((one[1] - targets) ** 2))


def _kernel_votes(X: np.ndarray, targets: np.ndarray, n_landmarks: int) -> np.ndarray:
    return BlindRidge(_kernel_basis(X, n_landmarks)).predict(targets)


def _additive_basis(X: np.ndarray, seed: int) -> np.ndarray:
    """The columns, and while there is room, steps at their quantiles, so that effects can bend."""
    if X.shape[1] > MOST_COLUMNS:
        left, scale, _ = randomized_svd(X, min(COMPONENTS, len(X)), n_iter=2, random_state=seed)
        return np.asfortranarray(left * scale)
    # A glance at the first rows spares sorting a table that has too many numeric columns.
    if len(_numeric(np.sort(X[:8].T))) > MOST_STEPS // 2:
        return X
    ordered = np.sort(X[:ROWS_FOR_QUANTILES].T)
    numeric = _numeric(ordered)
    n_steps = min(STEPS_A_COLUMN, MOST_STEPS // max(len(numeric), 1))
    columns, levels = [], []
    for column in numeric if n_steps > 1 else []:
        # Quantiles above the minimum, or a column of mostly zeros would get a single step.
        above = ordered[column][ordered[column] > ordered[column, 0]]
        levels += (own := np.unique(above[np.arange(n_steps) * len(above) // n_steps]).tolist())
        columns += [column] * len(own)
    return np.vstack([X.T, X.T[columns] >= np.array(levels, X.dtype)[:, None]]).T


def _numeric(ordered: np.ndarray) -> np.ndarray:
    """Which of these sorted columns have more than two values."""
    return np.flatnonzero((ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) > 1)


def _kernel_basis(X: np.ndarray, n_landmarks: int) -> np.ndarray:
    """Nyström's features of a Gaussian kernel, with the first rows as its landmarks."""
    lengths = np.einsum("ij,ij->i", X, X)
    width = 0.5 / (lengths.mean() or 1.0)
    likeness = (2 * width * X[:n_landmarks] @ X.T).T
    likeness -= width * lengths[:, None]
    likeness -= width * lengths[:n_landmarks]
    np.exp(likeness, out=likeness)
    return whitened(likeness, inverse_root(likeness[:n_landmarks], 1e-4))
