"""Exact values of weighted voting games, which a linear model's decision is."""

import numpy as np

from dataworth.compute.jit import compiled


@compiled
def voting_values(
    contributions: np.ndarray,
    margins: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each pair's values in the game "the margin is positive once these inputs are replaced".

    Inputs are kept or replaced in order of their step's size. A branch closes as soon as the steps
    that are left cannot change its sign, so most of the 2**d coalitions are never visited.
    """
    n_inputs = contributions.shape[1]
    values, by_rank = np.zeros((len(people), n_inputs)), np.zeros(n_inputs)
    steps, sizes, order = np.empty(n_inputs), np.empty(n_inputs), np.empty(n_inputs, np.int64)
    sums = np.empty((2, (1 << n_inputs) + 1))
    # A branch's replaced inputs are its low bits, and their number is kept above bit 32.
    branches = np.empty((2, (1 << n_inputs) + 1), np.int64)
    rises, falls = np.zeros(n_inputs + 1), np.zeros(n_inputs + 1)
    for pair in range(len(people)):
        person, donor = contributions[people[pair]], contributions[donors[pair]]
        highest = lowest = margins[people[pair]]
        for player in range(n_inputs):
            step = donor[player] - person[player]
            sizes[player] = abs(step)
            highest, lowest = highest + max(step, 0.0), lowest + min(step, 0.0)
        if not lowest <= 0 < highest:
            continue
        # Sorted by counting, which for so few is quicker than any sort that branches.
        for player in range(n_inputs):
            size, rank = sizes[player], 0
            for other in range(n_inputs):
                rank += (sizes[other] > size) | ((sizes[other] == size) & (other < player))
            steps[rank], order[rank] = donor[player] - person[player], player
        for at in range(n_inputs - 1, -1, -1):
            rises[at] = rises[at + 1] + max(steps[at], 0.0)
            falls[at] = falls[at + 1] + min(steps[at], 0.0)
        sums[0, 0], branches[0, 0] = margins[people[pair]], 0
        n_open, depth = 1, 0
        while n_open:
            old, new, n_left = depth & 1, ~depth & 1, 0
            for branch in range(2 * n_open):
                taken = branch & 1
                total = sums[old, branch >> 1] + taken * steps[depth]
                members = branches[old, branch >> 1] + taken * ((1 << 32) + (1 << depth))
                if total + falls[depth + 1] > 0:
                    gain = weights[depth + 1, (members >> 32) - 1]
                    loss = weights[depth + 1, members >> 32]
                    for at in range(depth + 1):
                        by_rank[at] += gain if members >> at & 1 else -loss
                else:
                    sums[new, n_left], branches[new, n_left] = total, members
                    n_left += total + rises[depth + 1] > 0
            n_open, depth = n_left, depth + 1
        for at in range(depth):
            values[pair, order[at]], by_rank[at] = by_rank[at], 0.0
    return values
