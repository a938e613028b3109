"""The leaves that each person reaches with each donor, without walking a tree for the pair.

A row *fails* an input at a leaf if a split on the way there turns it away. A pair reaches the leaf
if no input is failed by both: it must replace those that the person fails, and keep those that the
donor fails.
"""

import numpy as np

from dataworth.compute.simd.bits import SETS_AT_ONCE, disjoint, lowest_bit
from dataworth.compute.simd.compiling import helper, inline, kernel
from dataworth.compute.simd.lanes import empty_lanes
from dataworth.models.trees.nodes import Trees, goes_left
from dataworth.qii.fast.kernels.leaves import scratch, vote_leaves
from dataworth.qii.fast.kernels.tables import LANE_BITS, Boundary

# Sets of failed inputs are compared for this many bytes of donors at a time, to stay in cache.
BLOCK_BYTES = 1 << 19


@kernel
def vote_grid(
    trees: Trees,
    bits: np.ndarray,
    leaves: np.ndarray,
    outputs: np.ndarray,
    cut: Boundary,
    weights: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """As `vote_pairs` for each person with each donor. `outputs` are those of the `leaves`."""
    values = np.zeros((len(people), len(donors), len(weights) - 1))
    distances = np.empty((len(people), len(donors)))
    table = empty_lanes(1 << (len(weights) - 1 - LANE_BITS))
    _, room, _, packed = scratch(trees)
    found = room[0]
    mine, at_once = failed_inputs(trees, bits, leaves, people), donors_at_once(len(leaves))
    for first in range(0, len(donors), at_once):
        theirs = failed_inputs(trees, bits, leaves, donors[first : first + at_once])
        for person in range(len(people)):
            for donor in range(len(theirs)):
                count, own = (
                    scan(mine[person], theirs[donor], found),
                    values[person, first + donor],
                )
                distances[person, first + donor] = vote_leaves(
                    found, count, outputs, cut, weights, packed, table, own
                )
    return values, distances


@inline
def donors_at_once(n_leaves: int) -> int:
    return BLOCK_BYTES // (4 * n_leaves) + 8


@helper
def scan(mine: np.ndarray, theirs: np.ndarray, found: np.ndarray) -> int:
    """As `walk` for one pair, with each leaf named by its place among the leaves."""
    count = 0
    for start in range(0, len(mine), SETS_AT_ONCE):
        reached = disjoint(mine, theirs, start)
        while reached:
            leaf, at = np.uintp(start + lowest_bit(reached)), np.uintp(count)
            found[0, at], found[1, at], found[2, at] = leaf, theirs[leaf], mine[leaf]
            count, reached = count + 1, reached & (reached - 1)
    return count


@kernel
def failed_inputs(
    trees: Trees, bits: np.ndarray, leaves: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The inputs that each row fails at each leaf. All fail the padding, and pruned leaves."""
    nodes, starts, _, sides, cells = trees
    failed = np.empty((len(rows), -(-len(leaves) // SETS_AT_ONCE) * SETS_AT_ONCE), np.int32)
    by_node = np.empty(len(nodes), np.int32)
    failed[:], by_node[:] = -1, -1
    for root in starts[:-1]:
        by_node[root] = 0
    splits = np.flatnonzero(nodes["left"] >= 0)
    for index in range(len(rows)):
        row = cells[rows[index]]
        for at in splits:
            node = nodes[np.uintp(at)]
            column, so_far = np.uintp(node.column), by_node[np.uintp(at)]
            turned = bits[column] * goes_left(node, sides, row[column])
            by_node[np.uintp(node.left)] = so_far | (bits[column] ^ turned)
            by_node[np.uintp(node.right)] = so_far | turned
        for leaf in range(len(leaves)):
            failed[index, leaf] = by_node[np.uintp(leaves[leaf])]
    return failed
