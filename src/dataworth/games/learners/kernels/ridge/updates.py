"""Ridge regression, updated exactly as each row arrives."""

import numpy as np

from dataworth.compute.simd.compiling import kernel
from dataworth.games.problem import SparseRows

# The weight that stands in for 0, where it is a divisor.
NEARLY_NOTHING = 1e-60


def _primal(
    matrix: SparseRows,
    y: np.ndarray,
    row_weights: np.ndarray,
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
        mean_y, in_all, n_rows = 0.0, 0.0, 0
        for size in sizes[ordering]:
            while n_rows < size:
                row = rows[ordering, n_rows]
                n_rows += 1
                if not row_weights[row]:
                    continue
                in_all += row_weights[row]
                for column in range(n_columns):
                    offset[column], gain[column] = -means[column], 0.0
                for cell in range(starts[row], starts[row + 1]):
                    offset[columns[cell]] += values[cell]
                # Welford: about the running means, the nth of equal rows counts (n - 1) / n times.
                share, surprise, inflation = (
                    centre * row_weights[row] / in_all,
                    y[row] - mean_y,
                    1.0,
                )
                counts = row_weights[row] * (1 - share)
                mean_y += share * surprise
                for line in range(n_columns):
                    total = 0.0
                    for column in range(n_columns):
                        total += root[line, column] * offset[column]
                    projected[line] = total * counts
                    inflation += total * projected[line]
                    for column in range(n_columns):
                        gain[column] += total * root[line, column]
                for column in range(n_columns):
                    surprise -= offset[column] * weights[column]
                    means[column] += share * offset[column]
                damping = 1 / (inflation + np.sqrt(inflation))
                for line in range(n_columns):
                    weights[line] += gain[line] * (surprise * counts / inflation)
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
    matrix: SparseRows,
    y: np.ndarray,
    row_weights: np.ndarray,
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
                        slack = alpha / max(row_weights[row], NEARLY_NOTHING)
                        lower[line, line] = total = np.sqrt(total + slack)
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
fit_primal, fit_dual = (kernel(fit, fastmath={"reassoc", "contract"}) for fit in (_primal, _dual))
