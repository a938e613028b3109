"""Ridge regression, updated exactly as each row arrives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.games.kernels.linear import kernel_features
from dataworth.games.problem import Problem, Rows, as_rows
from dataworth.games.simd.compiling import kernel

# The smaller of rows and columns: the kernel keeps a square matrix of that size.
MAX_RANK = 8192


def _primal(
    matrix: Rows,
    y: np.ndarray,
    alpha: float,
    centre: bool,
    rows: np.ndarray,
    sizes: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Recursive least squares in Potter's square-root form, which survives unscaled columns."""
    starts, columns, values = matrix
    n_columns, n_fitted = fitted.shape[2] - 1, 0
    root, vectors = np.empty((n_columns, n_columns)), np.empty((5, n_columns))
    means, weights, offset, projected, gain = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
    )
    for ordering in range(len(rows)):
        root[:], vectors[:] = 0.0, 0.0
        for column in range(n_columns):
            root[column, column] = 1 / np.sqrt(alpha)
        mean_y, n_rows = 0.0, 0
        for size in sizes[ordering]:
            while n_rows < size:
                row = rows[ordering, n_rows]
                n_rows += 1
                for column in range(n_columns):
                    offset[column], gain[column] = -means[column], 0.0
                for cell in range(starts[row], starts[row + 1]):
                    offset[columns[cell]] += values[cell]
                # Welford: about the running means, a new row counts (n - 1) / n times.
                share, surprise, inflation = centre / n_rows, y[row] - mean_y, 1.0
                mean_y += share * surprise
                for line in range(n_columns):
                    total = 0.0
                    for column in range(n_columns):
                        total += root[line, column] * offset[column]
                    projected[line] = total * (1 - share)
                    inflation += total * projected[line]
                    for column in range(n_columns):
                        gain[column] += total * root[line, column]
                for column in range(n_columns):
                    surprise -= offset[column] * weights[column]
                    means[column] += share * offset[column]
                damping = 1 / (inflation + np.sqrt(inflation))
                for line in range(n_columns):
                    weights[line] += gain[line] * (surprise * (1 - share) / inflation)
                    scale = damping * projected[line]
                    for column in range(n_columns):
                        root[line, column] -= scale * gain[column]
            if size:
                intercept = mean_y
                for column in range(n_columns):
                    fitted[n_fitted, 0, column] = weights[column]
                    intercept -= means[column] * weights[column]
                fitted[n_fitted, 0, -1] = intercept
                n_fitted += 1


def _dual(
    matrix: Rows,
    y: np.ndarray,
    alpha: float,
    centre: bool,
    rows: np.ndarray,
    sizes: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Grow a Cholesky factor of the Gram matrix: cheaper while rows are fewer than columns."""
    starts, columns, values = matrix
    depth, n_fitted = rows.shape[1], 0
    lower, dense = np.empty((depth, depth)), np.zeros(fitted.shape[2])
    targets, ones, duals = np.empty(depth), np.empty(depth), np.empty(depth)
    for ordering in range(len(rows)):
        order, n_rows, along, length = rows[ordering], 0, 0.0, 0.0
        for size in sizes[ordering]:
            while n_rows < size:
                row = order[n_rows]
                for cell in range(starts[row], starts[row + 1]):
                    dense[columns[cell]] = values[cell]
                target, one = y[row], 1.0
                for line in range(n_rows + 1):
                    total = 0.0
                    for cell in range(starts[order[line]], starts[order[line] + 1]):
                        total += dense[columns[cell]] * values[cell]
                    for column in range(line):
                        total -= lower[line, column] * lower[n_rows, column]
                    if line < n_rows:
                        lower[n_rows, line] = total = total / lower[line, line]
                        target, one = target - total * targets[line], one - total * ones[line]
                    else:
                        lower[line, line] = total = np.sqrt(total + alpha)
                        targets[line], ones[line] = target / total, one / total
                for cell in range(starts[row], starts[row + 1]):
                    dense[columns[cell]] = 0.0
                along, length = along + targets[n_rows] * ones[n_rows], length + ones[n_rows] ** 2
                n_rows += 1
            if size:
                model = fitted[n_fitted, 0]
                model[-1] = intercept = centre * along / length
                for line in range(size):
                    duals[line] = targets[line] - intercept * ones[line]
                for line in range(size - 1, -1, -1):
                    dual = duals[line] / lower[line, line]
                    for column in range(line):
                        duals[column] -= dual * lower[line, column]
                    for cell in range(starts[order[line]], starts[order[line] + 1]):
                        model[columns[cell]] += dual * values[cell]
                n_fitted += 1


# Sums may be reordered, so that they vectorise.
_fit_primal, _fit_dual = (kernel(fit, fastmath={"reassoc", "contract"}) for fit in (_primal, _dual))


@dataclass(frozen=True)
class RidgeKernel:
    matrix: Rows
    y: np.ndarray
    alpha: float
    centre: bool
    shape: tuple[int, int]

    def _is_wide(self, depth: int) -> bool:
        # The Gram matrix loses digits to large cells, so narrow tables always take the primal form.
        return depth < self.shape[1] and self.shape[1] > 100

    def cost(self, depth: int, cells: float) -> float:
        a_row = depth * (depth / 3 + 5 * cells) if self._is_wide(depth) else self.shape[1] ** 2
        return 3e-10 * depth * a_row

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        fit = _fit_dual if self._is_wide(rows.shape[1]) else _fit_primal
        fit(self.matrix, self.y, self.alpha, self.centre, rows, sizes, weights)


def ridge_kernel(estimator: Any, problem: Problem) -> tuple[RidgeKernel, Any] | None:
    """The kernel and its validation features, unless a setting asks for a different model."""
    plain = np.ndim(estimator.alpha) == 0 and estimator.alpha >= 1e-6 and not estimator.positive
    to_optimum = estimator.max_iter is None and estimator.tol <= 1e-4
    if not (plain and to_optimum and min(problem.n_rows, problem.n_columns) <= MAX_RANK):
        return None
    shape = (1, problem.n_columns + 1)
    settings = float(estimator.alpha), bool(estimator.fit_intercept)
    X, X_valid = kernel_features(problem, estimator.fit_intercept)
    return RidgeKernel(as_rows(X), problem.y, *settings, shape), X_valid
