"""Ridge regression by conjugate gradients, for eight large, sparse subsets at once.

The unknowns are one number a row, and the weights are the rows' sum with those as factors.
"""

from typing import Any

import numpy as np

from dataworth.compute.simd.compiling import ONE, ZERO, helper, kernel
from dataworth.compute.simd.lanes import LANES, Lanes, empty_lanes, load, padded, store, where
from dataworth.compute.simd.products import Matrix, add_transposed, as_operand, multiply
from dataworth.compute.simd.vectors import add_scaled, all_hold, dot

# Of the residual, relative to the targets. It bounds the error of the training rows' predictions.
TOLERANCE = 1e-9


def seconds_a_step(n_cells: float, n_rows: int, n_columns: int) -> float:
    return 1e-9 * (2 * n_cells + 10 * n_rows + n_columns)


def solve_together(
    X: Any, y: np.ndarray, row_weights: np.ndarray, alpha: float, centre: bool, patience: int
) -> np.ndarray:
    """Weights with the intercept last, for each column of `row_weights`, of which there are 8.

    A subset that has not converged after `patience` steps gets NaN.
    """
    roots = np.sqrt(row_weights)
    shares = row_weights / row_weights.sum(axis=0)
    mean_direction = np.sqrt(shares) * centre
    targets = roots * (y[:, None] - centre * (y @ shares))
    vectors = (part.ravel() for part in (roots, mean_direction, targets))
    weights = _search(as_operand(X, 1), X.shape[1], *vectors, alpha, patience).reshape(-1, LANES)
    intercepts = centre * np.sum(shares * (y[:, None] - X @ weights), axis=0)
    return np.vstack([weights, intercepts + 0 * weights[0]]).T


@helper
def _apply(
    matrix: Matrix,
    roots: np.ndarray,
    mean_direction: np.ndarray,
    alpha: float,
    factors: np.ndarray,
    weights: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill `weights` for these factors, and `result` with the targets that would call for them."""
    n_rows = len(roots) // LANES
    weights[:] = 0
    for row in range(n_rows):
        store(result, row, load(roots, row) * load(factors, row))
    add_transposed(matrix, ZERO, n_rows, len(weights) // LANES, ONE, result, weights)
    multiply(matrix, ZERO, n_rows, ZERO, len(weights) // LANES, ONE, weights, result)
    for row in range(n_rows):
        store(result, row, load(roots, row) * load(result, row) + alpha * load(factors, row))
    add_scaled(result, result, 0 - dot(mean_direction, result, 0, n_rows), mean_direction, n_rows)


@kernel
def _search(
    matrix: Matrix,
    n_columns: int,
    roots: np.ndarray,
    mean_direction: np.ndarray,
    targets: np.ndarray,
    alpha: float,
    patience: int,
) -> np.ndarray:
    n_rows = len(roots) // LANES
    work = empty_lanes(4 * padded(n_rows)).reshape(4, -1)
    factors, residual, direction, image = work[0], work[1], work[2], work[3]
    weights = empty_lanes(n_columns)
    for row in range(n_rows):
        store(factors, row, 0.0)
        store(residual, row, load(targets, row))
        store(direction, row, load(targets, row))
    left: Lanes = dot(residual, residual, 0, n_rows)
    enough = TOLERANCE**2 * left
    for _ in range(patience):
        if all_hold(left <= enough):
            break
        _apply(matrix, roots, mean_direction, alpha, direction, weights, image)
        length = where(left > enough, left / dot(direction, image, 0, n_rows), 0.0)
        add_scaled(factors, factors, length, direction, n_rows)
        add_scaled(residual, residual, 0 - length, image, n_rows)
        before, left = left, dot(residual, residual, 0, n_rows)
        add_scaled(direction, residual, where(left > enough, left / before, 0.0), direction, n_rows)
    # With badly scaled columns, the residual that the steps keep drifts from the true one.
    _apply(matrix, roots, mean_direction, alpha, factors, weights, image)
    for row in range(n_rows):
        store(residual, row, load(targets, row) - load(image, row))
    converged = dot(residual, residual, 0, n_rows) <= 4 * enough
    for column in range(n_columns):
        store(weights, column, where(converged, load(weights, column), np.nan))
    return weights
