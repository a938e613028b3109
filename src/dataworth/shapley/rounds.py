"""The loop of rounds: plan shards, run them, aggregate, and go on until the values settle."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dataworth.shapley.allocation import afford, cut_into_shards, ending, next_round
from dataworth.shapley.engine import Arrays, Engine, Progress
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.game import Game
from dataworth.shapley.permutations import Job, PermutationShard, Sampling, Sums
from dataworth.shapley.stopping import Stopping, relative_movement
from dataworth.shapley.summary import summarise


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
        self.n_shards = 0
        self.started = self.round_started = time.monotonic()
        self.pace = stopping.pace
        self.round_cost = 0.0

    def plan(self) -> list[PermutationShard]:
        sums, stopping = self.sums, self.stopping
        n_whole = int(sums.players.reached[-1])
        counts = next_round(
            sums, self.job.sampling, self.costs, stopping.next_growth(self.estimate)
        )
        counts = afford(counts, sums.edges, self._fits_left(), n_whole)
        if stopping.max_seconds is not None:
            # The first guess at the pace may be far off, so only part of the time is bet on it.
            seconds = self._seconds_allowed() * (1 if self.n_shards else 0.5)
            counts = afford(counts, self.costs * self.pace, seconds, n_whole)
        if not counts.any():
            if self.n_shards:
                return []
            counts[0] = 1
        shards = cut_into_shards(counts, ending(sums.players.reached), self.costs, self.n_shards)
        self.n_shards += len(shards)
        self.round_started, self.round_cost = time.monotonic(), float(counts @ self.costs)
        return shards

    def aggregate(self, results: Iterator[Arrays]) -> None:
        # Merged in the shards' order, so that rounding does not depend on who finished first.
        for result in results:
            self.sums.merge(result)
        self.pace = (time.monotonic() - self.round_started) / self.round_cost
        previous = self.estimate
        self.estimate = self._judge(summarise(self.sums, self.job.sampling), previous)
        progress = Progress(
            round=len(previous.history) + 1,
            n_fits=self.sums.n_fits,
            precision=self.stopping.error(self.estimate),
            seconds_left=self._seconds_left(),
        )
        self.estimate = replace(self.estimate, history=(*previous.history, progress))

    def _judge(self, estimate: Estimate, previous: Estimate) -> Estimate:
        stopping = self.stopping
        if not stopping.precision or not stopping.has_enough_samples(self.sums):
            return estimate
        if stopping.is_negligible(estimate, self.sums):
            return replace(estimate, converged=True, negligible=True)
        if self.job.sampling.truncation == "tolerance":
            full_round = estimate.n_fits + 100 * self.sums.edges[-1] <= self._fit_limit()
            moved = relative_movement(previous.values, estimate.values)
            settled = bool(previous.history) and full_round and moved < stopping.precision
        else:
            settled = stopping.error(estimate) <= stopping.precision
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
            growth = min(growth, stopping.growth_to(stopping.precision, self.estimate))
        if self.job.sampling.truncation == "tolerance":
            return min(
                (time.monotonic() - self.started) * max(growth - 1, 0), self._seconds_allowed()
            )
        counts = next_round(sums, self.job.sampling, self.costs, max(growth, 1))
        counts = afford(counts, sums.edges, self._fits_left(), n_whole=2)
        return min(float(counts @ self.costs) * self.pace, self._seconds_allowed())
