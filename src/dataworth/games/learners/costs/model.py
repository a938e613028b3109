"""The costs of one estimator in one game, for any number of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from dataworth.games.learners.costs.rules import price_of
from dataworth.games.learners.costs.shape import shape_of
from dataworth.games.metrics.metric import Metric

SIZES_PRICED = 100


@dataclass(frozen=True)
class Costs:
    """Estimated seconds at each of `sizes`: of a worth, and then as in `Price`."""

    sizes: np.ndarray
    worths: np.ndarray
    calls: np.ndarray
    rows: np.ndarray
    reading_calls: np.ndarray
    reading_rows: np.ndarray

    def of_worth(self, size: int) -> float:
        """To fit this many rows and score the validation rows."""
        return float(np.interp(size, self.sizes, self.worths))

    def of_prefixes(self, depth: int) -> float:
        """For the worth of every size up to `depth`."""
        sums = cumulative_trapezoid(self.worths, self.sizes, initial=0)
        return float(np.interp(depth, self.sizes, sums))

    def of_predicting(self, size: int, n_rows: int) -> float:
        return float(np.interp(size, self.sizes, self.calls + n_rows * self.rows))

    def of_reading_leaves(self, size: int, n_rows: int) -> float:
        """To convert a model of trees, and send this many rows down them."""
        return float(np.interp(size, self.sizes, self.reading_calls + n_rows * self.reading_rows))


def model_costs(estimator: Any, metric: Metric) -> Costs:
    problem = metric.problem
    sizes = np.unique(np.geomspace(1, problem.n_rows, SIZES_PRICED).round())
    shape, n_valid = shape_of(problem.X, problem.n_classes), len(problem.y_valid)
    price = price_of(estimator, sizes, shape)
    scoring = 3e-4 + metric.extra_seconds + n_valid * shape.outputs * 8e-8
    copying = 1e-7 * shape.outputs + 4e-9 * shape.stored + 2e-8 * shape.text_columns
    columns = np.broadcast_arrays(
        price.fit + price.call + n_valid * price.row + scoring,
        price.call,
        price.row,
        price.reading_call + price.call + 1e-3,
        price.reading_row + copying,
        sizes,
    )
    return Costs(np.r_[0, sizes], *(np.r_[column[0], column] for column in columns[:-1]))
