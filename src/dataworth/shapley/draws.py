"""Which draws a round makes. They carry on from those of the rounds before it.

Each kind of draw belongs to a *series*, and a draw is decided by the seed, its series and its
number there. Rounds and shards only say how far each series is taken. So two runs that share the
work out differently, or stop at different times, still have most of their draws in common.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dataworth.shapley.keys import GOLDEN_STEP, as_uniform, hashed, seed_key

# Short series would otherwise all fall into the first replicates.
REPLICATE_STEP = 37


class Picks(NamedTuple):
    """Of each draw: its kind, its series, and its number in that series."""

    kinds: np.ndarray
    series: np.ndarray
    numbers: np.ndarray

    @property
    def tickets(self) -> np.ndarray:
        """Numbers by which to deal the draws into replicates, each series evenly."""
        return self.numbers + REPLICATE_STEP * self.series


@dataclass(frozen=True)
class Stream:
    """The draws of one round from `start` on, before which each series has had `done`.

    `series` and `chances` are by kind. Each draw has each kind with its chance, and any run of
    draws has its share of them.
    """

    seed: int
    round: int
    series: np.ndarray
    chances: np.ndarray
    done: tuple[int, ...]
    start: int = 0

    def peek(self, n_draws: int) -> Picks:
        series = self._series(n_draws)
        kinds, numbers = np.empty((2, n_draws), np.int64)
        offsets = hashed(np.arange(len(self.done)), seed_key(self.seed, "kinds"))
        for one in np.unique(series):
            places, own = np.flatnonzero(series == one), np.flatnonzero(self.series == one)
            numbers[places] = self.done[one] + np.arange(len(places))
            kinds[places] = own[_choose(self.chances[own], offsets[one], numbers[places])]
        return Picks(kinds, series, numbers)

    def after(self, n_draws: int) -> "Stream":
        done = self.done + np.bincount(self._series(n_draws), minlength=len(self.done))
        return replace(self, done=tuple(done.tolist()), start=self.start + n_draws)

    def _series(self, n_draws: int) -> np.ndarray:
        offset = seed_key(self.seed, "series", self.round)
        steps = self.start + np.arange(n_draws)
        return _choose(np.bincount(self.series, self.chances), offset, steps)


def _choose(chances: np.ndarray, offset: np.uint64, steps: np.ndarray) -> np.ndarray:
    limits = np.cumsum(chances)
    points = as_uniform(offset + steps.astype(np.uint64) * GOLDEN_STEP)
    return np.searchsorted(limits / limits[-1], points, side="right")
