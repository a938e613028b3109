"""The array of nodes, and how a row goes down it."""

from typing import Any, NamedTuple

import numpy as np

from dataworth.compute.simd.compiling import inline, kernel

NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("left", np.int32),
        ("right", np.int32),
        ("column", np.int32),
        ("levels", np.int32),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Trees(NamedTuple):
    """Tree t is `nodes[starts[t]:starts[t + 1]]`. Its root is first, and children follow parents.

    `left` and `right` index `nodes`, and are −1 at a leaf, whose row of `outputs` is added to the
    sums. `cells` are the rows as the trees read them. A missing cell goes left if `missing_left`.
    Any other goes left if it is at most `threshold`, or, where `levels` is not −1 and the cell is
    a category's code, if `sides[levels + code]` is true.
    """

    nodes: np.ndarray
    starts: np.ndarray
    outputs: np.ndarray
    sides: np.ndarray
    cells: np.ndarray


@inline
def goes_left(node: Any, sides: np.ndarray, cell: float) -> bool:
    if node.levels >= 0 and not np.isnan(cell):
        return sides[node.levels + np.intp(cell)]
    return (cell <= node.threshold) | (node.missing_left & np.isnan(cell))


@inline
def _leaf(trees: Trees, at: int, row: np.ndarray) -> int:
    while trees.nodes[at].left >= 0:
        node = trees.nodes[at]
        at = node.left if goes_left(node, trees.sides, row[node.column]) else node.right
    return at


@kernel
def find_leaves(trees: Trees, cells: np.ndarray) -> np.ndarray:
    """The leaf that each row reaches in each tree, shape (trees, rows)."""
    leaves = np.empty((len(trees.starts) - 1, len(cells)), np.int32)
    for tree in range(len(leaves)):
        for row in range(len(cells)):
            leaves[tree, row] = _leaf(trees, trees.starts[tree], cells[row])
    return leaves
