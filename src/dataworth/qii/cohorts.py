"""Mean influence for many cohorts at once: exact where that is cheap, sampled in rounds otherwise.

Each cohort is a game of its own. They share their rounds, so that a thousand people cost no more
calls to the model, or tasks on a cluster, than one person does.

`shapley/rounds.py` plans one game, by depth of permutation. This loop plans by cohort: permutations
are whole or absent, each cohort stops by itself, and any may switch to enumeration.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dataworth.base.errors import InputError
from dataworth.compute.cutting import add_by_line, bundle, bundle_size, taper
from dataworth.compute.engine import Engine, count_shards
from dataworth.compute.progress import Progress
from dataworth.qii.measures import Measure
from dataworth.qii.paths import choose_measures, measure_of_sets
from dataworth.qii.shards import ExactShard, InfluenceJob, SampledShard
from dataworth.qii.system import System
from dataworth.shapley.exact import MAX_ENUMERATED
from dataworth.shapley.stopping import MAX_GROWTH
from dataworth.shapley.tally import Tally
from dataworth.shapley.weights import Shapley, Weights

# In estimated seconds: exact work that is always worth doing, and work that is refused.
CHEAP_SECONDS, MAX_SECONDS = 0.5, 6 * 3600
# The first round has more draws than the precision needs, if they cost next to nothing.
MIN_DRAWS, MAX_FREE_DRAWS = 100, 20_000
MARGIN = 1.15
# A flip that n draws do not show may have a chance of 3/n, which two standard errors must cover.
UNSEEN_FLIPS = 1.5


class Cohort(NamedTuple):
    """People by row number. The quantity is that they `keep` their decision, or are favoured."""

    people: np.ndarray
    keep: bool
    precision: float


@dataclass(frozen=True)
class CohortValues:
    """Arrays of shape (cohorts, width)."""

    values: np.ndarray
    stderr: np.ndarray
    exact: bool
    method: str
    n_pairs: int


def aggregate_influence(
    system: System, weights: Weights, cohorts: Sequence[Cohort], seed: int, engine: Engine
) -> CohortValues:
    """Shapley or Banzhaf values of every input, by the quickest path that gives them."""
    keeps = any(cohort.keep for cohort in cohorts)
    sampler, enumerator = choose_measures(system, weights, keeps)
    # A random model's total is not known from one reading of each row.
    adds_up = weights == Shapley() and not system.random
    return _CohortRounds(sampler, enumerator, cohorts, seed, adds_up).finish(engine)


def set_influence(
    system: System,
    sets: np.ndarray,
    cohorts: Sequence[Cohort],
    seed: int,
    engine: Engine,
    *,
    given: np.ndarray | None = None,
    strictness: Callable[[np.ndarray], np.ndarray] = np.ones_like,
) -> CohortValues:
    """What each row of the mask `sets` adds to the influence of `given`.

    `strictness(values)` says how many times smaller than `precision` each error must be.
    """
    measure = measure_of_sets(system, sets, given)
    enumerator = None if system.random else measure
    return _CohortRounds(measure, enumerator, cohorts, seed, False, strictness).finish(engine)


class _CohortRounds:
    def __init__(
        self,
        sampler: Measure,
        enumerator: Measure | None,
        cohorts: Sequence[Cohort],
        seed: int,
        adds_up: bool,
        strictness: Callable[[np.ndarray], np.ndarray] = np.ones_like,
    ) -> None:
        system = sampler.system
        self.adds_up, self.strictness = adds_up, strictness
        self.sizes = np.array([len(cohort.people) for cohort in cohorts])
        self.n_pairs = self.sizes * system.n_donors
        self.cohort_of = np.arange(len(cohorts)).repeat(self.sizes)
        self.precision = np.array([cohort.precision for cohort in cohorts]) * error_unit(system)
        free = min(CHEAP_SECONDS / 4 / (sampler.cost * len(cohorts)), MAX_FREE_DRAWS)
        # An event that 3/p draws do not show is rarer than p.
        with np.errstate(divide="ignore", over="ignore"):
            self.wanted = np.maximum(3 * error_unit(system) / self.precision, max(MIN_DRAWS, free))
        people = np.concatenate([cohort.people for cohort in cohorts])
        targets = system.decisions[people].astype(float)
        if (favoured := ~np.array([cohort.keep for cohort in cohorts])).any():
            targets[favoured[self.cohort_of]] = system.rule.favourable_target
        starts = np.append(0, np.cumsum(self.sizes))
        sweeps = (sampler.random and not system.random) & (self.n_pairs <= self.wanted)
        self.job = InfluenceJob(sampler, enumerator, people, targets, starts, sweeps, seed)
        self.tally = Tally.empty(len(cohorts), self.job.tally_width)
        self.values, self.stderr = np.zeros((2, len(cohorts), sampler.width))
        self.exact = np.zeros(len(cohorts), bool)
        self.exact_cost = self.n_pairs * (enumerator.block_cost if enumerator else np.inf)
        self.draw_cost = sampler.cost * (1 + sweeps)
        self.n_shards = 0

    def finish(self, engine: Engine) -> CohortValues:
        started, spent, round_number = time.monotonic(), 0.0, 0
        while True:
            to_enumerate, draws, cost = self._plan()
            if not cost:
                break
            if round_number and cost > CHEAP_SECONDS:
                left = (time.monotonic() - started) * cost / spent
                n_draws = int(self.tally.reached.sum())
                error = float(self.stderr.max())
                engine.on_round(Progress(round_number, n_draws, error, left, "draws"))
            self._run_round(to_enumerate, draws, cost, engine)
            spent, round_number = spent + cost, round_number + 1
        exact = bool(self.exact.all())
        measure = self.job.enumerator if exact and self.job.enumerator else self.job.sampler
        n_pairs = int(np.where(self.exact, self.n_pairs, self.tally.reached).sum())
        # Adding zero turns −0.0 into 0.0.
        return CohortValues(self.values + 0.0, self.stderr, exact, measure.method, n_pairs)

    def _plan(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Which cohorts to enumerate, how many draws each other one gets, and the cost of that."""
        if self.job.sampler.system.random and not self.precision.all():
            raise InputError(
                "The model decides at random, so no influence is exact: ask for a precision above "
                "0, or pass a function that returns the probability of its decision."
            )
        if self.job.enumerator is None and not self.precision.all():
            raise InputError(
                f"precision=0 scores every coalition, which takes at most {MAX_ENUMERATED} inputs, "
                f"not {self.job.sampler.width}: ask for a precision above 0."
            )
        step = np.where(self.job.sweeps, self.n_pairs, 1)
        draws = np.ceil(np.maximum(self.wanted - self.tally.reached, 0) / step) * step
        draws[self.exact] = 0
        cheap = self.exact_cost.sum() <= CHEAP_SECONDS
        to_enumerate = (draws > 0) & (cheap | (self.exact_cost <= 2 * draws * self.draw_cost))
        draws[to_enumerate] = 0
        cost = float(self.exact_cost[to_enumerate].sum() + draws @ self.draw_cost)
        if cost > MAX_SECONDS:
            raise InputError(
                f"These influences would take more than the limit of {MAX_SECONDS // 3600} hours: "
                "ask for a larger precision, or for fewer people."
            )
        return to_enumerate, draws.astype(np.int64), cost

    def _run_round(
        self, to_enumerate: np.ndarray, draws: np.ndarray, cost: float, engine: Engine
    ) -> None:
        exact, sampled = self._exact_shards(to_enumerate), self._sampled_shards(draws)
        size = bundle_size(len(exact) + len(sampled), cost)
        shards = [*bundle(exact, size, add_by_line), *bundle(sampled, size, add_by_line)]
        self.values[to_enumerate] = self.stderr[to_enumerate] = 0
        self.exact |= to_enumerate
        for result in engine.run_shards(self.job, shards):
            if "sums" in result:
                cohorts = self.cohort_of[result["lines"]]
                np.add.at(self.values, cohorts, result["sums"] / self.n_pairs[cohorts, None])
            else:
                self.tally.moments[:, result["lines"]] += result["moments"].swapaxes(0, 1)
                self.tally.reached[result["lines"]] += result["reached"]
        if draws.any():
            self._summarise(np.flatnonzero(draws))

    def _exact_shards(self, chosen: np.ndarray) -> list[ExactShard]:
        members = np.flatnonzero(chosen[self.cohort_of])
        if not len(members):
            return []
        n_shards, n_donors = count_shards(self.exact_cost[chosen].sum()), self.job.n_donors
        parts = np.array_split(members, min(n_shards, len(members)))
        edges = np.unique(np.linspace(0, n_donors, -(-n_shards // len(parts)) + 1).astype(int))
        return [
            ExactShard(tuple(part.tolist()), donors)
            for part in parts
            for donors in pairwise(edges.tolist())
        ]

    def _sampled_shards(self, draws: np.ndarray) -> list[SampledShard]:
        ends = np.cumsum(draws)
        shards = []
        for first, last in taper(int(ends[-1]), count_shards(draws @ self.draw_cost)):
            start, stop = np.clip(ends - draws, first, last), np.clip(ends, first, last)
            shift = self.tally.reached.astype(np.int64) - (ends - draws)
            runs = np.column_stack([np.arange(len(draws)), start + shift, stop + shift])
            shards.append(
                SampledShard(self.n_shards, tuple(map(tuple, runs[stop > start].tolist())))
            )
            self.n_shards += 1
        return shards

    def _summarise(self, cohorts: np.ndarray) -> None:
        width, draws = self.job.sampler.width, self.tally.reached[cohorts, None]
        _, means, squares = self.tally.moments[:, cohorts] / draws
        cuts = [width, 2 * width, 3 * width]
        values, noise, product, total = np.split(means, cuts, axis=1)
        _, variance, _, total_variance = np.split(squares - means**2, cuts, axis=1)
        rule, unexplained = self.job.sampler.system.rule, np.zeros(len(cohorts))
        may_miss_flips = ~self.job.sweeps[cohorts] & (not (rule.numeric or rule.probability))
        if self.adds_up:
            # The true total is known from the rows as they stand. As a control variate it makes
            # the values add up to it, and removes the part of their error that the total shows.
            covariance = product - noise * total
            varies = ~self.job.sweeps[cohorts, None] & (total_variance > 1e-12 * squares[:, -1:])
            slopes = np.divide(covariance, total_variance, np.zeros_like(values), where=varies)
            true_totals = self._true_totals()[cohorts]
            values = values - slopes * (total - true_totals[:, None])
            unexplained = may_miss_flips * np.abs(values.sum(axis=1) - true_totals)
            variance = variance - slopes * covariance
        self.values[cohorts] = values
        self.stderr[cohorts] = np.sqrt(np.maximum(variance, 0) / (draws - 2))
        judged = self.stderr * self.strictness(self.values)
        floor = may_miss_flips[:, None] * UNSEEN_FLIPS / draws
        self.stderr[cohorts] = np.maximum(self.stderr[cohorts], floor)
        for cohort, missing in zip(cohorts, unexplained, strict=True):
            precision = self.precision[cohort]
            growth = (judged[cohort].max() / precision) ** 2
            if missing > precision / 100:
                # The values cannot add up until a donor with a rare decision has been drawn.
                growth = max(growth, 2)
            if growth > 1:
                self.wanted[cohort] = self.tally.reached[cohort] * min(
                    MARGIN * growth, MAX_GROWTH**2
                )

    def _true_totals(self) -> np.ndarray:
        system, people, targets = self.job.sampler.system, self.job.people, self.job.targets
        population = system.rule.mean_worth(system.readings[: system.n_donors], targets)
        gains = system.own_worth(people, targets) - population
        return np.bincount(self.cohort_of, gains) / self.sizes


def error_unit(system: System) -> float:
    """What a precision of 1 means. A price cannot be sampled to a hundredth of a dollar."""
    spread = system.readings.std() if system.rule.numeric else 0
    return float(10 ** np.floor(np.log10(max(spread, 1))))
