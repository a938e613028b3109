"""The learner for every kernel whose model is linear in some features."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from dataworth.games.learner import Learner
from dataworth.games.learners.kernels.batches import sizes_of
from dataworth.games.metrics.linear import LinearScorer
from dataworth.games.metrics.predictions import Logits
from dataworth.games.problem import Problem, as_matrix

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

    def cost(self, depth: int, cells: float) -> float:
        """Estimated seconds to fit every prefix, with this many non-zero cells a row."""
        ...

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        """Fill zeroed `weights` with a model for each positive size; NaN where it cannot."""
        ...


@dataclass(frozen=True)
class LinearLearner:
    """`plain` is the same estimator on the generic path, for subsets that the kernel declines."""

    kernel: Kernel
    scorer: LinearScorer
    plain: Learner
    cells_a_row: float

    carries_fit = True

    @property
    def releases_gil(self) -> bool:
        return self.scorer.metric.formula is not None

    def cost(self, depth: int) -> float:
        metric = self.scorer.metric
        outputs = self.kernel.shape[0] * len(metric.problem.y_valid)
        scoring = outputs * (1.5e-9 + 4e-11 * self.cells_a_row) + 2e-9 * np.prod(self.kernel.shape)
        return self.kernel.cost(depth, self.cells_a_row) + depth * (
            float(scoring) + metric.extra_seconds
        )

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
            scores[declined] = self.plain.scores(rows, sizes_of(sizes, declined))
        return scores


def kernel_predictions(
    kernel: Kernel, features: Any, classes: np.ndarray | None, subset: np.ndarray
) -> np.ndarray:
    """Of the model of one subset: each class's probability, or a column of numbers."""
    weights = np.zeros((1, *kernel.shape))
    kernel.fit(subset.astype(np.int32)[None], np.array([[len(subset)]]), weights)
    table = features if sparse.issparse(features) else np.asarray(features, np.float64)
    logits = table @ weights[0, :, :-1].T + weights[0, :, -1]
    return logits if classes is None else Logits(logits, classes).predict_proba(None)


def kernel_features(problem: Problem, free_intercept: bool = True) -> tuple[Any, Any]:
    """Both tables in float64, with each column's median, or a commoner extreme, moved to zero.

    A free intercept absorbs the shift. Kernels skip zeros, which scaling one-hot or mostly-zero
    columns has hidden, and a column far from zero costs them digits.
    """
    if sparse.issparse(problem.X) or sparse.issparse(problem.X_valid):
        return as_matrix(problem.X), as_matrix(problem.X_valid)
    X, X_valid = (np.asarray(table, np.float64) for table in (problem.X, problem.X_valid))
    if not free_intercept:
        return X, X_valid
    ordered = np.sort(X_valid[:1000], axis=0)
    origin = ordered[len(ordered) // 2]
    for end in (ordered[0], ordered[-1]):
        n_at_end = (ordered == end).sum(axis=0)
        commoner = (n_at_end > len(ordered) / 10) & (n_at_end > (ordered == origin).sum(axis=0))
        origin = np.where(commoner, end, origin)
    return X - origin, X_valid - origin
