"""Pairs of subsets that tell more of the accounts' totals than two apart would.

A total is read from how the worth follows the number of the account's players in a subset. Most of
the noise comes from which players those are. The two subsets of a pair differ only as far as they
must for one to have as many more than expected of each account as the other has fewer, so much of
that noise cancels. Either one by itself is an ordinary random subset, so there is no bias.
"""

import numpy as np

from dataworth.compute.jit import compiled
from dataworth.shapley.keys import as_uniform, hashed
from dataworth.shapley.sampling import Job


class Mirrors:
    def __init__(self, job: Job) -> None:
        assert job.sampling.accounts is not None
        self.identities = job.identities()
        # An account goes by its lowest identity, since new rows may change the codes.
        lowest = np.full(job.sampling.accounts.max() + 1, np.iinfo(np.uint64).max)
        np.minimum.at(lowest, job.sampling.accounts, self.identities)
        self.names, self.accounts = np.unique(lowest[job.sampling.accounts], return_inverse=True)
        self.sizes = np.bincount(self.accounts)

    def pair(self, favoured: int, size: int, key: np.uint64) -> np.ndarray:
        """Two subsets of this size, which both end with the favoured player."""
        sizes = self.sizes - (np.arange(len(self.sizes)) == self.accounts[favoured])
        luck = as_uniform(hashed(self.names, ~key))
        counts = [_counts(sizes, size - 1, points) for points in (luck, 1 - luck)]
        players = self._in_order(favoured, np.maximum(*counts), key)
        accounts = self.accounts[players]
        ranks = np.arange(len(players)) - np.searchsorted(accounts, accounts)
        return np.array([np.append(players[ranks < own[accounts]], favoured) for own in counts])

    def _in_order(self, skipped: int, needed: np.ndarray, key: np.uint64) -> np.ndarray:
        """At least the first `needed` players of each account, by account and then by priority."""
        priorities = as_uniform(hashed(self.identities, key))
        priorities[skipped] = np.inf
        bounds = (needed + 4 * np.sqrt(needed) + 4) / self.sizes
        players = np.flatnonzero(priorities < bounds[self.accounts])
        if (np.bincount(self.accounts[players], minlength=len(needed)) < needed).any():
            players = np.flatnonzero(priorities < 1)
        return players[np.lexsort([priorities[players], self.accounts[players]])]


@compiled
def _counts(sizes: np.ndarray, total: int, points: np.ndarray) -> np.ndarray:
    """How many of `total` random players each account has: at a quantile, given those before it."""
    counts, others = np.zeros(len(sizes), np.int64), sizes.sum()
    logs = np.zeros(total + 1)
    for account, own in enumerate(sizes):
        others -= own
        least, most = max(total - others, 0), min(total, own)
        # The hypergeometric chances, from the ratio of each to the last.
        logs[least] = highest = 0.0
        for k in range(least, most):
            ratio = (own - k) * (total - k) / ((k + 1) * (others - total + k + 1))
            logs[k + 1] = logs[k] + np.log(ratio)
            highest = max(highest, logs[k + 1])
        left = 0.0
        for k in range(least, most + 1):
            left += points[account] * np.exp(logs[k] - highest)
        count = least
        while count < most and left >= np.exp(logs[count] - highest):
            left -= np.exp(logs[count] - highest)
            count += 1
        counts[account] = count
        total -= count
    return counts


def as_one_draw(subsets: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The players and mean terms of each pair of lines. A player in both has one term, and a 0."""
    players = subsets.reshape(len(subsets) // 2, -1)
    order = np.argsort(players, axis=1, kind="stable")
    players = np.take_along_axis(players, order, axis=1)
    terms = np.take_along_axis(terms.reshape(players.shape), order, axis=1) / 2
    again = players[:, 1:] == players[:, :-1]
    terms[:, :-1] += again * terms[:, 1:]
    terms[:, 1:] *= ~again
    return players, terms
