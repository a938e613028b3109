"""A shard of Monte Carlo work: draw permutations, score their prefixes, tally the marginals."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numba import njit

from dataworth.shapley.accounts import N_REPLICATES
from dataworth.shapley.engine import Arrays
from dataworth.shapley.game import Game, replace_failures
from dataworth.shapley.tally import Tally, band_edges
from dataworth.shapley.weights import Shapley, Weights

Truncation = Literal["random", "tolerance", "none"]

FITS_A_BATCH = 1 << 20
# Ghorbani and Zou truncate after more than five steps in a row within the tolerance.
STEPS_WITHIN_TOLERANCE = 6


@dataclass(frozen=True)
class Sampling:
    """All that decides the sequence of permutations, besides the game.

    `ends` are the worths of nobody and of everybody, where they are known; a random game leaves
    them to be sampled. `accounts` gives each player a code from 0, to tally totals by.
    `min_permutations` is the size of the first round when permutations are whole.
    """

    seed: int = 0
    truncation: Truncation = "random"
    weights: Weights = field(default_factory=Shapley)
    tolerance: float = 0.01
    ends: tuple[float, float] | None = None
    accounts: np.ndarray | None = None
    min_permutations: int = 0

    @property
    def centred(self) -> bool:
        """Centring makes truncated Shapley values add up; other weights have no sum to meet."""
        return self.truncation == "random" and self.weights == Shapley()


@dataclass(frozen=True)
class Job:
    game: Game
    sampling: Sampling


class Sums:
    """All that is kept of the permutations scored so far."""

    def __init__(self, job: Job) -> None:
        n_players, accounts = job.game.n_players, job.sampling.accounts
        self.edges = band_edges(n_players)
        n_accounts = 0 if accounts is None else int(accounts.max()) + 1
        self.players = Tally.empty(len(self.edges), n_players)
        self.accounts = Tally.empty(N_REPLICATES, len(self.edges), n_accounts)
        # By replicate, over whole permutations: first worths, last worths, squared differences.
        self.ends = np.zeros((N_REPLICATES, 3))
        self.n_fits = self.n_failures = 0

    def pack(self) -> Arrays:
        counts = np.array([self.n_fits, self.n_failures])
        tallies = self.players.pack("players") | self.accounts.pack("accounts")
        return tallies | {"ends": self.ends, "counts": counts}

    def merge(self, packed: Arrays) -> None:
        self.players.merge("players", packed)
        self.accounts.merge("accounts", packed)
        self.ends += packed["ends"]
        self.n_fits += int(packed["counts"][0])
        self.n_failures += int(packed["counts"][1])


@dataclass(frozen=True)
class PermutationShard:
    """Each of `runs` is (band, start, stop): permutations start to stop of those ending there.

    A permutation is decided by the seed, its band and its number, however the shards are cut.
    """

    runs: tuple[tuple[int, int, int], ...]

    def run(self, job: Job) -> Arrays:
        sums, seed = Sums(job), job.sampling.seed
        players = np.arange(job.game.n_players)
        for band, start, stop in self.runs:
            depth = int(sums.edges[band])
            draws = np.random.Generator(np.random.PCG64([seed, band]).advance(start * depth))
            chance = np.random.default_rng([seed, band, start + 1])
            batch = max(1, FITS_A_BATCH // depth)
            for at in range(start, stop, batch):
                replicates = np.arange(at, min(stop, at + batch)) % N_REPLICATES
                orders = _shuffle_heads(players, draws.random((len(replicates), depth)))
                _count(job.sampling, sums, orders, _score(job, sums, orders, chance), replicates)
        return sums.pack()


@njit(cache=True, nogil=True)
def _shuffle_heads(players: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """The first players of independent permutations, at a cost that does not grow with the rest."""
    orders = np.empty(uniforms.shape, np.int32)
    picks = np.empty(uniforms.shape[1], np.int32)
    for row in range(uniforms.shape[0]):
        for at in range(uniforms.shape[1]):
            pick = at + int(uniforms[row, at] * (len(players) - at))
            orders[row, at], players[pick] = players[pick], players[at]
            picks[at] = pick
        for moved in picks:
            players[moved] = moved
    return orders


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
    sums.players.add(bands * n_players + orders, marginals)
    sums.players.reached[: bands[-1] + 1] += len(orders)
    by_replicate = np.bincount(replicates, minlength=N_REPLICATES)
    sums.accounts.reached[:, : bands[-1] + 1] += by_replicate[:, None]
    if sampling.accounts is not None:
        rows = replicates[:, None] * len(sums.edges) + bands
        sums.accounts.add(
            rows * sums.accounts.moments.shape[-1] + sampling.accounts[orders], marginals
        )
    if depth == n_players:
        first, last = worths[:, 0], worths[:, -1]
        np.add.at(sums.ends, replicates, np.column_stack([first, last, (last - first) ** 2]))
