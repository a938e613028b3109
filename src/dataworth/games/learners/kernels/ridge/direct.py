"""Ridge regression from the normal equations, for subsets that are far apart."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.utils.extmath import safe_sparse_dot

# Normal equations square the table's condition. Below this margin from singular, under six digits
# would be left, and the answer is NaN.
LEAST_MARGIN = 1e-10


def solve(
    X: Any, targets: np.ndarray, alpha: float, centre: bool, row_weights: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Weights for each column of `targets`, a row each with the intercept last, and the margin."""
    n_rows, n_columns = X.shape
    means, levels = np.zeros(n_columns), np.zeros(targets.shape[1])
    if centre and row_weights is None:
        means, levels = X.mean(axis=0), targets.mean(axis=0)
    elif centre and row_weights is not None:
        shares = row_weights / row_weights.sum()
        means, levels = shares @ X, shares @ targets
    # Centred, a sparse table would be dense, so its products are centred instead.
    X, offsets = (X - means, 0 * means) if isinstance(X, np.ndarray) else (X, means)
    targets, roots = targets - levels, np.ones(n_rows)
    if row_weights is not None:
        # A row that weighs w is that row times the root of w.
        roots = np.sqrt(row_weights)
        X, targets = (sparse.diags_array(roots) @ part for part in (X, targets))
    narrow = n_columns <= n_rows
    gram = safe_sparse_dot(*((X.T, X) if narrow else (X, X.T)), dense_output=True)
    centring = _of_offsets(X, offsets, roots, narrow) if offsets.any() else None
    weights, margin = solve_normal(gram, centring, X.T @ targets if narrow else targets, alpha)
    if not narrow:
        weights = X.T @ weights - np.outer(offsets, roots @ weights)
    return np.column_stack([weights.T, levels - means @ weights]), margin


def solve_normal(
    gram: np.ndarray, centring: np.ndarray | None, sides: np.ndarray, alpha: float
) -> tuple[np.ndarray, float]:
    """The solution for `gram - centring`, and its margin from singular. Overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += alpha
    # Rounding is relative to the products as they were summed, before any centring.
    units = gram.diagonal()[:, None] ** -0.5
    if centring is not None:
        gram -= centring
    gram *= units
    gram *= units.T
    factor, solution, failed = lapack.dposv(gram.T, units * sides, lower=True, overwrite_a=True)
    margin = 0.0 if failed else lapack.dpocon(factor, 1.0, "L")[0]
    return units * solution if margin > LEAST_MARGIN else solution * np.nan, margin


def _of_offsets(X: Any, offsets: np.ndarray, roots: np.ndarray, narrow: bool) -> np.ndarray:
    """What centring takes off the Gram matrix."""
    if narrow:
        return (roots @ roots) * np.outer(offsets, offsets)
    shared = np.outer(roots, X @ offsets - roots * (offsets @ offsets / 2))
    return shared + shared.T


def solve_without_each(
    X: Any,
    y: np.ndarray,
    absent: np.ndarray,
    alpha: float,
    centre: bool,
    row_weights: np.ndarray | None,
) -> np.ndarray:
    """Weights with each row of `absent` left out in turn, or NaN where digits would be lost.

    Leaving a row out is the same as giving it the target that the others predict for it.
    """
    targets = np.column_stack([y, np.arange(len(y))[:, None] == absent])
    weights, margin = solve(X, targets, alpha, centre, row_weights)
    predicted = X[absent] @ weights[:, :-1].T + weights[:, -1]
    slack = 1 - predicted[:, 1:].diagonal()
    errors = (y[absent] - predicted[:, 0]) / np.where(slack * margin > LEAST_MARGIN, slack, np.nan)
    return weights[0] - errors[:, None] * weights[1:]
