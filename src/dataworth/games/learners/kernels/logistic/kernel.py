"""Which `LogisticRegression` settings the kernel implements."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dataworth.compute.simd.lanes import LANES
from dataworth.compute.simd.products import is_dense
from dataworth.games.learners.kernels.batches import fit_the_rest, memberships, rows_in_use
from dataworth.games.learners.kernels.linear import kernel_features
from dataworth.games.learners.kernels.logistic.fit import Training, fit_subsets
from dataworth.games.learners.kernels.logistic.rounded import least_gain
from dataworth.games.problem import Problem, as_matrix, as_rows
from dataworth.models.known import AllowList, anything, check_settings

# What scikit-learn gives a setting that is on its way out, until the user sets it.
RETIRED = "deprecated"
# Not liblinear, which penalises the intercept.
SOLVERS = (
    "auto",
    "lbfgs",
    "newton-cg",
    "newton-cholesky",
    "newton-cd",
    "newton-cd-gram",
    "sag",
    "saga",
)
SETTINGS: AllowList = {
    **dict.fromkeys(("fit_intercept", "intercept_scaling", "n_jobs", "random_state"), anything),
    **dict.fromkeys(("verbose", "warm_start"), anything),
    "C": lambda C: C == RETIRED or C <= 1e6,
    "alpha": lambda alpha: alpha >= 1e-6,
    "class_weight": lambda given: not isinstance(given, dict) or min(given.values(), default=1) > 0,
    "dual": lambda dual: dual in (False, RETIRED),
    "l1_ratio": lambda ratio: not ratio,
    "penalty": lambda name: name in ("l2", RETIRED),
    "solver": lambda name: name in SOLVERS,
    # A loose stop is a regulariser of its own.
    "max_iter": lambda steps: steps >= 100,
    "tol": lambda tol: tol <= 1e-4,
}

# Along an ordering, logits end within 1e-6 to 1e-4 of the optimum. A subset fitted alone, for exact
# or leave-one-out values, has no sampling error to dwarf that, and is taken further.
TOLERANCE, TOLERANCE_ALONE = 1e-9, 1e-16
# With many classes and weights the last digits are slow, and a thousandth of a row's effect.
MANY_WEIGHTS, TOLERANCE_OF_MANY = 256, 1e-7
# Large subsets that differ in a tenth of their rows differ by far more than this leaves.
LARGE_CELLS, FAR_APART, TOLERANCE_APART = 1 << 18, 1.1, 1e-6
# As `members`, it leaves each subset a whole prefix.
PREFIXES = np.empty((0, 0), np.uint8)


@dataclass(frozen=True)
class LogisticKernel:
    training: Training
    fit_intercept: bool
    shape: tuple[int, int]

    def cost(self, depth: int, cells: float) -> float:
        columns = min(self.shape[1], cells * depth)
        if self.shape[0] > 1:
            # Beyond half full, rows lie in tiles, and further cells cost nothing.
            cells = min(cells, self.shape[1] / 2)
        a_step = (2 * cells + 20) * depth / 2 + columns * (30 + min(columns, depth) / 2)
        # Long rows leave the nearest cache, and seldom earn a preconditioner.
        a_step *= min(4, max(1, cells / 40))
        return depth * self.shape[0] * (2.7e-10 if self.shape[0] == 1 else 6e-10) * a_step

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        if sizes.shape[1] > 1:
            has_many = self.shape[0] > 1 and self.shape[0] * self.shape[1] >= MANY_WEIGHTS
            self._fit(rows, sizes, weights, TOLERANCE_OF_MANY if has_many else TOLERANCE)
        elif together := _side_by_side(rows, sizes):
            union, whole, members = together
            is_large = union.size * self.shape[1] > LARGE_CELLS
            far_apart = is_large and union.size > FAR_APART * sizes.max()
            tolerance = TOLERANCE_APART if far_apart else TOLERANCE_ALONE
            self._fit(union, whole, weights, tolerance, members)
            # One preconditioner may not suit eight subsets of badly scaled, separable rows.
            fit_the_rest(self._fit, rows, sizes, weights)
        else:
            self._fit(rows, sizes, weights)

    def _fit(
        self,
        rows: np.ndarray,
        sizes: np.ndarray,
        weights: np.ndarray,
        tolerance: float = TOLERANCE_ALONE,
        members: np.ndarray = PREFIXES,
    ) -> None:
        if self.training.dense:
            max_cells = (rows.shape[1] + LANES) * self.shape[1]
        else:
            starts = self.training.rows.starts
            max_cells = int((starts[1:][rows] - starts[rows]).sum(axis=1).max())
        fit_subsets(self.training, tolerance, max_cells, rows, sizes, members, weights)


def _side_by_side(rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """Lone subsets as choices from their union, eight to a block, if they fill enough of it."""
    union, n_subsets = rows_in_use(rows, sizes), int(np.count_nonzero(sizes))
    if len(union) * -(-n_subsets // LANES) >= sizes.sum():
        return None
    holds = np.pad(memberships(rows, sizes, union), ((0, -n_subsets % LANES), (0, 0)), "edge")
    members = np.packbits(holds, axis=0, bitorder="little")
    # Rows that the same subsets hold lie together, so that a block can pass over those it lacks.
    order = np.lexsort(members)
    return union[None, order], np.full((1, n_subsets), len(union)), members.take(order, axis=1)


def logistic_kernel(estimator: Any, problem: Problem) -> tuple[LogisticKernel, Any]:
    """The kernel and its validation features. Declines a setting that asks for another model."""
    check_settings(estimator, SETTINGS)
    # From scikit-learn 1.10 on, `alpha` is 1 / C, and holds unless C is set.
    C: Any = getattr(estimator, "C", RETIRED)
    penalty = float(estimator.alpha if C == RETIRED else 1 / C)
    class_weights = np.empty(0)
    if estimator.class_weight != "balanced":
        given = estimator.class_weight or {}
        labels = problem.labels(np.arange(problem.n_classes)).tolist()
        class_weights = np.array([given.get(label, 1) for label in labels], np.float64)
    X, X_valid = kernel_features(problem, estimator.fit_intercept)
    intercept = sparse.csr_array(np.full((problem.n_rows, 1), float(estimator.fit_intercept)))
    rows = as_rows(sparse.hstack([as_matrix(X), intercept]))
    width, n_weights = 1 if problem.n_classes == 2 else problem.n_classes, problem.n_columns + 1
    dense = is_dense(len(rows.values), problem.n_rows * n_weights, width)
    row_weights = np.empty(0) if problem.weights is None else problem.weights_or_ones()
    findable = least_gain(rows, width * n_weights, penalty / problem.weights_or_ones().mean())
    training = Training(
        rows, problem.y, problem.n_classes, class_weights, penalty, dense, row_weights, findable
    )
    return LogisticKernel(training, bool(estimator.fit_intercept), (width, n_weights)), X_valid
