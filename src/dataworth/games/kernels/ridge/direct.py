"""Ridge regression from the normal equations, for subsets that are far apart."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import safe_sparse_dot

# Closer to 1 than this, a row's leverage leaves too few digits for the closed form.
LEAST_SLACK = 1e-6


def solve(X: Any, targets: np.ndarray, alpha: float, centre: bool) -> np.ndarray:
    """Weights for each column of `targets`, a row each, with the intercept last."""
    n_rows, n_columns = X.shape
    means, levels = np.zeros(n_columns), np.zeros(targets.shape[1])
    if centre:
        means, levels = X.mean(axis=0), targets.mean(axis=0)
    # Centred, a sparse table would be dense, so its products are centred instead.
    X, offsets = (X - means, 0 * means) if isinstance(X, np.ndarray) else (X, means)
    if n_columns <= n_rows:
        gram = safe_sparse_dot(X.T, X, dense_output=True)
        if offsets.any():
            gram -= n_rows * np.outer(offsets, offsets)
        weights = _solve_penalised(gram, X.T @ (targets - levels), alpha)
    else:
        gram = safe_sparse_dot(X, X.T, dense_output=True)
        if offsets.any():
            shared = X @ offsets - offsets @ offsets / 2
            gram -= shared + shared[:, None]
        duals = _solve_penalised(gram, targets - levels, alpha)
        weights = X.T @ duals - np.outer(offsets, duals.sum(axis=0))
    return np.column_stack([weights.T, levels - means @ weights])


def _solve_penalised(gram: np.ndarray, targets: np.ndarray, alpha: float) -> np.ndarray:
    """NaN if rounding has made the equations singular."""
    gram.flat[:: len(gram) + 1] += alpha
    _, solution, failed = linalg.lapack.dposv(gram.T, targets, lower=True, overwrite_a=True)
    return solution * np.nan if failed else solution


def solve_without_each(
    X: Any, y: np.ndarray, absent: np.ndarray, alpha: float, centre: bool
) -> np.ndarray:
    """Weights with each row of `absent` left out in turn, or NaN where digits would be lost.

    Leaving a row out is the same as giving it the target that the others predict for it.
    """
    targets = np.column_stack([y, np.arange(len(y))[:, None] == absent])
    weights = solve(X, targets, alpha, centre)
    predicted = X[absent] @ weights[:, :-1].T + weights[:, -1]
    slack = 1 - predicted[:, 1:].diagonal()
    errors = (y[absent] - predicted[:, 0]) / np.where(slack > LEAST_SLACK, slack, np.nan)
    return weights[0] - errors[:, None] * weights[1:]
