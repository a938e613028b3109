"""Exact values of weighted voting games, which a linear model's decision is."""

import numpy as np

from dataworth.compute.simd.bits import count_bits, lowest_bit
from dataworth.compute.simd.compiling import ZERO, helper, kernel
from dataworth.compute.simd.lanes import empty_lanes, from_bits, load, spread, store
from dataworth.qii.fast.kernels.tables import LANE_BITS, Boundary, credit_votes

# With more players than this, closing branches beats filling the table.
MAX_TABLED = 13
LANES_WITH = (0xAA, 0xCC, 0xF0)


@kernel
def voting_values(
    contributions: np.ndarray,
    margins: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    weights: np.ndarray,
    by_lane: np.ndarray,
) -> np.ndarray:
    """Each pair's values in the game "the margin is positive once these inputs are replaced"."""
    n_inputs = contributions.shape[1]
    values, steps = np.zeros((len(people), n_inputs)), np.empty(n_inputs)
    table = empty_lanes(1 << (MAX_TABLED - LANE_BITS))
    room = (1 << n_inputs) + 1 if n_inputs > MAX_TABLED else 0
    sums, branches = np.empty((2, room)), np.empty((2, room), np.int64)
    by_rank, order = np.zeros((4, n_inputs + 1)), np.empty(n_inputs, np.int64)
    for pair in range(len(people)):
        person, donor = contributions[people[pair]], contributions[donors[pair]]
        highest = lowest = margin = margins[people[pair]]
        players = ZERO
        for player in range(n_inputs):
            steps[player] = step = donor[player] - person[player]
            highest, lowest = highest + max(step, 0.0), lowest + min(step, 0.0)
            players |= (step != 0) << player
        if not lowest <= 0 < highest:
            continue
        if count_bits(players) <= MAX_TABLED:
            add_up(table, margin, steps, players)
            credit_votes(table, players, Boundary(0.0, 0.0), by_lane, values[pair])
        else:
            _close_branches(margin, steps, weights, sums, branches, by_rank, order, values[pair])
    return values


@helper
def add_up(table: np.ndarray, margin: float, steps: np.ndarray, players: int) -> None:
    """The margin plus the steps of each coalition of `players`."""
    first = spread(margin)
    for lanes in LANES_WITH:
        if players:
            first += from_bits(np.uint8(lanes)) * steps[lowest_bit(players)]
            players &= players - 1
    store(table, 0, first)
    filled = 1
    while players:
        step = steps[lowest_bit(players)]
        for at in range(filled):
            store(table, filled + at, load(table, at) + step)
        players, filled = players & (players - 1), 2 * filled


@helper
def _close_branches(
    margin: float,
    steps: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    branches: np.ndarray,
    by_rank: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
) -> None:
    """Inputs are kept or replaced in order of their step's size.

    A branch closes as soon as the steps that are left cannot change its sign, so most coalitions
    are never visited. Its replaced inputs are its low bits, and their number is above bit 32.
    """
    n_inputs = len(steps)
    ranked, rises, falls, credit = by_rank[0], by_rank[1], by_rank[2], by_rank[3]
    # Sorted by counting, which for so few is quicker than any sort that branches.
    for player in range(n_inputs):
        size, rank = abs(steps[player]), 0
        for other in range(n_inputs):
            rank += (abs(steps[other]) > size) | ((abs(steps[other]) == size) & (other < player))
        ranked[rank], order[rank] = steps[player], player
    for at in range(n_inputs - 1, -1, -1):
        rises[at] = rises[at + 1] + max(ranked[at], 0.0)
        falls[at] = falls[at + 1] + min(ranked[at], 0.0)
    sums[0, 0], branches[0, 0] = margin, 0
    n_open, depth = 1, 0
    while n_open:
        old, new, n_left = depth & 1, ~depth & 1, 0
        for branch in range(2 * n_open):
            taken = branch & 1
            total = sums[old, branch >> 1] + taken * ranked[depth]
            members = branches[old, branch >> 1] + taken * ((1 << 32) + (1 << depth))
            if total + falls[depth + 1] > 0:
                gain = weights[depth + 1, (members >> 32) - 1]
                loss = weights[depth + 1, members >> 32]
                for at in range(depth + 1):
                    credit[at] += gain if members >> at & 1 else -loss
            else:
                sums[new, n_left], branches[new, n_left] = total, members
                n_left += total + rises[depth + 1] > 0
        n_open, depth = n_left, depth + 1
    for at in range(depth):
        values[order[at]], credit[at] = credit[at], 0.0
