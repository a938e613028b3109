"""Exact values of a sum of trees, by following a person and many donors down each tree at once.

A leaf is reached by exactly those coalitions that keep some inputs and replace some others.
"""

from typing import Any

import numpy as np

from dataworth.compute.simd.bits import count_bits, lowest_bit
from dataworth.compute.simd.compiling import helper, inline, kernel
from dataworth.models.trees.nodes import Trees, goes_left

# Starting from a plain 0, Numba would compile each callee a second time for that literal.
Word: Any = np.int64
MAX_BITS = 62


@inline
def put(states: np.ndarray, at: int, node: int, kept: int, replaced: int, donors: int) -> None:
    states[at, 0], states[at, 1], states[at, 2], states[at, 3] = node, kept, replaced, donors


@helper
def _reach(
    trees: Trees,
    bits: np.ndarray,
    root: int,
    person: int,
    donors: np.ndarray,
    visit: int,
    seen: np.ndarray,
    stack: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Fill `leaves` with (node, kept inputs, replaced inputs, donors), and return their number.

    Donors travel together for as long as they agree. For each node, `seen` remembers the `visit`
    that last saw it, the donors compared there and those that went left, for the next person.
    """
    nodes, _, _, sides, cells = trees
    n_leaves = height = 0
    at, kept, replaced, live = root, Word(0), Word(0), (1 << len(donors)) - 1
    while True:
        node = nodes[at]
        if node.left < 0:
            put(leaves, n_leaves, at, kept, replaced, live)
            n_leaves += 1
            if not height:
                return n_leaves
            height -= 1
            at, kept = stack[height, 0], stack[height, 1]
            replaced, live = stack[height, 2], stack[height, 3]
            continue
        left, bit = goes_left(node, sides, cells[person, node.column]), bits[node.column]
        own = node.left if left else node.right
        if kept & bit:
            at = own
            continue
        known = seen[at - root]
        if known[0] != visit:
            known[0], known[1], known[2] = visit, 0, 0
        unseen = live & ~known[1]
        known[1] |= live
        while unseen:
            cell = cells[donors[lowest_bit(unseen)], node.column]
            known[2] |= (unseen & -unseen) * goes_left(node, sides, cell)
            unseen &= unseen - 1
        parting = live & (~known[2] if left else known[2])
        if parting:
            if not replaced & bit:
                put(stack, height, own, kept | bit, replaced, parting)
                height += 1
            if live != parting:
                put(stack, height, own, kept, replaced, live ^ parting)
                height += 1
            at, replaced, live = node.left + node.right - own, replaced | bit, parting
        else:
            at = own


@kernel
def credit_leaves(
    trees: Trees,
    bits: np.ndarray,
    largest: int,
    people: np.ndarray,
    columns: np.ndarray,
    donors: np.ndarray,
    shared: bool,
    weights: np.ndarray,
) -> np.ndarray:
    """Values (people, inputs) of the sum of the trees' outputs in each person's column.

    They are summed over all the donors if `shared`; otherwise person i has donor i. `bits` has the
    bit of each column's input, and no tree has more than `largest` nodes.
    """
    values = np.zeros((len(people), len(weights) - 1))
    seen, stack = np.zeros((largest, 3), np.int64), np.empty((2 * largest, 4), np.int64)
    leaves = np.empty(((MAX_BITS if shared else 1) * largest, 4), np.int64)
    visit = Word(0)
    for root in trees.starts[:-1]:
        for first in range(0, len(donors) if shared else 1, MAX_BITS):
            visit += 1
            for at in range(len(people)):
                block = donors[first : first + MAX_BITS] if shared else donors[at : at + 1]
                visit += not shared
                for leaf in range(
                    _reach(trees, bits, root, people[at], block, visit, seen, stack, leaves)
                ):
                    output = trees.outputs[leaves[leaf, 0], columns[at]]
                    if output == 0:
                        continue
                    kept, replaced = leaves[leaf, 1], leaves[leaf, 2]
                    output *= count_bits(leaves[leaf, 3])
                    n_players, size = count_bits(kept | replaced), count_bits(replaced)
                    gain = output * weights[n_players, size - 1]
                    loss = output * weights[n_players, size]
                    while replaced:
                        values[at, lowest_bit(replaced)] += gain
                        replaced &= replaced - 1
                    while kept:
                        values[at, lowest_bit(kept)] -= loss
                        kept &= kept - 1
    return values
