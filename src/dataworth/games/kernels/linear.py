"""The learner for every kernel whose model is linear in some features."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dataworth.games.learner import Learner
from dataworth.games.metrics.linear import LinearScorer

# Weights are scored in batches that fit the cache. One long ordering is cut only to bound memory,
# because a kernel starts afresh on each piece.
WEIGHTS_A_BATCH, WEIGHTS_A_PIECE = 1 << 18, 1 << 23
# The logit of a class that a subset does not hold.
IMPOSSIBLE = -1e30


class Kernel(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """Of one model's weights: outputs, and features with the intercept last."""
        ...

    def cost(self, depth: int) -> float: ...

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        """Fill zeroed `weights` with a model for each positive size; NaN where it cannot."""
        ...


@dataclass(frozen=True)
class LinearLearner:
    """`plain` is the same estimator on the generic path, for subsets that the kernel declines."""

    kernel: Kernel
    scorer: LinearScorer
    plain: Learner

    def cost(self, depth: int) -> float:
        return self.kernel.cost(depth) + depth * self.scorer.cost(self.kernel.shape[0])

    def scores(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        n_weights = self.kernel.shape[0] * self.kernel.shape[1]
        batch = max(1, WEIGHTS_A_BATCH // (n_weights * sizes.shape[1]))
        piece = max(8, WEIGHTS_A_PIECE // n_weights)
        scores = [
            self._scores(
                rows[at : at + batch], sizes[at : at + batch, start : start + piece].copy()
            )
            for at in range(0, len(rows), batch)
            for start in range(0, sizes.shape[1], piece)
        ]
        return np.concatenate(scores)

    def _scores(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        weights = np.zeros((np.count_nonzero(sizes), *self.kernel.shape))
        self.kernel.fit(rows, sizes, weights)
        scores = self.scorer.score(weights)
        declined = np.isnan(weights[:, 0, -1]) | ~np.isfinite(scores)
        if declined.any():
            left = np.zeros_like(sizes)
            left[sizes > 0] = sizes[sizes > 0] * declined
            scores[declined] = self.plain.scores(rows, left)
        return scores
