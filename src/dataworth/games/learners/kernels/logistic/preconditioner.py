"""The inverse of a recent Hessian, one for each class, shared by all lanes.

It is kept as MᵀM, with M the inverse of a Cholesky factor, so that making and applying it are
both products of tiles. It only steers the search: a stale or missing one costs steps, never
accuracy.
"""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.compiling import ONE, ZERO, helper, inline
from dataworth.compute.simd.lanes import LANES, lane, largest, load, padded, spread, store, where
from dataworth.compute.simd.products import Matrix, add_transposed, multiply
from dataworth.games.learners.kernels.logistic.objective import ROWS_A_PASS, holds_any
from dataworth.games.learners.kernels.logistic.subsets import Subsets


class Preconditioner(NamedTuple):
    """`roots` stacks each class's M, padded to whole tiles. The rest is work space."""

    roots: Matrix
    given: np.ndarray
    halfway: np.ndarray
    solved: np.ndarray


@inline
def room_to_factor(n_columns: int, width: int) -> int:
    return width * padded(n_columns) * (padded(n_columns) + LANES) // 2


@inline
def cost_to_factor(n_cells: int, n_columns: int, dense: bool) -> float:
    """In vector operations, for one class."""
    return n_columns * (n_cells / (16 if dense else 4) + n_columns * (n_columns / 24 + 4))


@helper
def factor(
    subsets: Subsets, n_rows: int, n_columns: int, width: int, inverse: Preconditioner
) -> None:
    """Extend M by a tile at a time, from the next eight columns of the Hessian."""
    roots, given, halfway, solved = inverse
    size, penalty = padded(n_columns), largest(load(subsets.penalty, 0))
    for label in range(width):
        for low in range(0, size, LANES):
            _hessian_columns(subsets, n_rows, low, size, width, label, solved, given)
            for at in range(low, low + LANES):
                # The intercept has no penalty; a little keeps its step finite where rows saturate.
                given[at * LANES + at - low] += penalty if at else 1e-3 * min(penalty, 1)
            _solve(inverse, label * size, low)
            tile = (label * size + low) // LANES
            roots.starts[tile + 1] = roots.starts[tile] + np.uint64((low + LANES) * LANES)
            # What the earlier columns leave unexplained of these eight, on top of the tile.
            corner, rows = given[low * LANES :], roots.values[roots.starts[tile] :]
            for line in range(LANES):
                left = load(corner, line)
                floor = 1e-13 * lane(left, line)
                for at in range(low):
                    left -= halfway[at * LANES + line] * load(halfway, at)
                store(corner, line, left)
                store(rows, low + line, 0.0)
                rows[(low + line) * LANES + line], solved[low * LANES + line] = 1.0, floor
            for at in range(low):
                store(rows, at, 0 - load(solved, at))
            _eliminate(corner, solved[low * LANES :], rows, low + LANES, halfway)


@inline
def _hessian_columns(
    subsets: Subsets,
    n_rows: int,
    low: int,
    size: int,
    width: int,
    label: int,
    units: np.ndarray,
    columns: np.ndarray,
) -> None:
    """The loss's part of eight columns, one a lane, down to their diagonal."""
    matrix, scratch, high = subsets.matrix, subsets.scratch, low + LANES
    for at in range(size):
        store(units, at, 0.0)
        store(columns, at, 0.0)
    for at in range(low, high):
        units[at * LANES + at - low] = 1.0
    for start in range(0, n_rows, ROWS_A_PASS):
        stop = min(n_rows, start + ROWS_A_PASS)
        if not holds_any(subsets, start, stop):
            continue
        multiply(matrix, start, stop, low, high, ONE, units, scratch)
        for row in range(start, stop):
            curvature = subsets.curvatures[row * width + label]
            store(scratch, row - start, load(scratch, row - start) * curvature)
        add_transposed(matrix, start, stop, high, ONE, scratch, columns)


@inline
def _eliminate(
    corner: np.ndarray, floors: np.ndarray, rows: np.ndarray, length: int, steps: np.ndarray
) -> None:
    """Cholesky's steps on the 8 × 8 corner, applied to the tile's rows too."""
    for line in range(LANES):
        scale = 1 / np.sqrt(max(corner[line * LANES + line], floors[line]))
        for other in range(LANES):
            below = corner[line * LANES + other] * scale * scale
            steps[other] = below if other > line else (1 - scale) * (other == line)
        step = load(steps, 0)
        for other in range(line + 1, LANES):
            store(corner, other, load(corner, other) - corner[line * LANES + other] * step)
        for at in range(length):
            store(rows, at, load(rows, at) - rows[at * LANES + line] * step)


@inline
def _solve(inverse: Preconditioner, first: int, n_columns: int) -> None:
    """`solved` becomes MᵀM `given`, for the M that starts at the row `first`."""
    roots, given, halfway, solved = inverse
    for at in range(n_columns):
        store(solved, at, 0.0)
    for row in range(0, n_columns, ROWS_A_PASS):
        start, stop = first + row, first + min(n_columns, row + ROWS_A_PASS)
        products = halfway[row * LANES :]
        multiply(roots, start, stop, ZERO, n_columns, ONE, given, products)
        add_transposed(roots, start, stop, n_columns, ONE, products, solved)


@helper
def precondition(
    subsets: Subsets,
    inverse: Preconditioner,
    n_factored: int,
    width: int,
    n_weights: int,
    vector: np.ndarray,
    result: np.ndarray,
) -> None:
    """Columns that came after the factor have only their penalty as curvature."""
    for label in range(width):
        store(result, label, load(vector, label))
        for at in range(n_factored):
            store(inverse.given, at, load(vector, at * width + label))
        _solve(inverse, label * padded(n_factored), n_factored)
        for at in range(n_factored):
            store(result, at * width + label, load(inverse.solved, at))
    freedom = 1 / load(subsets.penalty, 0)
    for at in range(max(n_factored, 1) * width, n_weights):
        store(result, at, load(vector, at) * freedom)
    centre(subsets.class_weights, width, n_weights, result)


@helper
def centre(class_weights: np.ndarray, width: int, n_weights: int, vector: np.ndarray) -> None:
    """At the optimum, each column's weights add up to zero over the classes present."""
    if width == 1:
        return
    n_present = spread(0.0)
    for label in range(width):
        n_present += load(class_weights, label) > 0
    share = 1 / n_present
    for first in range(0, n_weights, width):
        total = spread(0.0)
        for label in range(width):
            total += where(load(class_weights, label), load(vector, first + label), 0.0)
        for label in range(width):
            centred = load(vector, first + label) - total * share
            store(vector, first + label, where(load(class_weights, label), centred, 0.0))
