"""The loop of rounds: plan shards, run them, aggregate, and go on until the values settle."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dataworth.compute.engine import Arrays, Engine, Shard
from dataworth.compute.progress import Progress
from dataworth.shapley.allocation import (
    MIN_WHOLE,
    TOLERANCE_ROUND,
    afford,
    cut_into_shards,
    first_round,
    grown,
    proportions,
    to_reach,
    truncates,
)
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.game import Game
from dataworth.shapley.permutations import PermutationShard
from dataworth.shapley.sampling import Job, Sampling, Sums
from dataworth.shapley.stopping import (
    Stopping,
    growth_to,
    is_negligible,
    next_growth,
    relative_movement,
)
from dataworth.shapley.subsets import SubsetShard
from dataworth.shapley.summary import summarise

AFTER_PILOT = 3
PLAYERS_A_SECOND = 100


def sample_values(game: Game, sampling: Sampling, stopping: Stopping, engine: Engine) -> Estimate:
    """Estimate each player's value from random permutations."""
    run = _Run(Job(game, sampling), stopping)
    while not run.estimate.converged and (shards := engine.plan(run.plan)):
        engine.aggregate(partial(run.aggregate, engine.run_shards(run.job, shards)))
        engine.on_round(run.estimate.history[-1])
    return run.estimate


class _Run:
    def __init__(self, job: Job, stopping: Stopping) -> None:
        self.job, self.stopping = job, stopping
        self.sums = Sums(job)
        self.costs = np.array([job.game.cost(int(depth)) for depth in self.sums.edges])
        self.estimate = summarise(self.sums, job.sampling)
        self.drawn = np.zeros(len(self.costs), np.int64)
        self.started = self.round_started = time.monotonic()
        self.pace = stopping.pace
        self.round_cost = 0.0
        self.shape = np.ones(len(self.costs))

    def plan(self) -> list[Shard]:
        # What rounding leaves of the limit is not worth a round.
        if self._fits_left() < self.sums.n_fits / 200:
            return []
        counts = self._next_counts()
        # However tight a limit, something is scored; a random game's ends take a whole pass.
        if not self.drawn.any() and self.job.sampling.ends is None:
            counts[-1] = max(counts[-1], 1)
        if not counts.any():
            if self.drawn.any():
                return []
            counts[0] = 1
        shards = self._shards(counts)
        self.drawn += counts
        self.round_started, self.round_cost = time.monotonic(), float(counts @ self.costs)
        return shards

    def _shards(self, counts: np.ndarray) -> list[Shard]:
        if not self.job.sampling.subsets:
            return list(map(PermutationShard, cut_into_shards(counts, self.drawn, self.costs)))
        # Each returns, and may store, sums for every player, so it holds work in proportion.
        longer = self.job.game.n_players / PLAYERS_A_SECOND
        return list(map(SubsetShard, cut_into_shards(counts, self.drawn, self.costs, longer)))

    def _next_counts(self) -> np.ndarray:
        sums, sampling = self.sums, self.job.sampling
        done = sums.players.reached
        if done[-1] < 2:
            return self._affordable(first_round(sampling, sums.edges), done)
        growth = next_growth(self.estimate)
        if not self._is_pilot():
            return self._affordable(grown(sums, sampling, self.shape, growth), done)
        # Samples that decide how far their own bands are sampled would bias the values, so the
        # pilot sets the proportions and is dropped, unless a limit leaves too little to replace it.
        wanted = grown(sums, sampling, self.shape, max(growth, AFTER_PILOT))
        counts = self._affordable(wanted, np.zeros_like(done))
        if counts @ sums.edges < 2 * sums.n_fits:
            return self._affordable(done * AFTER_PILOT, done)
        self.sums = Sums(self.job)
        self.sums.n_fits, self.sums.n_failures = sums.n_fits, sums.n_failures
        return counts

    def _is_pilot(self) -> bool:
        return len(self.estimate.history) == 1 and truncates(
            self.job.sampling, self.job.game.n_players
        )

    def _affordable(self, wanted: np.ndarray, done: np.ndarray) -> np.ndarray:
        counts = afford(to_reach(wanted, done), self.sums.edges, self._fits_left(), int(done[-1]))
        # The first guess at the pace may be far off, so only half the time is bet on it.
        seconds = self._seconds_allowed() * (1 if self.drawn.any() else 0.5)
        return afford(counts, self.costs * self.pace, seconds, int(done[-1]))

    def aggregate(self, results: Iterator[Arrays]) -> None:
        # Merged in the shards' order, so that rounding does not depend on who finished first.
        for result in results:
            self.sums.merge(result)
        self.pace = (time.monotonic() - self.round_started) / self.round_cost
        previous = self.estimate
        if not previous.history:
            self.shape = proportions(self.sums, self.job.sampling, self.costs)
        self.estimate = self._judge(summarise(self.sums, self.job.sampling), previous)
        progress = Progress(
            round=len(previous.history) + 1,
            n_fits=self.sums.n_fits,
            precision=self.estimate.precision,
            seconds_left=self._seconds_left(),
        )
        self.estimate = replace(self.estimate, history=(*previous.history, progress))

    def _judge(self, estimate: Estimate, previous: Estimate) -> Estimate:
        stopping = self.stopping
        # Early samples may show no variance.
        if not stopping.precision or self.sums.players.reached[-1] < MIN_WHOLE:
            return estimate
        if is_negligible(estimate, self.sums):
            return replace(estimate, converged=True, negligible=True)
        if self.job.sampling.truncation == "tolerance":
            full_round = (
                estimate.n_fits + TOLERANCE_ROUND * self.sums.edges[-1] <= self._fit_limit()
            )
            moved = relative_movement(previous.values, estimate.values)
            settled = bool(previous.history) and full_round and moved < stopping.precision
        else:
            settled = estimate.precision <= stopping.precision
        return replace(
            estimate,
            converged=bool(settled and (stopping.until is None or stopping.until(estimate))),
        )

    def _fit_limit(self) -> float:
        return self.stopping.fit_limit(self.job.game.n_players)

    def _fits_left(self) -> float:
        return self._fit_limit() - self.sums.n_fits

    def _seconds_allowed(self) -> float:
        limit = self.stopping.max_seconds
        return np.inf if limit is None else max(0.0, limit - (time.monotonic() - self.started))

    def _seconds_left(self) -> float:
        if self.estimate.converged:
            return 0.0
        stopping, sums = self.stopping, self.sums
        growth = self._fit_limit() / sums.n_fits
        if stopping.precision:
            growth = min(growth, growth_to(stopping.precision, self.estimate))
        if self.job.sampling.truncation == "tolerance":
            return min(
                (time.monotonic() - self.started) * max(growth - 1, 0), self._seconds_allowed()
            )
        wanted = grown(sums, self.job.sampling, self.shape, np.clip(growth, 1, 1e9))
        # The first round also waits for compilation and for workers to start.
        pace = self.pace if self.estimate.history else min(self.pace, 2 * stopping.pace)
        return float(self._affordable(wanted, sums.players.reached) @ self.costs) * pace
