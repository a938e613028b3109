"""Many rows down many trees at once.

A row that walks alone mispredicts a branch at most nodes. Here a block of rows is split at each
node without a branch, which is several times as fast.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dataworth.compute.simd.compiling import inline, kernel
from dataworth.models.trees.nodes import Trees, goes_left

ROWS_A_BLOCK = 2048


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
def _leaves_of_block(trees: Trees, columns: np.ndarray, leaves: np.ndarray) -> None:
    n_rows = columns.shape[1]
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
                middle = start + _split(
                    node, trees.sides, columns[node.column], rows[start:stop], spare
                )
                if start < middle < stop:
                    stack[height, 0], stack[height, 1], stack[height, 2] = node.right, middle, stop
                    height += 1
                at = node.left if middle > start else node.right
                stop = middle if middle > start else stop
            for row in rows[start:stop]:
                leaves[tree, row] = at


@kernel
def _gather(leaves: np.ndarray, lines: np.ndarray, serves: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(lines), leaves.shape[1]))
    for tree in range(len(leaves)):
        for line in range(len(lines)):
            if serves[tree, line]:
                for row in range(leaves.shape[1]):
                    sums[line, row] += lines[line, leaves[tree, row]]
    return sums


@kernel
def _scatter(leaves: np.ndarray, of_rows: np.ndarray, sums: np.ndarray) -> None:
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            for column in range(sums.shape[1]):
                sums[leaves[tree, row], column] += of_rows[row, column]


def leaves_by_block(trees: Trees, cells: np.ndarray) -> Iterator[np.ndarray]:
    """The leaf that each row of a block reaches in each tree, shape (trees, rows)."""
    for start in range(0, len(cells), ROWS_A_BLOCK):
        columns = np.ascontiguousarray(cells[start : start + ROWS_A_BLOCK].T)
        leaves = np.empty((len(trees.starts) - 1, columns.shape[1]), np.uint32)
        _leaves_of_block(trees, columns, leaves)
        yield leaves


def sum_by_row(trees: Trees, blocks: Iterable[np.ndarray], of_nodes: np.ndarray) -> np.ndarray:
    """Each row's sums over its leaves of `of_nodes`, which has a line a node."""
    lines = np.ascontiguousarray(of_nodes.T)
    # A tree of a boosted model of many classes serves only one of them.
    serves = np.logical_or.reduceat(of_nodes != 0, trees.starts[:-1])
    return np.hstack([_gather(leaves, lines, serves) for leaves in blocks]).T


def sum_by_leaf(trees: Trees, blocks: Iterable[np.ndarray], of_rows: np.ndarray) -> np.ndarray:
    """Each node's sums of `of_rows`, which has a line a row, over the rows that end in it."""
    sums = np.zeros((len(trees.nodes), of_rows.shape[1]))
    for number, leaves in enumerate(blocks):
        _scatter(leaves, np.ascontiguousarray(of_rows[number * ROWS_A_BLOCK :]), sums)
    return sums
