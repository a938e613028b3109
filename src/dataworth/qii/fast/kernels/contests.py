"""A decision among many classes is a vote on one number: the target's lead over its best rival."""

import numpy as np

from dataworth.compute.simd.bits import count_bits
from dataworth.compute.simd.compiling import inline, kernel
from dataworth.compute.simd.lanes import LANES, empty_lanes, load, minimum, store
from dataworth.models.trees.nodes import Trees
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


@kernel
def tree_contests(
    trees: Trees,
    base: np.ndarray,
    bits: np.ndarray,
    weights: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    targets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The same for trees whose outputs add to `base`. The values are (pairs, bits)."""
    values, distances = np.zeros((len(people), len(weights) - 1)), np.empty(len(people))
    room, outputs = 1 << (len(weights) - 1 - LANE_BITS), trees.outputs.T
    leads, own, table = empty_lanes(room), empty_lanes(room), empty_lanes(room)
    stack, found, counts, packed = scratch(trees)
    for pair, target in enumerate(targets):
        at, ahead = pair % len(found), slice(pair, pair + len(found))
        if not at:
            walk(trees, bits, people[ahead], donors[ahead], stack, found, counts)
        players = players_found(found[at], counts[at], packed)
        fill(found[at], counts[at], outputs[target], players, packed, own)
        leads[: _count_vectors(players) * LANES] = np.inf
        for rival in range(len(base)):
            if rival != target:
                fill(found[at], counts[at], outputs[rival], players, packed, table)
                for place in range(_count_vectors(players)):
                    lead = load(own, place) - load(table, place) + (base[target] - base[rival])
                    store(leads, place, minimum(load(leads, place), lead))
        distances[pair] = credit_votes(leads, players, LEVEL, weights, values[pair])
    return values, distances
