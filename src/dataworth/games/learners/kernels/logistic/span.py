"""Logistic regression on wide, dense rows, fitted in the space that the rows span.

An L2 penalty keeps the weights in that space. In an orthonormal basis built row by row, the rows
are the Cholesky factor of their Gram matrix, so a prefix of k rows has k weights.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import safe_sparse_dot

from dataworth.games.learners.kernels.linear import LinearLearner
from dataworth.games.learners.kernels.logistic.kernel import LogisticKernel
from dataworth.games.metrics.linear import LinearScorer
from dataworth.games.problem import as_rows

MIN_CELLS_A_ROW = 100
PRODUCTS_A_BATCH = 1 << 24


@dataclass(frozen=True)
class SpanLearner:
    """`primal` takes the orderings that are too deep to gain. `X` has its kernel's features."""

    primal: LinearLearner
    kernel: LogisticKernel
    X: Any
    X_valid: Any

    carries_fit = True

    @property
    def releases_gil(self) -> bool:
        return self.primal.releases_gil

    def _max_depth(self) -> int:
        return int(min(4 * self.primal.cells_a_row, self.X.shape[1], 2048))

    def cost(self, depth: int) -> float:
        """Deep orderings cost more from their first row, so this rises by a step."""
        if depth > self._max_depth():
            return max(
                self.primal.cost(depth), self.cost(self._max_depth()) * depth / self._max_depth()
            )
        reduced = replace(self.kernel, shape=(self.kernel.shape[0], depth + 1))
        return (
            3e-4
            + 2.5e-5 * depth
            + replace(self.primal, kernel=reduced, cells_a_row=depth / 2).cost(depth)
        )

    def scores(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        if rows.shape[1] > self._max_depth() or sizes.shape[1] == 1:
            return self.primal.scores(rows, sizes)
        batch = max(1, PRODUCTS_A_BATCH // (max(self.X_valid.shape) * rows.shape[1]))
        scores = []
        for at in range(0, len(rows), batch):
            distinct, places = np.unique(rows[at : at + batch], return_inverse=True)
            products = safe_sparse_dot(self.X[distinct], self.X_valid.T, dense_output=True)
            for place, wanted in zip(places, sizes[at:], strict=False):
                if wanted[-1]:
                    place = place[: wanted[-1]]
                    scores.append(self._scores(distinct[place], products[place], wanted[None]))
        return np.concatenate(scores)

    def _scores(self, order: np.ndarray, products: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        X, kernel = self.X[order], self.kernel
        gram = safe_sparse_dot(X, X.T, dense_output=True)
        # A copy of an earlier row adds no direction, and would leave a pivot of zero.
        lower = np.linalg.cholesky(gram + np.diag(1e-11 * gram.diagonal() + 1e-100))
        valid = linalg.solve_triangular(lower, products, lower=True, check_finite=False).T
        intercept = np.full(len(order), float(kernel.fit_intercept))
        row_weights = kernel.training.row_weights
        training = kernel.training._replace(
            rows=as_rows(np.column_stack([lower, intercept])),
            labels=kernel.training.labels[order],
            dense=True,
            row_weights=row_weights[order] if len(row_weights) else row_weights,
        )
        reduced = replace(kernel, training=training, shape=(kernel.shape[0], len(order) + 1))
        weights = np.zeros((np.count_nonzero(sizes), *reduced.shape))
        reduced.fit(np.arange(len(order), dtype=np.int32)[None], sizes, weights)
        if np.isnan(weights[:, 0, -1]).any():
            return self.primal.scores(order[None], sizes)
        return LinearScorer(valid, self.primal.scorer.metric, kernel.shape[0]).score(weights)
