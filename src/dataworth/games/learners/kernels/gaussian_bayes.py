"""Gaussian naive Bayes from running moments. Its logits are linear in x and in x squared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.compute.simd.compiling import kernel
from dataworth.games.learners.kernels.linear import IMPOSSIBLE, kernel_features
from dataworth.games.problem import Problem
from dataworth.models.known import AllowList, check_settings, unset

SETTINGS: AllowList = {"priors": unset, "var_smoothing": lambda share: share >= 1e-9}


@kernel
def _fit(
    X: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    smoothing: float,
    rows: np.ndarray,
    sizes: np.ndarray,
    fitted: np.ndarray,
) -> None:
    n_classes, n_columns, n_fitted = fitted.shape[1], X.shape[1], 0
    # Welford's sums for each class and, last, for all rows together, which are not weighted.
    counts = np.empty(n_classes + 1)
    means, squares = np.empty((n_classes + 1, n_columns)), np.empty((n_classes + 1, n_columns))
    for ordering in range(len(rows)):
        counts[:], means[:], squares[:] = 0.0, 0.0, 0.0
        for size in sizes[ordering]:
            for row in rows[ordering, int(counts[-1]) : size]:
                for label in (np.int64(labels[row]), n_classes):
                    weight = row_weights[row] if label < n_classes else 1.0
                    if not weight:
                        continue
                    counts[label] += weight
                    for column in range(n_columns):
                        offset = weight * (X[row, column] - means[label, column])
                        means[label, column] += offset / counts[label]
                        squares[label, column] += offset * (X[row, column] - means[label, column])
            if not size:
                continue
            floor, in_all = 0.0, counts[:-1].sum()
            for column in range(n_columns):
                floor = max(floor, smoothing * squares[-1, column] / size)
            for label in range(n_classes):
                model = fitted[n_fitted, label]
                if not floor or not counts[label]:
                    model[-1] = IMPOSSIBLE if floor else np.nan
                    continue
                constant = 0.0
                for column in range(n_columns):
                    variance = squares[label, column] / counts[label] + floor
                    model[column] = means[label, column] / variance
                    model[n_columns + column] = -0.5 / variance
                    constant += means[label, column] * model[column] + np.log(2 * np.pi * variance)
                model[-1] = np.log(counts[label] / in_all) - 0.5 * constant
            n_fitted += 1


@dataclass(frozen=True)
class GaussianBayesKernel:
    X: np.ndarray
    labels: np.ndarray
    row_weights: np.ndarray
    smoothing: float
    shape: tuple[int, int]

    def cost(self, depth: int, cells: float) -> float:
        return 5e-9 * depth * self.shape[0] * self.shape[1]

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        _fit(self.X, self.labels, self.row_weights, self.smoothing, rows, sizes, weights)


def gaussian_bayes_kernel(estimator: Any, problem: Problem) -> tuple[GaussianBayesKernel, Any]:
    """The kernel and its validation features. Declines a setting that asks for another model."""
    check_settings(estimator, SETTINGS)
    X, X_valid = kernel_features(problem)
    shape = (problem.n_classes, 2 * problem.n_columns + 1)
    rows = np.ascontiguousarray(X), problem.y, problem.weights_or_ones()
    kernel = GaussianBayesKernel(*rows, float(estimator.var_smoothing), shape)
    return kernel, np.hstack([X_valid, X_valid**2])
