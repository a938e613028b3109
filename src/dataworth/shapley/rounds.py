"""The loop of rounds: plan shards, run them, aggregate, and go on until the values settle."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dataworth.compute.cutting import bundle, bundle_size, taper
from dataworth.compute.engine import Arrays, Engine, Shard, count_shards
from dataworth.compute.progress import Progress
from dataworth.shapley.budget import WorkLimit
from dataworth.shapley.draws import Stream
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.forecast import fits_for_totals, usual_fits
from dataworth.shapley.game import Game
from dataworth.shapley.sampling import FEW_PLAYERS, Job, Sampling
from dataworth.shapley.shard import DrawShard, scheme_of
from dataworth.shapley.stopping import (
    MAX_GROWTH,
    MOSTLY_NOISE,
    Stopping,
    growth_to,
    is_negligible,
    next_growth,
    relative_movement,
)
from dataworth.shapley.summary import Average
from dataworth.shapley.sums import Sums
from dataworth.shapley.trust import MIN_DRAWS, growth_to_trust, next_trust, trusts_totals

# The first round: whole permutations of few players or of many, subsets, or fits along prefixes.
FEW_PLAYERS_PILOT, WHOLE_PILOT, SUBSETS_PILOT, PREFIXES_PILOT = 100, 3, 150, 4000
AFTER_PILOT = 3
# Subsets are dear, so their design is renewed more often while it rests on fewer than so many.
LEARNING_SUBSETS = 5000
TOLERANCE_ROUND = 100
# A condition does not say how far off it is, so long rounds that wait for one grow by this little.
LONG_SECONDS, CAREFUL_GROWTH = 10, 1.2
# A shard returns, and may store, sums for every player, so it holds work in proportion.
PLAYERS_A_SECOND, ENOUGH_SHARDS = 10_000, 16


def sample_values(game: Game, sampling: Sampling, stopping: Stopping, engine: Engine) -> Estimate:
    """Estimate each player's value from random permutations or subsets."""
    run = _Run(Job(game, sampling), stopping)
    while not run.finished and (shards := engine.plan(run.plan)):
        engine.aggregate(partial(run.aggregate, engine.run_shards(run.job, shards)))
        engine.on_round(run.estimate.history[-1])
    return run.estimate


