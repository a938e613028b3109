"""The sum of the trees for every coalition of a pair, without visiting each tree for each.

A leaf adds its output wherever some inputs are kept and some others replaced. With x = 1 for a
replaced input, that is the output times a product of factors x and 1 − x. Multiplied out it has
a few terms. The terms of all leaves are gathered, and one pass of subset sums gives the table.
"""

import numpy as np

from dataworth.compute.simd.bits import count_bits
from dataworth.compute.simd.compiling import ZERO, helper, inline, kernel
from dataworth.compute.simd.lanes import LANES, empty_lanes, from_bits, load, spread, store
from dataworth.models.trees.nodes import Trees, goes_left
from dataworth.qii.fast.kernels.tables import LANE_BITS, Boundary, credit_votes
from dataworth.qii.fast.kernels.walk import Word

# For each three bits of kept inputs and three of replaced ones, the lanes that they reach.
_SETS = np.arange(LANES)
REACHED_LANES = np.packbits(
    (_SETS & _SETS[:, None, None] == 0) & (~_SETS & _SETS[:, None] == 0), 2, bitorder="little"
).ravel()
PIECE_BITS, PIECES = 7, 3
PIECE = (1 << PIECE_BITS) - 1
# Pairs go down a tree one after another while it is in cache, as many as there is room for.
WALKED_TOGETHER, WALKED_NODES = 64, 1 << 25


