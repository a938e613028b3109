"""Multinomial naive Bayes from running counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.compute.simd.compiling import kernel
from dataworth.games.learners.kernels.linear import IMPOSSIBLE
from dataworth.games.problem import Problem, SparseRows, as_rows
from dataworth.models.known import AllowList, anything, check_settings, unset

SETTINGS: AllowList = {
    "alpha": lambda alpha: np.ndim(alpha) == 0 and alpha >= 1e-10,
    "class_prior": unset,
    "fit_prior": anything,
    "force_alpha": anything,
}


@kernel
def _fit(
    matrix: SparseRows,
    labels: np.ndarray,
    row_weights: np.ndarray,
    alpha: float,
    fit_prior: bool,
    rows: np.ndarray,
    sizes: np.ndarray,
    fitted: np.ndarray,
) -> None:
    starts, columns, values = matrix
    n_classes, n_columns, n_fitted = fitted.shape[1], fitted.shape[2] - 1, 0
    counts, logarithms = np.empty((n_classes, n_columns)), np.empty((n_classes, n_columns))
    class_rows, class_counts = np.empty(n_classes), np.empty(n_classes)
    # Without a fitted prior, a class whose rows weigh nothing is as likely as any other.
    met = np.empty(n_classes, np.bool_)
    for ordering in range(len(rows)):
        met[:] = False
        counts[:], logarithms[:] = alpha, np.log(alpha)
        class_rows[:], class_counts[:], n_rows = 0.0, alpha * n_columns, 0
        for size in sizes[ordering]:
            if not size:
                continue
            for row in rows[ordering, n_rows:size]:
                label, weight = labels[row], row_weights[row]
                class_rows[label] += weight
                met[label] = True
                for cell in range(starts[row], starts[row + 1]):
                    counts[label, columns[cell]] += weight * values[cell]
                    class_counts[label] += weight * values[cell]
                    logarithms[label, columns[cell]] = np.log(counts[label, columns[cell]])
            n_rows, n_present, in_all = size, np.count_nonzero(met), class_rows.sum()
            for label in range(n_classes):
                model, total = fitted[n_fitted, label], np.log(class_counts[label])
                for column in range(n_columns):
                    model[column] = logarithms[label, column] - total
                prior = (
                    np.log(class_rows[label]) - np.log(in_all) if fit_prior else -np.log(n_present)
                )
                model[-1] = max(prior, IMPOSSIBLE) if met[label] else IMPOSSIBLE
            n_fitted += 1


@dataclass(frozen=True)
class MultinomialBayesKernel:
    matrix: SparseRows
    labels: np.ndarray
    row_weights: np.ndarray
    alpha: float
    fit_prior: bool
    shape: tuple[int, int]

    def cost(self, depth: int, cells: float) -> float:
        return 2e-9 * depth * self.shape[0] * self.shape[1]

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        _fit(
            self.matrix,
            self.labels,
            self.row_weights,
            self.alpha,
            self.fit_prior,
            rows,
            sizes,
            weights,
        )


def multinomial_bayes_kernel(
    estimator: Any, problem: Problem
) -> tuple[MultinomialBayesKernel, Any]:
    """The kernel and its validation features. Declines a setting that asks for another model."""
    check_settings(estimator, SETTINGS)
    settings = float(estimator.alpha), bool(estimator.fit_prior)
    shape = (problem.n_classes, problem.n_columns + 1)
    rows = as_rows(problem.X), problem.y, problem.weights_or_ones()
    return MultinomialBayesKernel(*rows, *settings, shape), problem.X_valid
