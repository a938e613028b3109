"""Guess what a logistic model is worth without each of its rows.

A guess costs the same however many rows there are, while a fit passes over them all. The sampler
checks a few guesses, drawn at random, against real fits, which takes out whatever bias they have.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.games.learner import RowGame
from dataworth.games.learners.kernels.linear import LinearLearner
from dataworth.games.learners.kernels.logistic.kernel import LogisticKernel
from dataworth.games.learners.kernels.logistic.newton import Newton
from dataworth.games.learners.kernels.logistic.span import SpanLearner
from dataworth.shapley.game import Guesses

# The side of the largest matrix that is inverted.
MAX_SIDE = 3000
# A guess's error grows about as this power of the loss that its step gains.
DOUBT_POWER = 0.6
# Without one of so few rows of a class, the model is another one, which no step finds.
LAST_OF_CLASS, SURE_TO_MISS = 2, 1e3
# A fit from nothing costs as much as so many along a prefix.
COLD_FITS = 60


@dataclass(frozen=True)
class LogisticRemovals:
    game: RowGame
    learner: LinearLearner
    kernel: LogisticKernel

    def cost(self, size: int) -> float:
        (width, n_columns), learner = self.kernel.shape, self.learner
        side = min(size, n_columns) if width == 1 else width * n_columns
        if side > MAX_SIDE:
            return np.inf
        a_fit = 2 * self.kernel.cost(size, learner.cells_a_row) / size
        a_step = width * n_columns * (5e-9 * width + 8e-11 * side)
        return 1e-3 + COLD_FITS * a_fit + 6e-11 * side**3 + size * (a_step + learner.cost(1))

    def guess(self, subset: np.ndarray) -> Guesses:
        metric, size = self.game.metric, len(subset)
        counts, weights = metric.problem.class_counts(subset), np.zeros((1, *self.kernel.shape))
        if np.count_nonzero(counts) > 1:
            self.kernel.fit(subset[None], np.array([[size]]), weights)
            with suppress(FloatingPointError, np.linalg.LinAlgError):
                worth, without, doubts = self._stepped(subset, weights)
                last = counts[metric.problem.y[subset]] <= LAST_OF_CLASS
                return Guesses(worth, without, np.where(last, SURE_TO_MISS * doubts.max(), doubts))
        # No guess is as unbiased as a good one.
        worth = float(self.game.worths_of(subset[None], np.array([[size]]))[0, 0])
        return Guesses(worth, np.full(size, worth), np.ones(size))

    def _stepped(self, subset: np.ndarray, weights: np.ndarray) -> Guesses:
        metric, score = self.game.metric, self.learner.scorer.score
        scores, gains = [score(_finite(weights))], []
        for steps, gained in Newton(self.kernel.training, subset, weights[0]).steps():
            scores.append(score(_finite(weights + steps)))
            gains.append(gained)
        worths = _finite(np.concatenate(scores))
        worths = np.maximum(worths, metric.baseline) if metric.floored else worths
        return Guesses(float(worths[0]), worths[1:], np.concatenate(gains) ** DOUBT_POWER)


def _finite(numbers: np.ndarray) -> np.ndarray:
    if not np.isfinite(numbers).all():
        raise FloatingPointError
    return numbers


def removals_of(game: Any) -> LogisticRemovals | None:
    """For a game whose players are the rows of a logistic kernel, and for no other."""
    if type(game) is not RowGame:
        return None
    learner = game.learner.primal if isinstance(game.learner, SpanLearner) else game.learner
    if isinstance(learner, LinearLearner) and isinstance(learner.kernel, LogisticKernel):
        return LogisticRemovals(game, learner, learner.kernel)
    return None
