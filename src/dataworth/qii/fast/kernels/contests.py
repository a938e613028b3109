"""A decision among many classes is a vote on one number: the target's lead over its best rival."""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.bits import count_bits
from dataworth.compute.simd.compiling import ZERO, helper, inline, kernel
from dataworth.compute.simd.lanes import empty_lanes, largest, load, maximum, minimum, spread, store
from dataworth.models.trees.nodes import Trees
from dataworth.qii.fast.kernels.grid import donors_at_once, failed_inputs, scan
from dataworth.qii.fast.kernels.leaves import fill, players_found, scratch, walk
from dataworth.qii.fast.kernels.tables import LANE_BITS, Boundary, credit_votes
from dataworth.qii.fast.kernels.voting import add_up

# No entry is taken for a true tie.
LEVEL = Boundary(0.0, -1.0)


@inline
def _count_vectors(players: int) -> int:
    return 1 << max(count_bits(players) - LANE_BITS, 0)


@kernel
def linear_contests(
    scores: np.ndarray, steps: np.ndarray, targets: np.ndarray, slack: float, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Values (pairs, inputs) of the target's leading, and how near to a tie each pair comes.

    `scores` (pairs, classes) are the people's own, and `steps` (inputs, pairs, classes) what
    replacing each input adds. A rival that is never within `slack` of the target is passed over.
    """
    n_inputs, n_pairs, n_classes = steps.shape
    values, distances = np.zeros((n_pairs, n_inputs)), np.full(n_pairs, np.inf)
    room = 1 << (len(weights) - 1 - LANE_BITS)
    leads, table, moves = empty_lanes(room), empty_lanes(room), np.empty(n_inputs)
    for pair, target in enumerate(targets):
        players, n_rivals = 0, 0
        for player in range(n_inputs):
            for rival in range(n_classes):
                players |= (steps[player, pair, rival] != steps[player, pair, target]) << player
        for rival in range(n_classes):
            least = most = lead = scores[pair, target] - scores[pair, rival]
            for player in range(n_inputs):
                moves[player] = move = steps[player, pair, target] - steps[player, pair, rival]
                least, most = least + min(move, 0.0), most + max(move, 0.0)
            if most < -slack:
                n_rivals = 0
                break
            if rival == target or least > slack:
                continue
            add_up(table if n_rivals else leads, lead, moves, players)
            for at in range(_count_vectors(players) if n_rivals else 0):
                store(leads, at, minimum(load(leads, at), load(table, at)))
            n_rivals += 1
        if n_rivals:
            distances[pair] = credit_votes(leads, players, LEVEL, weights, values[pair])
    return values, distances


class Classes(NamedTuple):
    """Class c's score is `base[c]` plus `outputs[c]` of the leaves in the range `spans[c]`.

    `leaders` are the classes that the rows get. Rounding may decide a lead smaller than `slack`.
    """

    base: np.ndarray
    outputs: np.ndarray
    spans: np.ndarray
    leaders: np.ndarray
    slack: float


@kernel
def tree_contests(
    trees: Trees,
    bits: np.ndarray,
    classes: Classes,
    weights: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    targets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The same for trees, with values (pairs, bits). `classes` name a leaf by its node."""
    values, distances = np.zeros((len(people), len(weights) - 1)), np.empty(len(people))
    stack, found, counts, packed = scratch(trees)
    tables = _three_tables(weights)
    for pair, target in enumerate(targets):
        at, ahead = pair % len(found), slice(pair, pair + len(found))
        if not at:
            walk(trees, bits, people[ahead], donors[ahead], stack, found, counts)
        match = people[pair], donors[pair], target
        distances[pair] = _contest(
            found[at], counts[at], classes, match, weights, packed, tables, values[pair]
        )
    return values, distances


@kernel
def contest_grid(
    trees: Trees,
    bits: np.ndarray,
    leaves: np.ndarray,
    classes: Classes,
    weights: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    targets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each person with each donor. `classes` name a leaf by its place among the `leaves`."""
    values = np.zeros((len(people), len(donors), len(weights) - 1))
    distances, tables = np.empty((len(people), len(donors))), _three_tables(weights)
    _, room, _, packed = scratch(trees)
    mine, at_once = failed_inputs(trees, bits, leaves, people), donors_at_once(len(leaves))
    for first in range(0, len(donors), at_once):
        theirs = failed_inputs(trees, bits, leaves, donors[first : first + at_once])
        for person, target in enumerate(targets):
            for donor in range(first, first + len(theirs)):
                count = scan(mine[person], theirs[donor - first], room[0])
                match, own = (people[person], donors[donor], target), values[person, donor]
                distances[person, donor] = _contest(
                    room[0], count, classes, match, weights, packed, tables, own
                )
    return values, distances


@kernel
def _three_tables(weights: np.ndarray) -> np.ndarray:
    return empty_lanes(3 << (len(weights) - 1 - LANE_BITS)).reshape(3, -1)


@helper
def _contest(
    found: np.ndarray,
    count: int,
    classes: Classes,
    match: tuple[int, int, int],
    weights: np.ndarray,
    packed: np.ndarray,
    tables: np.ndarray,
    values: np.ndarray,
) -> float:
    """`match` is the person, the donor and the target."""
    (person, donor, target), base = match, classes.base
    leads, own, table = tables[0], tables[1], tables[2]
    players = players_found(found, count, packed)
    _fill_class(found, count, classes, target, players, packed, own)
    for at in range(_count_vectors(players)):
        store(leads, at, spread(np.inf))
    # The pair's own classes come first, as the likeliest to beat the target everywhere.
    mine, theirs = classes.leaders[person], classes.leaders[donor]
    for turn in range(-2, len(base)):
        rival = mine if turn == -2 else theirs if turn == -1 else turn
        if rival == target or (turn > -2 and rival == mine) or (turn > -1 and rival == theirs):
            continue
        _fill_class(found, count, classes, rival, players, packed, table)
        best, head_start = spread(-np.inf), base[target] - base[rival]
        for at in range(_count_vectors(players)):
            lead = minimum(load(leads, at), load(own, at) - load(table, at) + head_start)
            store(leads, at, lead)
            best = maximum(best, lead)
        if largest(best) < -classes.slack:
            return np.inf
    return credit_votes(leads, players, LEVEL, weights, values)


@helper
def _fill_class(
    found: np.ndarray,
    count: int,
    classes: Classes,
    which: int,
    players: int,
    packed: np.ndarray,
    table: np.ndarray,
) -> None:
    # Leaves are found tree by tree, and a span holds whole trees, so bisection finds its ends.
    first = _bisect(found[0], count, classes.spans[which, 0])
    last = _bisect(found[0], count, classes.spans[which, 1])
    fill(found, first, last, classes.outputs[which], players, packed, table)


@inline
def _bisect(numbers: np.ndarray, high: int, bound: int) -> int:
    low = ZERO
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if numbers[middle] < bound else (low, middle)
    return low
