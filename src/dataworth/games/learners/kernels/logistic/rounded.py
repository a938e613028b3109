"""The products of dense rows in float32, at twice the speed, for searches that cannot tell.

Neighbouring columns are paired. With several classes, the last needs no products: logits matter
only relative to each other, and a row's slopes add up to zero.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from dataworth.compute.simd.compiling import ZERO, inline
from dataworth.compute.simd.lanes import LANES, absolute, empty_lanes, load, spread, store, where
from dataworth.compute.simd.pairs import first_of, pair, second_of
from dataworth.compute.simd.products import Matrix
from dataworth.compute.simd.tiles import add_transposed_tiles, multiply_tiles
from dataworth.games.problem import SparseRows

# With fewer weights, rounding the rows costs more than it saves.
LEAST_WEIGHTS = 48
# A smaller slope would give subnormal products, which are slow.
NEGLIGIBLE = 1e-20


class Rounded(NamedTuple):
    """An ordering's tiles as pairs, and work space. With no `cells`, it is not used."""

    least_gain: float
    starts: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    sums: np.ndarray
    outputs: np.ndarray


def least_gain(rows: SparseRows, n_weights: int, penalty: float) -> float:
    """The least share of the loss that a rounded search can still find.

    Rounding grows with the rows' length, and at worst only the penalty damps it.
    """
    if n_weights < LEAST_WEIGHTS:
        return np.inf
    squared_length = float(rows.values @ rows.values) / (len(rows.starts) - 1)
    return 1e-14 * max(squared_length / penalty, 1000)


@njit(inline="always")
def make_rounded(
    least_gain: float, depth: int, n_columns: int, width: int, rows_a_pass: int
) -> Rounded:
    n_pairs = (n_columns + 1) // 2
    return Rounded(
        least_gain,
        np.zeros(depth // LANES + 2, np.uint64),
        empty_lanes((depth + LANES - 1) // LANES * n_pairs).view(np.int64),
        empty_lanes(n_pairs * width),
        empty_lanes(n_pairs * width),
        empty_lanes(rows_a_pass * width),
    )


@inline
def round_rows(matrix: Matrix, n_rows: int, rounded: Rounded) -> None:
    for tile in range((n_rows + LANES - 1) // LANES):
        first, stop = np.int64(matrix.starts[tile]), np.int64(matrix.starts[tile + 1])
        to = np.int64(rounded.starts[tile]) // LANES
        for at in range(first // LANES, stop // LANES, 2):
            second = load(matrix.values, at + 1) if at + 1 < stop // LANES else spread(0.0)
            store(rounded.cells, to, pair(load(matrix.values, at), second))
            to += 1
        rounded.starts[tile + 1] = to * LANES


@inline
def round_weights(weights: np.ndarray, n_columns: int, width: int, rounded: Rounded) -> None:
    n_free = max(1, width - 1)
    for column in range(0, n_columns, 2):
        at, has_second = column * width, column + 1 < n_columns
        for label in range(n_free):
            first, second = load(weights, at + label), spread(0.0)
            if has_second:
                second = load(weights, at + width + label)
            if width > 1:
                first -= load(weights, at + n_free)
                if has_second:
                    second -= load(weights, at + width + n_free)
            store(rounded.weights, column // 2 * n_free + label, pair(first, second))


@inline
def rounded_logits(
    rounded: Rounded, start: int, stop: int, n_columns: int, width: int, logits: np.ndarray
) -> None:
    _, starts, cells, weights, _, outputs = rounded
    n_free, n_pairs = max(1, width - 1), (n_columns + 1) // 2
    multiply_tiles(starts, cells, start, stop, ZERO, n_pairs, n_free, weights, outputs)
    for row in range(stop - start):
        store(logits, row * width + width - 1, 0.0)
        for label in range(n_free):
            both = load(outputs, row * n_free + label)
            store(logits, row * width + label, first_of(both) + second_of(both))


@inline
def add_rounded_gradient(
    rounded: Rounded,
    start: int,
    stop: int,
    n_columns: int,
    width: int,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Only these rows are summed in float32, so rounding does not grow with the table."""
    _, starts, cells, _, sums, outputs = rounded
    n_free, n_pairs = max(1, width - 1), (n_columns + 1) // 2
    for row in range(stop - start):
        for label in range(n_free):
            slope = load(slopes, row * width + label)
            slope = where(absolute(slope) > NEGLIGIBLE, slope, 0.0)
            store(outputs, row * n_free + label, pair(slope, slope))
    for at in range(n_pairs * n_free):
        store(sums, at, 0.0)
    add_transposed_tiles(starts, cells, start, stop, n_pairs, n_free, outputs, sums)
    for column in range(n_columns):
        at, total = column * width, spread(0.0)
        for label in range(n_free):
            both = load(sums, column // 2 * n_free + label)
            part = second_of(both) if column % 2 else first_of(both)
            store(gradient, at + label, load(gradient, at + label) + part)
            total += part
        if width > 1:
            store(gradient, at + n_free, load(gradient, at + n_free) - total)