@helper
def walk(
    trees: Trees,
    bits: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    stack: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each pair, the leaves that it reaches: their (node, kept, replaced), and their count."""
    nodes, starts, _, sides, cells = trees
    for pair in range(len(people)):
        counts[pair] = 0
    for tree in range(len(starts) - 1):
        for pair in range(len(people)):
            mine, theirs, own = cells[people[pair]], cells[donors[pair]], found[pair]
            at, kept, replaced, height, count = starts[tree], Word(0), Word(0), 0, counts[pair]
            while True:
                node = nodes[np.uintp(at)]
                if node.left < 0:
                    own[0, count], own[1, count], own[2, count] = at, kept, replaced
                    count += 1
                    if not height:
                        break
                    height -= 1
                    at, kept, replaced = stack[height, 0], stack[height, 1], stack[height, 2]
                    continue
                column = np.uintp(node.column)
                bit, left = bits[column], goes_left(node, sides, mine[column])
                at, other = (node.left, node.right) if left else (node.right, node.left)
                if kept & bit or left == goes_left(node, sides, theirs[column]):
                    continue
                if not replaced & bit:
                    stack[height, 0], stack[height, 1], stack[height, 2] = at, kept | bit, replaced
                    height += 1
                at, replaced = other, replaced | bit
            counts[pair] = count


@helper
def _pack(players: int, packed: np.ndarray) -> None:
    """Tables, for each piece of a set's bits, that number its members among the `players`."""
    place = 1
    for piece in range(PIECES):
        packed[piece, 0] = 0
        for bit in range(PIECE_BITS):
            if not players:
                return
            step = place * (players & 1)
            for at in range(1 << bit):
                packed[piece, (1 << bit) + at] = packed[piece, at] + step
            place, players = place + step, players >> 1


@inline
def _packed(packed: np.ndarray, members: int) -> int:
    low, middle = np.uintp(members & PIECE), np.uintp(members >> PIECE_BITS & PIECE)
    return packed[0, low] | packed[1, middle] | packed[2, np.uintp(members >> 2 * PIECE_BITS)]


@helper
def fill(
    found: np.ndarray,
    start: int,
    stop: int,
    outputs: np.ndarray,
    players: int,
    packed: np.ndarray,
    table: np.ndarray,
) -> None:
    """For each coalition of `players`, the summed outputs of the leaves `found[:, start:stop]`."""
    n_vectors = 1 << max(count_bits(players) - LANE_BITS, 0)
    for at in range(n_vectors):
        store(table, at, spread(0.0))
    for leaf in range(start, stop):
        # Most leaves of a boosted model of many classes serve other outputs.
        output = outputs[np.uintp(found[0, leaf])]
        if output == 0:
            continue
        kept, replaced = _packed(packed, found[1, leaf]), _packed(packed, found[2, leaf])
        lanes = REACHED_LANES[np.uintp((kept & (LANES - 1)) * LANES + (replaced & (LANES - 1)))]
        term = from_bits(lanes) * output
        kept, replaced = kept >> LANE_BITS, replaced >> LANE_BITS
        subset = kept
        while True:
            sign = 1.0 - 2 * (count_bits(subset) & 1)
            store(table, replaced | subset, load(table, replaced | subset) + sign * term)
            if not subset:
                break
            subset = (subset - 1) & kept
    step = 1
    while step < n_vectors:
        for at in range(n_vectors >> 1):
            lower = at + (at & -step)
            store(table, lower + step, load(table, lower + step) + load(table, lower))
        step *= 2


@inline
def players_found(found: np.ndarray, count: int, packed: np.ndarray) -> int:
    """The inputs that choose among the found leaves, which `packed` then numbers."""
    players = Word(0)
    for leaf in range(count):
        players |= found[1, leaf] | found[2, leaf]
    _pack(players, packed)
    return players


@helper
def vote_leaves(
    found: np.ndarray,
    count: int,
    outputs: np.ndarray,
    cut: Boundary,
    weights: np.ndarray,
    packed: np.ndarray,
    table: np.ndarray,
    values: np.ndarray,
) -> float:
    players = players_found(found, count, packed)
    fill(found, ZERO, count, outputs, players, packed, table)
    return credit_votes(table, players, cut, weights, values)


@kernel
def sum_coalitions(
    trees: Trees, bits: np.ndarray, people: np.ndarray, donors: np.ndarray, players: np.ndarray
) -> np.ndarray:
    """Sums (outputs, pairs, coalitions). Every pair has the same number of `players`."""
    size, outputs = 1 << count_bits(players[0]), trees.outputs.T
    sums = np.empty((len(outputs), len(people), max(size, LANES)))
    stack, found, counts, packed = scratch(trees)
    for pair in range(len(people)):
        at, ahead = pair % len(found), slice(pair, pair + len(found))
        if not at:
            walk(trees, bits, people[ahead], donors[ahead], stack, found, counts)
        _pack(players[pair], packed)
        for output in range(len(outputs)):
            table = sums[output, pair]
            fill(found[at], ZERO, counts[at], outputs[output], players[pair], packed, table)
    return sums[:, :, :size]


@kernel
def vote_pairs(
    trees: Trees,
    bits: np.ndarray,
    outputs: np.ndarray,
    cut: Boundary,
    weights: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Values (pairs, bits) of the sum being above `cut`, and how near to it each pair comes."""
    values, distances = np.zeros((len(people), len(weights) - 1)), np.empty(len(people))
    table = empty_lanes(1 << (len(weights) - 1 - LANE_BITS))
    stack, found, counts, packed = scratch(trees)
    for pair in range(len(people)):
        at, ahead = pair % len(found), slice(pair, pair + len(found))
        if not at:
            walk(trees, bits, people[ahead], donors[ahead], stack, found, counts)
        distances[pair] = vote_leaves(
            found[at], counts[at], outputs, cut, weights, packed, table, values[pair]
        )
    return values, distances


@kernel
def scratch(trees: Trees) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A walk parts at most once an input, and a pair reaches each leaf at most once."""
    stack = np.empty((PIECES * PIECE_BITS + 1, 3), np.int64)
    n_pairs = min(WALKED_TOGETHER, WALKED_NODES // len(trees.nodes) + 1)
    found = np.empty((n_pairs, 3, len(trees.nodes)), np.int32)
    return stack, found, np.empty(n_pairs, np.int64), np.zeros((PIECES, PIECE + 1), np.int64)