class _Run:
    def __init__(self, job: Job, stopping: Stopping) -> None:
        self.job, self.stopping, self.n_players = job, stopping, job.game.n_players
        self.scheme, self.budget = scheme_of(job), WorkLimit(stopping, self.n_players)
        self.adapts = job.sampling.subsets or job.sampling.truncates(self.n_players)
        empty = self._empty_sums()
        self.lessons, self.ends = empty.lessons, empty.ends
        self.average, self.pilot = Average(job), Average(job)
        self.estimate, self.finished = self.average.estimate(self.ends, 0, 0), False
        self.done = (0,) * (self.scheme.kinds.series.max() + 1)
        self._redesign()

    def _empty_sums(self) -> Sums:
        return Sums(self.job, self.job.classes(), self.scheme.lessons_shape)

    def _redesign(self) -> None:
        self.design, kinds = self.scheme.design(self.lessons), self.scheme.kinds
        self.chances = kinds.chances(np.array(self.design.rates))
        self.draw_seconds = float(self.chances @ kinds.seconds)
        self.draw_fits = float(self.chances @ kinds.fits)

    def plan(self) -> list[Shard]:
        number, fits = len(self.estimate.history), self.scheme.kinds.fits
        stream = Stream(
            self.job.sampling.seed, number, self.scheme.kinds.series, self.chances, self.done
        )
        wanted = self._pilot_draws() if not number else self._further_draws()
        n_draws = self.budget.afford(wanted, stream, fits, self.draw_fits, self.draw_seconds)
        deadline = self.budget.start_round(n_draws * self.draw_seconds)
        if not n_draws and self.job.sampling.ends is None and not self.ends[1].any():
            # However tight a limit, a random game's score takes a whole permutation.
            self.design = self.design._replace(rates=(1.0,) * len(self.design.rates))
            return [DrawShard(number, self.design, self.done, 0, 1)]
        if not (n_draws or number):
            # An empty round, so that every run has a history.
            return [DrawShard(number, self.design, self.done, 0, 0)]
        seconds = n_draws * self.draw_seconds
        usual = count_shards(seconds / self.job.sampling.shard_length)
        fewer = max(ENOUGH_SHARDS, count_shards(seconds * PLAYERS_A_SECOND / self.n_players))
        shards = []
        for start, stop in taper(n_draws, min(usual, fewer, n_draws)):
            shards.append(DrawShard(number, self.design, stream.done, start, stop, deadline))
            stream = stream.after(stop - start)
        self.done = stream.done
        return bundle(shards, bundle_size(len(shards), seconds))

    def _pilot_draws(self) -> float:
        if self.job.sampling.truncation == "tolerance":
            return TOLERANCE_ROUND
        if not self.adapts:
            return FEW_PLAYERS_PILOT if self.n_players <= FEW_PLAYERS else WHOLE_PILOT
        n_fits = SUBSETS_PILOT if self.job.sampling.subsets else max(PREFIXES_PILOT, self.n_players)
        most = self.budget.draws_left(self.draw_fits, self.draw_seconds) / (1 + AFTER_PILOT)
        return min(n_fits / self.draw_fits, max(most, MIN_DRAWS))

    def _further_draws(self) -> float:
        if self.job.sampling.truncation == "tolerance":
            return TOLERANCE_ROUND
        kept = self._kept()
        learning = self.job.sampling.subsets and kept.n_draws < LEARNING_SUBSETS
        most, as_many = AFTER_PILOT if learning else MAX_GROWTH, kept.work / self._draw_weight()
        growth = next_growth(self.estimate)
        if kept is self.pilot:
            return max(np.clip(growth, AFTER_PILOT, most) * as_many, MIN_DRAWS)
        growth = min(next_trust(kept, self.adapts) or growth, most)
        if as_many and not (self.stopping.waits or self.estimate.condition_met):
            growth = min(growth, max(CAREFUL_GROWTH, LONG_SECONDS / (as_many * self.draw_seconds)))
        return (growth - 1) * as_many

    def _draw_weight(self) -> float:
        """The work in a draw, in the unit of which the design makes the most."""
        return self.draw_fits if self.job.sampling.by_fits else self.draw_seconds

    def _kept(self) -> Average:
        """The pilot knew nothing of the game, so it is dropped once later rounds can replace it."""
        return self.pilot if self.average.work < self.pilot.work / 2 else self.average

    def aggregate(self, results: Iterator[Arrays]) -> None:
        sums, previous = self._empty_sums(), self.estimate
        # Merged in the shards' order, so that rounding does not depend on who finished first.
        for result in results:
            sums.merge(result)
        n_fits, n_failures = sums.fits_and_failures.tolist()
        self.budget.end_round(n_fits, sums.draws.sum() * self.draw_seconds)
        average = self.pilot if self.adapts and not previous.history else self.average
        known, shares = self.scheme.known_part(self.design), np.array(self.design.shares)
        average.add(sums, self._draw_weight(), known, shares)
        self.lessons += sums.lessons
        self.ends += sums.ends
        self._redesign()
        counts = previous.n_fits + n_fits, previous.n_failures + n_failures
        self.estimate = self._judge(self._kept().estimate(self.ends, *counts), previous)
        self.finished = self.estimate.converged or (
            self.estimate.condition_met and not self._is_worth_waiting()
        )
        progress = Progress(
            round=len(previous.history) + 1,
            n_fits=self.estimate.n_fits,
            precision=self.estimate.precision,
            seconds_left=0.0 if self.finished else self._seconds_left(),
        )
        self.estimate = replace(self.estimate, history=(*previous.history, progress))

    def _judge(self, estimate: Estimate, previous: Estimate) -> Estimate:
        stopping, kept = self.stopping, self._kept()
        # Early samples may show no variance.
        if not stopping.precision or kept is self.pilot:
            return estimate
        trusted = growth_to_trust(kept, self.adapts, stopping.precision) <= 1
        if trusted and is_negligible(estimate, self.scheme.whole_variance(self.lessons)):
            return replace(estimate, converged=True, negligible=True, condition_met=True)
        if self.job.sampling.truncation == "tolerance":
            full_round = self.budget.fits_left >= TOLERANCE_ROUND * self.n_players
            moved = relative_movement(previous.values, estimate.values)
            settled = (
                trusted and bool(previous.history) and full_round and moved < stopping.precision
            )
        else:
            settled = trusted and estimate.precision <= stopping.precision
        if not (settled or (not stopping.waits and trusts_totals(kept, self.adapts))):
            return estimate
        met = stopping.until is None or bool(stopping.until(estimate))
        return replace(estimate, converged=bool(settled and met), condition_met=met)

    def _draws_to_precision(self) -> float:
        """How many more it takes until the players' values are as precise as asked."""
        precision, kept = self.stopping.precision, self._kept()
        if not precision:
            return np.inf
        done = kept.work / self._draw_weight()
        growth = growth_to(precision, self.estimate)
        needed = max(done, 1) * max(growth, growth_to_trust(kept, self.adapts, precision))
        if self.estimate.precision > MOSTLY_NOISE:
            # Noise hides how large the values are, so other games are a better guide.
            usual = usual_fits(self.job, precision) / self.draw_fits
            needed = max(done * (MOSTLY_NOISE / precision) ** 2, min(needed, usual))
        return max(needed - done, 0)

    def _is_worth_waiting(self) -> bool:
        patience = self.stopping.patience(self.job.sampling.subsets)
        return self._draws_to_precision() * self.draw_seconds <= patience

    def _seconds_left(self) -> float:
        n_draws, n_fits = self._draws_to_precision(), self.estimate.n_fits
        if self.stopping.precision and not self._is_worth_waiting():
            n_left = max(fits_for_totals(self.job) - n_fits, (CAREFUL_GROWTH - 1) * n_fits)
            n_draws = n_left / self.draw_fits
        return self.budget.seconds_for(
            min(n_draws, self.budget.fits_left / self.draw_fits) * self.draw_seconds
        )
