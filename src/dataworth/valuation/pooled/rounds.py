"""The loop of rounds: fit, pool, measure the error, and go on while it and the budget allow."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dataworth.compute.engine import Arrays, Engine, Shard, one_thread
from dataworth.compute.progress import Progress
from dataworth.games.learners.predicting import Predictor
from dataworth.shapley.keys import hashed
from dataworth.shapley.stopping import Stopping
from dataworth.valuation.pooled.blend import LINEAR_BIAS, USUAL_BIAS, Blend, blend
from dataworth.valuation.pooled.budget import Allowance, cut_into_shards, pilot, proportions, top_up
from dataworth.valuation.pooled.evidence import PooledSums
from dataworth.valuation.pooled.features import Traits
from dataworth.valuation.pooled.regression import regress
from dataworth.valuation.pooled.shard import BATCH, PooledJob
from dataworth.valuation.pooled.sizes import Strata

MIN_GROWTH, MAX_GROWTH = 1.5, 4.0
# A round that would leave less than this share of itself unspent takes the rest too.
LAST_SCRAP = 0.5
# Fewer fits than this in a stratum may show too little noise to be believed.
FEWEST_FITS = 48
# Each round draws every subset again, twice.
POOLING_SECONDS_A_ROW = 5e-9


def make_job(predictor: Predictor, seed: int, stream: int = 0) -> PooledJob:
    salts = np.random.SeedSequence([seed, stream]).generate_state(2, np.uint64)
    identities = hashed(predictor.metric.problem.identities[predictor.rows], salts[0])
    return PooledJob(predictor, Strata.of(len(identities)), identities, int(salts[1]))


def batch_costs(predictor: Predictor) -> np.ndarray:
    """The estimated seconds of a batch in each stratum."""
    middles = Strata.of(len(predictor.rows)).middles
    pooling = POOLING_SECONDS_A_ROW * len(predictor.rows)
    return BATCH * np.array([predictor.seconds(int(size)) + pooling for size in middles])


class Pooling:
    """A run of rounds. `mean` is the mean value, and `deadline` is on the wall clock."""

    def __init__(
        self,
        job: PooledJob,
        mean: float,
        stopping: Stopping,
        budget: Allowance,
        deadline: float | None = None,
        usual_bias: float | None = None,
    ) -> None:
        self.job, self.mean, self.budget, self.deadline = job, mean, budget, deadline
        self.target, self.pace = stopping.precision, stopping.pace
        self.usual_bias = usual_bias or (LINEAR_BIAS if job.predictor.is_linear else USUAL_BIAS)
        self.evidence, self.costs = PooledSums(job.strata, job.n_sums), batch_costs(job.predictor)
        # Under a limit on fits alone, all fits cost the same.
        by_fits = np.isinf(budget.seconds) and deadline is None
        self.prices = np.ones_like(self.costs) if by_fits else self.costs
        self.drawn = np.zeros(len(self.costs), np.int64)
        self.sampled = np.zeros(len(self.costs), bool)
        self.blended: Blend | None = None
        self.history: list[Progress] = []
        self._shape = np.ones(len(self.costs))
        self._round_started = self._round_cost = self._pooling_seconds = 0.0

    def run(self, engine: Engine) -> None:
        while not self.converged and (shards := engine.plan(self._plan)):
            engine.aggregate(partial(self._aggregate, engine.run_shards(self.job, shards)))
            engine.on_round(self.history[-1])

    @property
    def converged(self) -> bool:
        enough = self.sampled.all() and self.evidence.n_fits >= FEWEST_FITS * len(self.costs)
        return bool(self.target and enough and self.error() <= self.target)

    def values(self) -> np.ndarray:
        return self.mean + (
            self.blended.values if self.blended else np.zeros(self.job.strata.n_rows)
        )

    def variances(self) -> np.ndarray:
        if not (blended := self._measured()):
            return np.full(self.job.strata.n_rows, np.inf)
        labels, problem = self.job.predictor.labels, self.job.predictor.metric.problem
        codes = labels if problem.n_classes else np.zeros(len(labels), np.intp)
        return self._with_missing_sizes(blended.variances(codes), blended.values**2)

    def error(self, growth: float = 1) -> float:
        """‖values − true values‖ / ‖true values‖, now or after `growth` times the fits."""
        if not (blended := self._measured()):
            return np.inf
        spread = blended.values @ blended.values
        # The true values hold what the features miss as well.
        size = spread + len(blended.values) * self.mean**2
        size += blended.steady_share * blended.squared_error()
        squared = self._with_missing_sizes(blended.squared_error(growth), spread)
        return float(np.sqrt(squared / size)) if size else 0.0

    def _measured(self) -> Blend | None:
        return self.blended if self.blended and (self.blended.noise or self.sampled.all()) else None

    def _with_missing_sizes(self, variance: Any, squares: Any) -> Any:
        """Sizes that were never fitted are taken to count as much as the rest, and all one way."""
        missing = np.mean(~self.sampled) / np.mean(self.sampled)
        return variance + missing**2 * (squares + variance)

    def _plan(self) -> list[Shard]:
        counts = self._next_counts() if self.history else pilot(self.costs, self._left())
        shards = cut_into_shards(self.job.strata, self.drawn, counts, self.costs, self._cutoff())
        self.drawn += counts
        self._round_started, self._round_cost = time.time(), float(counts @ self.costs)
        return shards

    def _next_counts(self) -> np.ndarray:
        left, n_drawn = self._left(), BATCH * self.drawn.sum()
        wanted = n_drawn * (np.clip(self._growth_needed(), MIN_GROWTH, MAX_GROWTH) - 1)
        counts = self._top_up(replace(left, fits=min(left.fits, wanted * (1 + LAST_SCRAP))))
        if BATCH * counts.sum() > wanted * (1 + 0.9 * LAST_SCRAP):
            counts = self._top_up(replace(left, fits=wanted))
        # What rounding leaves of a limit is not worth a round.
        return counts * (counts.sum() >= self.drawn.sum() / 50)

    def _top_up(self, budget: Allowance) -> np.ndarray:
        return top_up(self.drawn, self._shape, self.costs, budget)

    def _growth_needed(self) -> float:
        growths = (growth for growth in 1.3 ** np.arange(1, 40) if self.error(growth) < self.target)
        return next(growths, 1e5) if self.target else 1e5

    def _left(self) -> Allowance:
        seconds = self.budget.seconds - self.drawn @ self.costs
        if (cutoff := self._cutoff()) is not None:
            seconds = min(seconds, (cutoff - time.time()) / self.pace)
        return Allowance(self.budget.fits - BATCH * self.drawn.sum(), seconds)

    def _cutoff(self) -> float | None:
        """When fitting must end, so that pooling ends by the deadline."""
        return self.deadline and self.deadline - 2 * self._pooling_seconds

    def _aggregate(self, results: Iterator[Arrays]) -> None:
        n_before = self.evidence.n_fits
        # Merged in the shards' order, so that rounding does not depend on who finished first.
        for result in results:
            self.evidence.merge(result)
        fitted = time.time()
        self.pace = (fitted - self._round_started) / self._round_cost
        if self.evidence.n_fits > n_before and len(fits := self.evidence.fits()):
            self.sampled[fits["stratum"]] = True
            self._shape = proportions(fits, self.prices)
            traits = Traits.of(self.job.predictor.metric.problem, self.job.predictor.rows)
            with one_thread():
                found = regress(self.evidence.sums, fits, self.job.identities, traits)
                self.blended = blend(found, traits.classes, self.usual_bias)
            self._pooling_seconds = time.time() - fitted
        number, n_fits = len(self.history) + 1, self.evidence.n_fits
        self.history.append(Progress(number, n_fits, self.error(), self._seconds_left()))

    def _seconds_left(self) -> float:
        if self.converged:
            return 0.0
        left, wanted = self._left(), BATCH * self.drawn.sum() * (self._growth_needed() - 1)
        counts = self._top_up(replace(left, fits=min(left.fits, wanted)))
        return float(counts @ self.costs) * self.pace
