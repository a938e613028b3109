"""Which `Ridge` settings the kernel implements, and which way of fitting a batch is cheapest."""

from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from scipy import sparse

from dataworth.compute.simd.lanes import LANES
from dataworth.games.learners.kernels.batches import fit_the_rest, memberships, rows_in_use
from dataworth.games.learners.kernels.linear import kernel_features
from dataworth.games.learners.kernels.ridge.conjugate import seconds_a_step, solve_together
from dataworth.games.learners.kernels.ridge.direct import solve, solve_without_each
from dataworth.games.learners.kernels.ridge.parts import (
    find_parts,
    seconds_by_parts,
    solve_by_parts,
)
from dataworth.games.learners.kernels.ridge.updates import fit_dual, fit_primal
from dataworth.games.problem import Problem, SparseRows, as_rows
from dataworth.models.known import AllowList, Unsupported, anything, check_settings

SETTINGS: AllowList = {
    **dict.fromkeys(("copy_X", "fit_intercept", "random_state"), anything),
    "alpha": lambda alpha: np.ndim(alpha) == 0 and alpha >= 1e-6,
    "positive": lambda positive: not positive,
    "solver": lambda name: name in ("auto", "cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga"),
    # A loose stop is a regulariser of its own.
    "max_iter": lambda steps: steps is None or steps >= 1000,
    "tol": lambda tol: tol <= 1e-4,
}

# The smaller of rows and columns: the kernel keeps a square matrix of that size.
MAX_RANK = 8192
# Conjugate gradients take about so many steps on counts of words.
USUAL_STEPS = 120


@dataclass(frozen=True)
class RidgeKernel:
    """`rows` and `every_weight` are `X` and `row_weights` as the compiled updates read them."""

    X: Any
    rows: SparseRows
    y: np.ndarray
    row_weights: np.ndarray | None
    every_weight: np.ndarray
    alpha: float
    centre: bool
    shape: tuple[int, int]

    def _is_wide(self, depth: int) -> bool:
        # The Gram matrix loses digits to large cells, so narrow tables always take the primal form.
        return depth < self.shape[1] and self.shape[1] > 100

    def cost(self, depth: int, cells: float) -> float:
        a_row = depth * (depth / 3 + 5 * cells) if self._is_wide(depth) else self.shape[1] ** 2
        return 3e-10 * depth * (a_row + 100)

    def _cost_afresh(self, sizes: np.ndarray) -> float:
        rank, cells = np.minimum(sizes, self.shape[1]), sizes * float(self.shape[1])
        return float(np.sum(5e-5 + 2e-11 * cells * (rank + 50) + 1e-11 * rank**3.0))

    def _cost_of_a_step(self, n_rows: int) -> float:
        """Of conjugate gradients, on a block of subsets that hold this many rows between them."""
        if not sparse.issparse(self.X):
            return np.inf
        return seconds_a_step(self.X.nnz * n_rows / len(self.y), n_rows, self.shape[1])

    def fit(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        depth, wanted = rows.shape[1], sizes[sizes > 0]
        updating = len(rows) * self.cost(depth, len(self.rows.values) / len(self.y))
        searching = USUAL_STEPS * self._cost_of_a_step(depth) * -(-len(wanted) // LANES)
        apart = min(searching, self._cost_afresh(wanted))
        if len(rows) > 1 and (wanted == len(self.y) - 1).all():
            absent = memberships(rows, sizes, np.arange(len(self.y))).argmin(axis=1)
            weights[:, 0] = solve_without_each(
                self.X, self.y, absent, self.alpha, self.centre, self.row_weights
            )
        elif (found := self._by_parts(rows, sizes, min(apart, updating))) is not None:
            weights[:, 0] = found
        elif apart < updating:
            ends = zip(np.nonzero(sizes)[0], wanted, strict=True)
            subsets = [rows[ordering, :size] for ordering, size in ends]
            for at in range(0, len(subsets), LANES):
                weights[at : at + LANES, 0] = self._solve_block(subsets[at : at + LANES])
        else:
            return self._update(rows, sizes, weights)
        fit_the_rest(self._update, rows, sizes, weights)

    def _by_parts(self, rows: np.ndarray, sizes: np.ndarray, to_beat: float) -> np.ndarray | None:
        """The weights, if the subsets share so much that this takes under `to_beat` seconds."""
        cost = partial(
            seconds_by_parts, n_columns=self.shape[1], n_subsets=int(np.count_nonzero(sizes))
        )
        # Each size of one ordering ends a part.
        if cost(rows.shape[1], n_parts=int(np.count_nonzero(sizes[0]))) >= to_beat:
            return None
        union = rows_in_use(rows, sizes)
        parts, holds = find_parts(memberships(rows, sizes, union))
        if cost(len(union), n_parts=len(parts)) >= to_beat:
            return None
        tables = [(self.X[at], self.y[at], self.every_weight[at]) for at in map(union.take, parts)]
        return solve_by_parts(tables, holds, self.alpha, self.centre)

    def _solve_block(self, subsets: list[np.ndarray]) -> np.ndarray:
        """Conjugate gradients may take as long as the normal equations, which then take over."""
        union = np.flatnonzero(np.bincount(np.concatenate(subsets)))
        afresh = self._cost_afresh(np.array([len(subset) for subset in subsets]))
        patience = int(afresh / self._cost_of_a_step(len(union)))
        weights = np.full((LANES, self.shape[1]), np.nan)
        if patience >= USUAL_STEPS:
            shares = np.zeros((len(self.y), LANES))
            for lane, subset in zip(shares.T, cycle(subsets)):
                lane[subset] = self.every_weight[subset]
            table = self.X[union], self.y[union], shares[union]
            weights = solve_together(*table, self.alpha, self.centre, patience)
        for model, subset in zip(weights, subsets, strict=False):
            if np.isnan(model[-1]):
                model[:] = self._solve(subset)
        return weights[: len(subsets)]

    def _solve(self, subset: np.ndarray) -> np.ndarray:
        row_weights = None if self.row_weights is None else self.row_weights[subset]
        return solve(self.X[subset], self.y[subset, None], self.alpha, self.centre, row_weights)[0]

    def _update(self, rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
        fit = fit_dual if self._is_wide(rows.shape[1]) else fit_primal
        fit(self.rows, self.y, self.every_weight, self.alpha, self.centre, rows, sizes, weights)


def ridge_kernel(estimator: Any, problem: Problem) -> tuple[RidgeKernel, Any]:
    """The kernel and its validation features. Declines a setting that asks for another model."""
    check_settings(estimator, SETTINGS)
    if min(problem.n_rows, problem.n_columns) > MAX_RANK:
        raise Unsupported(
            f"it has over {MAX_RANK:,} of both rows and columns", "use fewer of either"
        )
    shape = (1, problem.n_columns + 1)
    settings = float(estimator.alpha), bool(estimator.fit_intercept)
    X, X_valid = kernel_features(problem, estimator.fit_intercept)
    row_weights = problem.weights, problem.weights_or_ones()
    return RidgeKernel(X, as_rows(X), problem.y, *row_weights, *settings, shape), X_valid
