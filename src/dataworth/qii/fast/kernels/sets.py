"""A vote of trees with each of many sets of inputs replaced, in one walk for all of them.

The sets go down a tree together, and part only where the person and the donor do. A set drops out
once the trees that are left cannot change its side.
"""

import numpy as np

from dataworth.compute.simd.bits import lowest_bit
from dataworth.compute.simd.compiling import helper, kernel
from dataworth.models.trees.nodes import Trees, goes_left
from dataworth.qii.fast.kernels.walk import MAX_BITS, Word


@helper
def _add_tree(
    trees: Trees,
    root: int,
    outputs: np.ndarray,
    in_play: np.ndarray,
    replacing: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    undecided: np.ndarray,
    margins: np.ndarray,
    stack: np.ndarray,
) -> None:
    nodes, _, _, sides, cells = trees
    for pair in range(len(people)):
        person, donor = cells[people[pair]], cells[donors[pair]]
        at, together, height = Word(root), undecided[pair], 0
        while together:
            node = nodes[np.uintp(at)]
            if node.left >= 0:
                column = np.uintp(node.column)
                own = -Word(goes_left(node, sides, person[column])) & ~replacing[column]
                donated = -Word(goes_left(node, sides, donor[column])) & replacing[column]
                left = together & (own | donated)
                if left == together:
                    at = node.left
                elif left == 0:
                    at = node.right
                else:
                    stack[height, 0], stack[height, 1] = node.right, together ^ left
                    at, together, height = node.left, left, height + 1
                continue
            while together:
                each = np.uintp(lowest_bit(together))
                margin = margins[pair, each] + outputs[np.uintp(at)]
                if not in_play[0] <= margin <= in_play[1]:
                    margin = np.inf if margin > in_play[1] else -np.inf
                    undecided[pair] ^= together & -together
                margins[pair, each], together = margin, together & (together - 1)
            if height:
                height -= 1
                at, together = stack[height, 0], stack[height, 1]


@kernel
def vote_sets(
    trees: Trees,
    outputs: np.ndarray,
    in_play: np.ndarray,
    replacing: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    undecided: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add the trees' `outputs` to `margins` (pairs, sets).

    Here the bits of an integer are sets: those `replacing` each column, and those `undecided` for
    each pair. After tree t, a margin outside the range `in_play[t]` is decided, and made infinite.
    """
    stack = np.empty((MAX_BITS, 2), np.int64)
    for tree in range(len(in_play)):
        root, limits = trees.starts[tree], in_play[tree]
        _add_tree(
            trees, root, outputs, limits, replacing, people, donors, undecided, margins, stack
        )
