"""Kernels that find every leaf an intervention can reach.

Sets of inputs, and sets of donors, are the bits of an integer. A leaf is reached by exactly those
coalitions that keep some inputs and replace some others.
"""

from typing import Any, NamedTuple

import numpy as np

from dataworth.compute.jit import compiled

# Starting from a plain 0, Numba would compile each callee a second time for that literal.
Word: Any = np.int64
MAX_BITS = 62
NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("left", np.int32),
        ("right", np.int32),
        ("column", np.int32),
        ("input", np.int16),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Forest(NamedTuple):
    """Tree t is `nodes[starts[t]:starts[t + 1]]`, whose children are numbered from its start."""

    nodes: np.ndarray
    starts: np.ndarray
    outputs: np.ndarray
    rows: np.ndarray


@compiled
def _count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@compiled
def _lowest_bit(bits: int) -> int:
    return _count_bits((bits & -bits) - 1)


@compiled
def _put(states: np.ndarray, at: int, node: int, kept: int, replaced: int, donors: int) -> None:
    states[at, 0], states[at, 1], states[at, 2], states[at, 3] = node, kept, replaced, donors


@compiled
def _scratch(starts: np.ndarray, n_donors: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    largest = 0
    for tree in range(len(starts) - 1):
        largest = max(largest, starts[tree + 1] - starts[tree])
    stack, leaves = (
        np.empty((2 * largest, 4), np.int64),
        np.empty((n_donors * largest, 4), np.int64),
    )
    return np.zeros((largest, 3), np.int64), stack, leaves


@compiled
def _reach(
    nodes: np.ndarray,
    rows: np.ndarray,
    person: int,
    donors: np.ndarray,
    visit: int,
    sides: np.ndarray,
    stack: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Fill `leaves` with (node, kept inputs, replaced inputs, donors), and return their number.

    Donors travel together for as long as they agree. For each node, `sides` remembers the `visit`
    that last saw it, the donors compared there and those that went left, for the next person.
    """
    n_leaves = height = 0
    at = kept = replaced = Word(0)
    live = (1 << len(donors)) - 1
    while True:
        node = nodes[at]
        if node.left < 0:
            _put(leaves, n_leaves, at, kept, replaced, live)
            n_leaves += 1
            if not height:
                return n_leaves
            height -= 1
            at, kept = stack[height, 0], stack[height, 1]
            replaced, live = stack[height, 2], stack[height, 3]
            continue
        value, bit = rows[person, node.column], 1 << np.int64(node.input)
        left = (value <= node.threshold) | (node.missing_left & np.isnan(value))
        own = node.left if left else node.right
        if kept & bit:
            at = own
            continue
        if sides[at, 0] != visit:
            sides[at, 0], sides[at, 1], sides[at, 2] = visit, 0, 0
        unseen = live & ~sides[at, 1]
        sides[at, 1] |= live
        while unseen:
            value = rows[donors[_lowest_bit(unseen)], node.column]
            goes_left = (value <= node.threshold) | (node.missing_left & np.isnan(value))
            sides[at, 2] |= (unseen & -unseen) * goes_left
            unseen &= unseen - 1
        parting = live & (~sides[at, 2] if left else sides[at, 2])
        if parting:
            if not replaced & bit:
                _put(stack, height, own, kept | bit, replaced, parting)
                height += 1
            if live != parting:
                _put(stack, height, own, kept, replaced, live ^ parting)
                height += 1
            at, replaced, live = node.left + node.right - own, replaced | bit, parting
        else:
            at = own


@compiled
def credit_leaves(
    forest: Forest,
    people: np.ndarray,
    columns: np.ndarray,
    donors: np.ndarray,
    shared: bool,
    weights: np.ndarray,
) -> np.ndarray:
    """Values (people, inputs) of the sum of the trees' outputs in each person's column.

    They are summed over all the donors if `shared`; otherwise person i has donor i.
    """
    nodes, starts, outputs, rows = forest
    values = np.zeros((len(people), len(weights) - 1))
    sides, stack, leaves = _scratch(starts, MAX_BITS if shared else 1)
    visit = Word(0)
    for tree in range(len(starts) - 1):
        own_nodes = nodes[starts[tree] : starts[tree + 1]]
        for first in range(0, len(donors) if shared else 1, MAX_BITS):
            visit += 1
            for at in range(len(people)):
                block = donors[first : first + MAX_BITS] if shared else donors[at : at + 1]
                visit += not shared
                for leaf in range(
                    _reach(own_nodes, rows, people[at], block, visit, sides, stack, leaves)
                ):
                    output = outputs[starts[tree] + leaves[leaf, 0], columns[at]]
                    if output == 0:
                        continue
                    kept, replaced = leaves[leaf, 1], leaves[leaf, 2]
                    output *= _count_bits(leaves[leaf, 3])
                    n_players, size = _count_bits(kept | replaced), _count_bits(replaced)
                    gain = output * weights[n_players, size - 1]
                    loss = output * weights[n_players, size]
                    while replaced:
                        values[at, _lowest_bit(replaced)] += gain
                        replaced &= replaced - 1
                    while kept:
                        values[at, _lowest_bit(kept)] -= loss
                        kept &= kept - 1
    return values


@compiled
def sum_leaves(
    forest: Forest, people: np.ndarray, donors: np.ndarray, bits: np.ndarray, n_coalitions: int
) -> np.ndarray:
    """The trees' summed outputs (pairs, coalitions, outputs). `bits` numbers each pair's inputs."""
    nodes, starts, outputs, rows = forest
    sums = np.zeros((len(people), n_coalitions, outputs.shape[1]))
    sides, stack, leaves = _scratch(starts, 1)
    visit = Word(0)
    for pair in range(len(people)):
        donor = donors[pair : pair + 1]
        for tree in range(len(starts) - 1):
            own_nodes = nodes[starts[tree] : starts[tree + 1]]
            visit += 1
            for leaf in range(
                _reach(own_nodes, rows, people[pair], donor, visit, sides, stack, leaves)
            ):
                free, replaced = n_coalitions - 1, 0
                fixed = leaves[leaf, 1] | leaves[leaf, 2]
                while fixed:
                    player = _lowest_bit(fixed)
                    free ^= bits[pair, player]
                    replaced |= bits[pair, player] * (leaves[leaf, 2] >> player & 1)
                    fixed &= fixed - 1
                for column in range(outputs.shape[1]):
                    output = outputs[starts[tree] + leaves[leaf, 0], column]
                    subset = free
                    while output:
                        sums[pair, replaced | subset, column] += output
                        if not subset:
                            break
                        subset = (subset - 1) & free
    return sums
