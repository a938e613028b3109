"""A Cholesky factor of a recent Hessian, one for each class, shared by all lanes.

It only steers the search, so a stale or missing one costs steps and never accuracy.
"""

import numpy as np

from dataworth.games.kernels.logistic.objective import Subsets
from dataworth.games.lanes import LANES, helper, inline, lane, load, spread, store, where


@inline
def padded(n_columns: int) -> int:
    return (n_columns + LANES - 1) // LANES * LANES


@inline
def cost_to_factor(n_rows: int, n_cells: int, n_columns: int) -> float:
    """In vector operations, for one class."""
    return n_cells * (n_cells / n_rows + 4) / 2 + n_columns**2 * (n_columns / 40 + 2)


@helper
def factor(
    subsets: Subsets, n_rows: int, n_columns: int, width: int, watched: int, factors: np.ndarray
) -> None:
    """Upper factors of the lane `watched`, with reciprocals on the diagonal."""
    starts, columns, values, _, _, penalty, _, curvatures, _ = subsets
    stride = padded(n_columns)
    for label in range(width):
        upper = factors[label * stride * n_columns : (label + 1) * stride * n_columns]
        for at in range(len(upper) // LANES):
            store(upper, at, 0.0)
        for row in range(n_rows):
            stop = starts[row + 1]
            for cell in range(starts[row], stop):
                scaled, line = (
                    curvatures[row * width + label] * values[cell],
                    columns[cell] * np.uint64(stride),
                )
                for other in range(cell, stop):
                    upper[line + columns[other]] += scaled * values[other]
        for line in range(n_columns):
            for column in range(line):
                upper[column * stride + line] += upper[line * stride + column]
            # The intercept has no penalty; a little keeps its step finite where rows saturate.
            upper[line * stride + line] += (
                penalty[watched] if line else 1e-3 * min(penalty[watched], 1)
            )
        _cholesky(upper, n_columns, stride)


@inline
def _cholesky(upper: np.ndarray, n_columns: int, stride: int) -> None:
    vectors = stride // LANES
    for line in range(n_columns):
        diagonal, scale = upper[line * stride + line], 0.0
        for piece in range(line // LANES, vectors):
            total = load(upper, line * vectors + piece)
            for above in range(line):
                total -= upper[np.uint64(above * stride + line)] * load(
                    upper, above * vectors + piece
                )
            if piece == line // LANES:
                scale = 1 / np.sqrt(max(lane(total, line % LANES), 1e-13 * diagonal))
            store(upper, line * vectors + piece, total * scale)
        upper[line * stride + line] = scale


@helper
def precondition(
    subsets: Subsets,
    factors: np.ndarray,
    n_factored: int,
    width: int,
    n_weights: int,
    vector: np.ndarray,
) -> None:
    """Solve in place. Columns that came after the factor have only their penalty as curvature."""
    stride = padded(n_factored)
    for label in range(width):
        base = label * stride * n_factored
        for line in range(n_factored):
            first = base + line * stride
            solved = load(vector, line * width + label) * factors[np.uint64(first + line)]
            store(vector, line * width + label, solved)
            for column in range(line + 1, n_factored):
                at = column * width + label
                store(vector, at, load(vector, at) - factors[np.uint64(first + column)] * solved)
        for line in range(n_factored - 1, -1, -1):
            first, total = base + line * stride, load(vector, line * width + label)
            for column in range(n_factored - 1, line, -1):
                total -= factors[np.uint64(first + column)] * load(vector, column * width + label)
            store(vector, line * width + label, total * factors[np.uint64(first + line)])
    freedom = 1 / load(subsets.penalty, 0)
    for at in range(max(n_factored, 1) * width, n_weights):
        store(vector, at, load(vector, at) * freedom)
    if width > 1:
        _centre(subsets.class_weights, width, n_weights, vector)


@inline
def _centre(class_weights: np.ndarray, width: int, n_weights: int, vector: np.ndarray) -> None:
    """At the optimum, each column's weights add up to zero over the classes present."""
    n_present = spread(0.0)
    for label in range(width):
        n_present += load(class_weights, label) > 0
    share = 1 / n_present
    for first in range(0, n_weights, width):
        total = spread(0.0)
        for label in range(width):
            total += load(vector, first + label)
        for label in range(width):
            centred = load(vector, first + label) - total * share
            store(vector, first + label, where(load(class_weights, label), centred, 0.0))
