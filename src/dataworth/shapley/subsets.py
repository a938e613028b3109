"""A shard for games that refit each coalition from nothing: independent subsets, not prefixes.

A marginal tells of one player, and holds the noise of two fits. One row can rebuild a tree, so
that noise does not fade with depth. The worth of a random subset tells of all players at once.

With S uniform among the subsets of k of n players, c(k) = E[(1{i in S} − k/n) V(S)]. The mean
worth of those with player i is E V + c(k) n/k, and of those without, E V − c(k) n/(n − k). A value
is a weighted sum of differences of such means, and so of the c(k).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.shapley.accounts import N_REPLICATES
from dataworth.shapley.game import replace_failures
from dataworth.shapley.sampling import Job, Runs, Sums, draw_heads

TERMS_A_BATCH = 1 << 21
# The worths of this many smaller subsets, at most, say what to expect of the next.
WINDOW = 12


@dataclass(frozen=True)
class SubsetShard:
    """A draw has one subset of each size up to its band's end, as a permutation has one prefix."""

    runs: Runs

    def run(self, job: Job) -> Arrays:
        sums, batch = Sums(job), max(1, TERMS_A_BATCH // job.game.n_players)
        for band, start, stop in self.runs:
            for at in range(start, stop, batch):
                _count_draws(job, sums, band, at, min(stop, at + batch))
        return sums.pack()


def _count_draws(job: Job, sums: Sums, last_band: int, start: int, stop: int) -> None:
    game, sampling = job.game, job.sampling
    assert sampling.ends is not None
    n_players, baseline, seed = game.n_players, sampling.ends[0], sampling.seed
    players, weights = np.arange(n_players), sampling.weights.by_position(n_players)
    draws, replicates = np.arange(stop - start)[:, None], np.arange(start, stop) % N_REPLICATES
    gains, rng = np.zeros((len(draws), sums.edges[last_band] + 1)), np.random.default_rng(seed)
    for band, (low, high) in enumerate(pairwise([0, *sums.edges[: last_band + 1]])):
        terms, shared = np.zeros((len(draws), n_players)), np.zeros(len(draws))
        for size in range(low + 1, min(high + 1, n_players)):
            subsets = draw_heads(players, [seed, last_band, size], start, stop, size)
            worths, n_failures = replace_failures(game.worths(subsets, size, rng)[:, 0], baseline)
            sums.n_fits, sums.n_failures = sums.n_fits + len(draws), sums.n_failures + n_failures
            gains[:, size] = worths - baseline
            joining, following = weights[size - 1 : size + 1]
            surprises = (joining / size + following / (n_players - size)) * _surprises(gains, size)
            terms[draws, subsets] += surprises[:, None]
            shared += ((joining - following) * gains[:, size] - size * surprises) / n_players
        terms += shared[:, None]
        sums.add(band, np.broadcast_to(players, terms.shape), terms, replicates)
    sums.note_draws(last_band + 1, replicates)


def _surprises(gains: np.ndarray, size: int) -> np.ndarray:
    """Each draw's gain at this size, less a guess from its smaller subsets and from earlier draws.

    The guess knows nothing of the subset itself, so it takes away noise and adds no bias, and it
    leaves all terms uncorrelated.
    """
    own, width = gains[:, size], min(WINDOW, (size + 1) // 2)
    known = gains[:, size - width : size].sum(axis=1) + np.cumsum(own) - own
    return own - known / (width + np.arange(len(own)))
