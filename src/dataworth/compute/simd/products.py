"""A matrix times vectors of lanes, and its transpose times them.

Vectors lie entry by entry, each with its `width` outputs (classes) side by side.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dataworth.compute.simd.compiling import helper
from dataworth.compute.simd.lanes import LANES, load, spread, store
from dataworth.compute.simd.tiles import add_transposed_tiles, multiply_tiles

# Vectors that a group of five outputs may read past the end of an array.
SPARE = 4


class Matrix(NamedTuple):
    """In CSR form, or, if `dense`, in tiles of eight rows, which need no `columns`.

    A tile runs from `starts[tile]` to the next, column by column. It may stop short of the last
    column, so a triangle takes half the room. Unsigned indices spare Numba a check.
    """

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: bool


def is_dense(n_cells: float, n_places: float, width: int) -> bool:
    """Whether tiles are faster. Outputs share the lookup of a cell, which favours CSR."""
    return bool(n_cells > n_places * (0.25 if width == 1 else 0.35))


def as_operand(table: Any, width: int) -> Matrix:
    """A float64 array or CSR matrix, in the form that multiplies faster."""
    n_rows, n_columns = table.shape
    n_cells = table.nnz if sparse.issparse(table) else int(np.count_nonzero(table))
    if not is_dense(n_cells, n_rows * n_columns, width):
        rows = sparse.csr_array(table)
        return Matrix(
            rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data, False
        )
    whole = np.zeros((n_rows + -n_rows % LANES, n_columns))
    whole[:n_rows] = table.toarray() if sparse.issparse(table) else table
    values = whole.reshape(-1, LANES, n_columns).mT.flatten()
    starts = np.arange(0, len(values) + 1, LANES * n_columns, dtype=np.uint64)
    return Matrix(starts, np.empty(0, np.uint32), values, True)


@helper
def multiply(
    matrix: Matrix,
    start: int,
    stop: int,
    low: int,
    high: int,
    width: int,
    vector: np.ndarray,
    products: np.ndarray,
) -> None:
    """Fill `products` for the rows from `start`, a multiple of eight, to `stop`.

    Those rows' cells, or the vector, must be zero outside the columns from `low` to `high`.
    """
    starts, columns, values, dense = matrix
    if dense:
        multiply_tiles(starts, values, start, stop, low, high, width, vector, products)
    elif width == 1:
        for row in range(start, stop):
            total = spread(0.0)
            for cell in range(starts[row], starts[row + 1]):
                total += values[cell] * load(vector, columns[cell])
            store(products, row - start, total)
    else:
        # Five outputs at a time stay in registers, and their entries in the nearest cache.
        for first in range(0, width, 5):
            for row in range(start, stop):
                a = b = c = d = e = spread(0.0)
                for cell in range(starts[row], starts[row + 1]):
                    value, at = values[cell], columns[cell] * width + first
                    a += value * load(vector, at)
                    b += value * load(vector, at + 1)
                    c += value * load(vector, at + 2)
                    d += value * load(vector, at + 3)
                    e += value * load(vector, at + 4)
                for offset, total in enumerate((a, b, c, d, e)):
                    if first + offset < width:
                        store(products, (row - start) * width + first + offset, total)


@helper
def add_transposed(
    matrix: Matrix,
    start: int,
    stop: int,
    high: int,
    width: int,
    factors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row times its `factors` to `sums`. Columns from `high` on may be left out.

    `factors` needs room up to a multiple of eight rows.
    """
    starts, columns, values, dense = matrix
    if dense:
        add_transposed_tiles(starts, values, start, stop, high, width, factors, sums)
    elif width == 1:
        for row in range(start, stop):
            a = load(factors, row - start)
            for cell in range(starts[row], starts[row + 1]):
                store(sums, columns[cell], load(sums, columns[cell]) + values[cell] * a)
    else:
        for first in range(0, width, 5):
            for row in range(start, stop):
                at = (row - start) * width + first
                a, b, c = load(factors, at), load(factors, at + 1), load(factors, at + 2)
                d, e = load(factors, at + 3), load(factors, at + 4)
                for cell in range(starts[row], starts[row + 1]):
                    value, at = values[cell], columns[cell] * width + first
                    for offset, factor in enumerate((a, b, c, d, e)):
                        if first + offset < width:
                            store(sums, at + offset, load(sums, at + offset) + value * factor)
