"""A shard of Monte Carlo work: draw permutations, score their prefixes, tally the marginals."""

from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.shapley.accounts import N_REPLICATES
from dataworth.shapley.game import replace_failures
from dataworth.shapley.sampling import Job, Runs, Sampling, Sums, draw_heads

FITS_A_BATCH = 1 << 20
# Ghorbani and Zou truncate after more than five steps in a row within the tolerance.
STEPS_WITHIN_TOLERANCE = 6


@dataclass(frozen=True)
class PermutationShard:
    """A permutation is decided by the seed, its band and its number, however the shards are cut."""

    runs: Runs

    def run(self, job: Job) -> Arrays:
        sums, seed = Sums(job), job.sampling.seed
        players = np.arange(job.game.n_players)
        for band, start, stop in self.runs:
            depth = int(sums.edges[band])
            chance = np.random.default_rng([seed, band, start + 1])
            batch = max(1, FITS_A_BATCH // depth)
            for at in range(start, stop, batch):
                end = min(stop, at + batch)
                orders = draw_heads(players, [seed, band], at, end, depth)
                worths = _score(job, sums, orders, chance)
                _count(job.sampling, sums, orders, worths, np.arange(at, end) % N_REPLICATES)
        return sums.pack()


def _score(job: Job, sums: Sums, orders: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if job.sampling.truncation == "tolerance":
        return _score_until_close(job, sums, orders, rng)
    worths = job.game.worths(orders, 0, rng)
    worths, n_failures = replace_failures(worths, worths[:, :1])
    sums.n_fits += orders.size
    sums.n_failures += n_failures
    if job.sampling.ends is not None and orders.shape[1] == job.game.n_players:
        # One number for the whole set, whatever path a solver took to it, keeps the sum exact.
        worths[:, -1] = job.sampling.ends[1]
    return worths


def _score_until_close(
    job: Job, sums: Sums, orders: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Algorithm 1 of Ghorbani and Zou: a permutation is dropped once it scores like the whole."""
    assert job.sampling.ends is not None
    baseline, score = job.sampling.ends
    depth = orders.shape[1]
    worths = np.full((len(orders), depth + 1), baseline)
    streaks = np.zeros(len(orders), int)
    first = 1
    while first <= depth and len(live := np.flatnonzero(streaks < STEPS_WITHIN_TOLERANCE)):
        # Longer stretches spare a kernel its restarts, and waste at most an eighth of the fits.
        last = min(depth, first + max(STEPS_WITHIN_TOLERANCE, first // 8) - 1)
        stretch = job.game.worths(orders[live, :last], first, rng)
        stretch, n_failures = replace_failures(stretch, baseline)
        sums.n_fits += stretch.size
        sums.n_failures += n_failures
        for size, worth in enumerate(stretch.T, first):
            going = streaks[live] < STEPS_WITHIN_TOLERANCE
            worths[:, size] = worths[:, size - 1]
            worths[live[going], size] = worth[going]
            close = np.abs(worth - score) <= job.sampling.tolerance * abs(score)
            streaks[live[going]] = ((streaks[live] + 1) * close)[going]
        first = last + 1
    worths[:, first:] = worths[:, first - 1 : first]
    return worths


def _count(
    sampling: Sampling, sums: Sums, orders: np.ndarray, worths: np.ndarray, replicates: np.ndarray
) -> None:
    depth, n_players = orders.shape[1], int(sums.edges[-1])
    marginals = np.diff(worths, axis=1) * sampling.weights.by_position(n_players)[:depth]
    bands = np.searchsorted(sums.edges, np.arange(depth), side="right")
    sums.add(bands, orders, marginals, replicates)
    sums.note_draws(bands[-1] + 1, replicates)
    if depth == n_players:
        first, last = worths[:, 0], worths[:, -1]
        np.add.at(sums.ends, replicates, np.column_stack([first, last, (last - first) ** 2]))
