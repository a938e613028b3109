"""Ridge regression for subsets that are unions of a few parts, as coalitions of groups are.

The normal equations are sums over rows, so each part's sums are made once.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from dataworth.games.learners.kernels.ridge.direct import solve_normal

# Of all the parts' Gram matrices.
MAX_CELLS = 1 << 24


def find_parts(holds: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The sets of rows that the same subsets hold, and whether each subset holds each set."""
    patterns = np.packbits(holds, axis=0)
    order = np.lexsort(patterns)
    firsts = np.flatnonzero(np.diff(patterns[:, order]).any(axis=0)) + 1
    return np.split(order, firsts), holds[:, order[np.append(0, firsts)]]


def seconds_by_parts(n_rows: int, n_columns: int, n_parts: int, n_subsets: int) -> float:
    if n_parts * n_columns**2 > MAX_CELLS:
        return np.inf
    summing = 1e-4 * n_parts + 2e-11 * n_rows * n_columns * (n_columns + 50)
    a_subset = 5e-5 + 5e-9 * n_rows + n_columns**2 * (2e-10 * n_parts + 1e-11 * n_columns)
    return summing + n_subsets * a_subset


def solve_by_parts(
    parts: list[tuple[Any, np.ndarray, np.ndarray]], holds: np.ndarray, alpha: float, centre: bool
) -> np.ndarray:
    """Weights with the intercept last, or NaN. A part is its rows, targets and row weights."""
    origin = centre * np.concatenate([y for _, y, _ in parts]).mean()
    grams, sums = map(np.array, zip(*(_sums(X, y - origin, w) for X, y, w in parts), strict=True))
    weights = np.empty((len(holds), grams.shape[1] + 1))
    for model, held in zip(weights, holds.astype(np.float64), strict=True):
        totals, with_targets = np.tensordot(held, sums, 1)
        means, level = centre * totals[:-1] / totals[-1], centre * with_targets[-1] / totals[-1]
        sides = with_targets[:-1] - level * totals[:-1]
        gram, centring = np.tensordot(held, grams, 1), np.outer(means, totals[:-1])
        model[:-1] = solve_normal(gram, centring, sides[:, None], alpha)[0][:, 0]
        model[-1] = origin + level - means @ model[:-1]
    return weights


def _sums(X: Any, y: np.ndarray, row_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix; and the sums of each column and a column of ones, alone and times `y`."""
    rooted = sparse.diags_array(np.sqrt(row_weights)) @ X
    factors = np.array([row_weights, row_weights * y])
    gram = safe_sparse_dot(rooted.T, rooted, dense_output=True)
    return gram, np.column_stack([factors @ X, factors.sum(axis=1)])
