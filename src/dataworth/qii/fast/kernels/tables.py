"""Tables with an entry for each coalition, eight entries to a vector."""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.bits import count_bits, lowest_bit
from dataworth.compute.simd.compiling import helper
from dataworth.compute.simd.lanes import (
    LANES,
    absolute,
    lane,
    load,
    minimum,
    spread,
    store,
    sum_lanes,
    where,
)

LANE_BITS = 3
# No true value of a game that is won or lost is this small, so it is what rounding left of 0.
ROUNDING = 1e-12


class Boundary(NamedTuple):
    """A sum within `tie` of the `level` is a true tie, which the level puts on its proper side."""

    level: float
    tie: float = -1.0


def lane_weights(weights: np.ndarray) -> np.ndarray:
    """`coalition_weights` by (players, members beyond the lanes, kind, lane).

    A winning coalition takes kind 0 from every player, and gives kind 1 to each of its members.
    """
    padded = np.pad(weights, [(0, 0), (1, LANE_BITS)])
    sizes = np.arange(len(weights))[:, None] + np.bitwise_count(np.arange(LANES))
    without, within = padded[:, sizes + 1], padded[:, sizes]
    return np.ascontiguousarray(np.stack([without, without + within], axis=2))


@helper
def credit_votes(
    table: np.ndarray, players: int, cut: Boundary, weights: np.ndarray, values: np.ndarray
) -> float:
    """Set the values of `players` in the game that is won where `table` is above the cut.

    Returns how near an entry comes to the cut, without being a tie. The table is used up.
    """
    n_players = max(count_bits(players), LANE_BITS)
    n_vectors, by_size = 1 << (n_players - LANE_BITS), weights[n_players]
    taken, wins, nearest = spread(0.0), spread(0.0), spread(np.inf)
    for at in range(n_vectors):
        margins, size = load(table, at) - cut.level, count_bits(at)
        won, sizes = margins > 0.0, absolute(margins)
        nearest, wins = minimum(nearest, where(sizes > cut.tie, sizes, np.inf)), wins + won
        taken += won * load(by_size, 2 * size)
        store(table, at, won * load(by_size, 2 * size + 1))
    distance = lane(nearest, 0)
    for at in range(1, LANES):
        distance = min(distance, lane(nearest, at))
    if not 0 < sum_lanes(wins) < n_vectors * LANES:
        return distance
    # Folding the table in half sums over its last player, and leaves the table of the others.
    # Each player's sum is put aside in the half that is done with.
    half = n_vectors >> 1
    while half:
        given = spread(0.0)
        for at in range(half):
            upper = load(table, half + at)
            given += upper
            store(table, at, load(table, at) + upper)
        table[half * LANES], half = sum_lanes(given), half >> 1
    for bit in (4, 2, 1):
        total = 0.0
        for at in range(bit):
            total += table[bit + at]
            table[at] += table[bit + at]
        table[bit] = total
    loss, place = sum_lanes(taken), 1
    while players:
        value = table[place] - loss
        values[lowest_bit(players)] = value if abs(value) > ROUNDING else 0.0
        players, place = players & (players - 1), 2 * place
    return distance
