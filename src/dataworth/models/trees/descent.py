"""Many rows down many trees at once.

A row that walks alone mispredicts a branch at most nodes. Here a block of rows is split at each
node without a branch, which is several times as fast.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dataworth.compute.simd.compiling import inline, kernel
from dataworth.models.trees.nodes import Trees, goes_left

ROWS_A_BLOCK = 2048
# Finding one row in a sparse column takes as long as copying this many of its cells.
CELLS_A_SEARCH = 32


class _Columns(NamedTuple):
    """A block by column. If it is sparse, `dense` has room for one column, and the rest is CSC."""

    dense: np.ndarray
    starts: np.ndarray = np.empty(0, np.int64)
    rows: np.ndarray = np.empty(0, np.uint32)
    values: np.ndarray = np.empty(0)

    @classmethod
    def of(cls, block: Any) -> "_Columns":
        if not sparse.issparse(block):
            return cls(np.ascontiguousarray(block.T))
        by_column = block.tocsc()
        starts, rows = by_column.indptr.astype(np.int64), by_column.indices.astype(np.uint32)
        return cls(np.empty((1, block.shape[0])), starts, rows, by_column.data.astype(float))


@inline
def _unpack(columns: _Columns, column: int, absent: float, rows: np.ndarray) -> None:
    """Write these rows' cells of a sparse column into `dense`."""
    cells, first, last = columns.dense[0], columns.starts[column], columns.starts[column + 1]
    for row in rows:
        cells[row] = absent
    if last - first <= CELLS_A_SEARCH * len(rows):
        for at in range(first, last):
            cells[columns.rows[at]] = columns.values[at]
        return
    for row in rows:
        at, width = first, last - first
        while width > 1:
            half = width >> 1
            at += half * (columns.rows[at + half] <= row)
            width -= half
        cells[columns.rows[at]] = columns.values[at]


@inline
def _split(
    node: Any, sides: np.ndarray, cells: np.ndarray, rows: np.ndarray, spare: np.ndarray
) -> np.int64:
    """Put the rows that go left first, and count them."""
    n_left = n_right = np.uint64(0)
    threshold, by_level, missing_left = node.threshold, node.levels >= 0, node.missing_left
    for row in rows:
        if by_level:
            left = np.uint64(goes_left(node, sides, cells[row]))
        elif missing_left:
            left = np.uint64(not cells[row] > threshold)
        else:
            left = np.uint64(cells[row] <= threshold)
        rows[n_left] = spare[n_right] = row
        n_left += left
        n_right += np.uint64(1) - left
    for at in range(n_right):
        rows[n_left + np.uint64(at)] = spare[at]
    return np.int64(n_left)


@kernel
def _leaves_of_block(trees: Trees, columns: _Columns, leaves: np.ndarray) -> None:
    n_rows, is_sparse = leaves.shape[1], len(columns.starts) > 0
    rows, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    # Each entry is a node, and where its rows start and stop. None is empty.
    stack = np.empty((n_rows + 1, 3), np.int64)
    for tree in range(len(leaves)):
        for row in range(n_rows):
            rows[row] = row
        stack[0, 0], stack[0, 1], stack[0, 2], height = trees.starts[tree], 0, n_rows, 1
        while height:
            height -= 1
            at, start, stop = stack[height, 0], stack[height, 1], stack[height, 2]
            while trees.nodes[at].left >= 0:
                node = trees.nodes[at]
                if is_sparse:
                    _unpack(columns, node.column, trees.cells[0, node.column], rows[start:stop])
                cells = columns.dense[0 if is_sparse else node.column]
                middle = start + _split(node, trees.sides, cells, rows[start:stop], spare)
                if start < middle < stop:
                    stack[height, 0], stack[height, 1], stack[height, 2] = node.right, middle, stop
                    height += 1
                at = node.left if middle > start else node.right
                stop = middle if middle > start else stop
            for row in rows[start:stop]:
                leaves[tree, row] = at


@kernel
def _gather(leaves: np.ndarray, of_nodes: np.ndarray, serves: np.ndarray) -> np.ndarray:
    sums = np.zeros((of_nodes.shape[1], leaves.shape[1]))
    for tree in range(len(leaves)):
        for output in range(len(sums)):
            if serves[tree, output]:
                for row in range(leaves.shape[1]):
                    sums[output, row] += of_nodes[leaves[tree, row], output]
    return sums


@kernel
def _scatter(leaves: np.ndarray, of_rows: np.ndarray, serves: np.ndarray, sums: np.ndarray) -> None:
    for tree in range(len(leaves)):
        for output in range(sums.shape[1]):
            if serves[tree, output]:
                for row in range(leaves.shape[1]):
                    sums[leaves[tree, row], output] += of_rows[row, output]


def leaves_by_block(trees: Trees, cells: Any) -> Iterator[np.ndarray]:
    """The leaf that each row of a block reaches in each tree, shape (trees, rows).

    `cells` are some of `trees.cells`, or a sparse table whose absent cells are `trees.cells[0]`.
    """
    for start in range(0, cells.shape[0], ROWS_A_BLOCK):
        block = cells[start : start + ROWS_A_BLOCK]
        leaves = np.empty((len(trees.starts) - 1, block.shape[0]), np.uint32)
        _leaves_of_block(trees, _Columns.of(block), leaves)
        yield leaves


def outputs_served(trees: Trees) -> np.ndarray:
    """A mask by tree and output. A tree of a boosted model of many classes serves one of them."""
    return np.logical_or.reduceat(trees.outputs != 0, trees.starts[:-1])


def sum_by_row(leaves: np.ndarray, of_nodes: np.ndarray, serves: np.ndarray) -> np.ndarray:
    """For one block, each row's sums over its leaves of `of_nodes`, which has a line a node."""
    return _gather(leaves, of_nodes, serves).T


def sum_by_leaf(
    blocks: Iterable[np.ndarray], of_rows: np.ndarray, serves: np.ndarray, n_nodes: int
) -> np.ndarray:
    """Each node's sums of `of_rows`, which has a line a row, over the rows that end in it."""
    sums, of_rows = np.zeros((n_nodes, of_rows.shape[1])), np.ascontiguousarray(of_rows)
    for number, leaves in enumerate(blocks):
        _scatter(leaves, of_rows[number * ROWS_A_BLOCK :], serves, sums)
    return sums
