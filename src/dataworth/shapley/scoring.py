"""Score the orderings of a shard, within a deadline if it has one."""

import time
from typing import NamedTuple

import numpy as np

from dataworth.shapley.game import replace_failures
from dataworth.shapley.removals import marginals_by_removal
from dataworth.shapley.sampling import Job

# Ghorbani and Zou truncate after more than five steps in a row within the tolerance.
STEPS_WITHIN_TOLERANCE = 6
# The clock is read after this part of the time left, but work is not cut finer than these seconds.
PART_OF_TIME_LEFT, SHORTEST_STEP = 1 / 8, 0.03


class Deadline(NamedTuple):
    """`at` is by `time.time`, which workers share. `pace` is real seconds an estimated second."""

    at: float
    pace: float


class OutOfTimeError(Exception):
    """The deadline has passed, and the draws in hand are given up."""


class Scorer:
    def __init__(self, job: Job, deadline: Deadline | None) -> None:
        self.job, self.deadline = job, deadline
        self.n_fits = self.n_failures = 0
        self.started, self.spent = time.time(), 0.0

    def allowance(self) -> float:
        """Estimated seconds of work that may be done before the clock is read again."""
        if self.deadline is None:
            return np.inf
        now = time.time()
        if now >= self.deadline.at:
            raise OutOfTimeError
        if not self.spent:
            return 0.0
        pace = max(self.deadline.pace, (now - self.started) / self.spent)
        step = max(SHORTEST_STEP, PART_OF_TIME_LEFT * (self.deadline.at - now))
        return min(2 * self.spent, step / pace)

    def worths(
        self, orders: np.ndarray, first: int, seconds: float, rng: np.random.Generator
    ) -> np.ndarray:
        """As `Game.worths`, with failures replaced. One ordering takes the estimated `seconds`."""
        sampling, depth = self.job.sampling, orders.shape[1]
        a_prefix = len(orders) * seconds / (depth - first + 1)
        if sampling.truncation == "tolerance":
            return self._until_close(orders, a_prefix / len(orders), rng)
        stretches: list[np.ndarray] = []
        while first <= depth:
            # A random game draws anew in each call, so its orderings cannot be cut.
            whole = len(orders) > 1 or sampling.ends is None
            last = depth if whole else min(depth, first + self._n_affordable(a_prefix) - 1)
            stretches.append(self._stretch(orders[:, :last], first, a_prefix, rng))
            first = last + 1
        worths = np.hstack(stretches)
        if sampling.ends is not None and depth == self.job.game.n_players:
            # One number for the whole set, whatever path a solver took to it, keeps the sum exact.
            worths[:, -1] = sampling.ends[1]
        return worths

    def marginals(self, subsets: np.ndarray, seconds: float, keys: np.ndarray) -> np.ndarray:
        """What each subset loses without each of its players. One takes the estimated `seconds`."""
        found = [marginals_by_removal(self.job, *draw) for draw in zip(subsets, keys, strict=True)]
        self.n_fits += subsets.size + len(subsets)
        self.n_failures += sum(n_failures for _, n_failures in found)
        self.spent += seconds * len(subsets)
        return np.array([marginals for marginals, _ in found])

    def _n_affordable(self, a_prefix: float) -> int:
        return int(np.clip(self.allowance() / a_prefix, 1, self.job.game.n_players + 1))

    def _stretch(
        self, orders: np.ndarray, first: int, a_prefix: float, rng: np.random.Generator
    ) -> np.ndarray:
        ends, worths = self.job.sampling.ends, self.job.game.worths(orders, first, rng)
        worths, n_failures = replace_failures(worths, worths[:, :1] if ends is None else ends[0])
        self.n_fits += worths.size - (0 if first else len(orders))
        self.n_failures += n_failures
        self.spent += a_prefix * worths.shape[1]
        return worths

    def _until_close(
        self, orders: np.ndarray, a_fit: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Algorithm 1 of Ghorbani and Zou: an ordering is dropped once it scores like the whole."""
        sampling, depth = self.job.sampling, orders.shape[1]
        assert sampling.ends is not None
        baseline, score = sampling.ends
        worths = np.full((len(orders), depth + 1), baseline)
        streaks = np.zeros(len(orders), int)
        first = 1
        while first <= depth and len(live := np.flatnonzero(streaks < STEPS_WITHIN_TOLERANCE)):
            # Longer stretches spare a kernel its restarts, and waste at most an eighth of the fits.
            length = max(STEPS_WITHIN_TOLERANCE, first // 8)
            last = min(depth, first + min(length, self._n_affordable(a_fit * len(live))) - 1)
            stretch = self._stretch(orders[live, :last], first, a_fit * len(live), rng)
            for size, worth in enumerate(stretch.T, first):
                going = streaks[live] < STEPS_WITHIN_TOLERANCE
                worths[:, size] = worths[:, size - 1]
                worths[live[going], size] = worth[going]
                close = np.abs(worth - score) <= sampling.tolerance * abs(score)
                streaks[live[going]] = ((streaks[live] + 1) * close)[going]
            first = last + 1
        worths[:, first:] = worths[:, first - 1 : first]
        return worths
