"""Fit blocks of eight subsets, each block starting from the last one's fit."""

from typing import NamedTuple

import numpy as np
from numba import njit

from dataworth.compute.simd.compiling import ZERO, inline, kernel
from dataworth.compute.simd.lanes import LANES, padded
from dataworth.games.learners.kernels.linear import IMPOSSIBLE
from dataworth.games.learners.kernels.logistic.descent import SKIP, Search, descend
from dataworth.games.learners.kernels.logistic.objective import evaluate
from dataworth.games.learners.kernels.logistic.preconditioner import (
    centre,
    cost_to_factor,
    factor,
    room_to_factor,
)
from dataworth.games.learners.kernels.logistic.room import make_search, make_subsets
from dataworth.games.learners.kernels.logistic.subsets import (
    Numbering,
    Subsets,
    carry_last_lane,
    clear_constant_columns,
    count_rows,
    gather,
    weigh_classes,
)
from dataworth.games.problem import SparseRows

# A new factor is bought once the search has spent this many times its price since the last one.
# So easy or wide problems never pay for a Hessian, and hard ones soon get one.
# One that serves a single block is due sooner. Rounded steps are cheaper, so they wait longer.
RENT_ALONG, RENT_ROUNDED, RENT_APART = 6.0, 12.0, 2.5
SHORT_PATIENCE, PATIENCE, RESTARTS = 12, 60, 40
# A search that has restarted so often may be held up by rounding.
ROUNDED_ATTEMPTS = 4
ALL_LANES = 255


class Training(NamedTuple):
    """The rows, with the intercept's column last, and the estimator's settings.

    No `class_weights` mean balanced ones, and no `row_weights` that each row weighs 1. `dense`
    says how to lay out an ordering's copy, and `least_gain` is that of `rounded.py`.
    """

    rows: SparseRows
    labels: np.ndarray
    n_classes: int
    class_weights: np.ndarray
    penalty: float
    dense: bool
    row_weights: np.ndarray
    least_gain: float


@kernel
def fit_subsets(
    training: Training,
    tolerance: float,
    max_cells: int,
    orders: np.ndarray,
    sizes: np.ndarray,
    members: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Fit the prefixes of each ordering that have a size above 0.

    If `members` has a line a block, as `Subsets.members`, it picks from those prefixes.
    `max_cells` bounds the cells of one ordering.
    """
    source, labels, n_classes, class_weights, penalty, dense, row_weights, least_gain = training
    _, width, n_all_columns = fitted.shape
    most_columns = min(n_all_columns, max_cells + 1)
    subsets, census = make_subsets(
        orders.shape[1],
        max_cells,
        most_columns,
        n_classes,
        width,
        dense,
        len(row_weights) > 0,
        least_gain,
        tolerance,
    )
    search, weights_fitted = make_search(most_columns, width), 0
    local, original = np.full(n_all_columns, -1), np.full(n_all_columns, n_all_columns - 1)
    numbering = Numbering(local, original, np.ones(orders.shape[1], np.int64))
    local[-1], n_fitted = 0, 0
    rent = RENT_ROUNDED if len(subsets.rounded.cells) else RENT_ALONG
    if len(members) or sizes.shape[1] == 1:
        rent = RENT_APART
    for ordering in range(len(orders)):
        wanted, first = sizes[ordering], 0
        while first < len(wanted) and wanted[first] == 0:
            first += 1
        order = orders[ordering, : wanted[-1]]
        gather(source, labels, row_weights, order, subsets, numbering)
        n_rows, n_columns, weights_fitted, n_factored, spent = ZERO, ZERO, ZERO, ZERO, 0.0
        for start in range(first, len(wanted), LANES):
            block = wanted[start : start + LANES]
            n_shared, n_rows = (ZERO if len(members) else n_rows), block[-1]
            if len(members):
                for row in range(n_rows):
                    subsets.members[row] = members[start // LANES, row]
                # A factor serves other choices of rows poorly, so each block must earn its own.
                spent = 0.0
            else:
                _mark_prefixes(subsets.members, n_shared, block)
            count_rows(source, order, n_shared, n_rows, subsets, numbering, census)
            weigh_classes(subsets, census, class_weights, penalty)
            n_columns = numbering.n_seen[n_rows - 1]
            carry_last_lane(search.weights, weights_fitted, n_columns * width, 0.0)
            centre(subsets.class_weights, width, n_columns * width, search.weights)
            done, n_factored, spent = _solve(
                subsets, search, n_rows, n_columns, width, tolerance, n_factored, spent, rent
            )
            clear_constant_columns(census, n_columns, width, search.weights)
            for lane in range(len(block)):
                _copy_out(
                    subsets, search.weights, original[:n_columns], lane, done, fitted[n_fitted]
                )
                n_fitted += 1
            weights_fitted = n_columns * width if done else ZERO
            for row in range(n_shared, n_rows):
                subsets.members[row] = ALL_LANES
        for column in original[1:n_columns]:
            local[column] = -1


@inline
def _mark_prefixes(members: np.ndarray, n_shared: int, sizes: np.ndarray) -> None:
    """Lanes beyond the sizes repeat the last."""
    for lane in range(len(sizes)):
        for row in range(sizes[lane - 1] if lane else n_shared, sizes[lane]):
            members[row] = ALL_LANES << lane


@inline
def _copy_out(
    subsets: Subsets,
    weights: np.ndarray,
    original: np.ndarray,
    lane: int,
    done: bool,
    model: np.ndarray,
) -> None:
    width = len(model)
    for label in range(width):
        for column in range(len(original)):
            model[label, original[column]] = weights[(column * width + label) * LANES + lane]
        if not done:
            model[label, -1] = np.nan
        elif not subsets.class_weights[label * LANES + lane]:
            model[label, -1] = IMPOSSIBLE


# Numba optimises all that a function calls again with it, so this one is merged into its caller.
@njit(inline="always")
def _solve(
    subsets: Subsets,
    search: Search,
    n_rows: int,
    n_columns: int,
    width: int,
    tolerance: float,
    n_factored: int,
    spent: float,
    rent: float,
) -> tuple[bool, int, float]:
    """Fit one block. Returns success, the factor's size, and the work done since it was made."""
    starts, _, _, dense = subsets.matrix
    n_cells = np.int64(starts[padded(n_rows) // LANES if dense else n_rows])
    affordable = room_to_factor(n_columns, width) <= len(search.inverse.roots.values)
    price = rent * cost_to_factor(n_cells, n_columns, dense)
    for attempt in range(RESTARTS):
        buying = affordable and spent >= price
        loss = evaluate(
            subsets, n_rows, width, n_columns, search.weights, search.gradient, buying, SKIP
        )
        if buying:
            factor(subsets, n_rows, n_columns, width, search.inverse)
            n_factored, spent = n_columns, 0.0
        a_step = 2 * n_cells + 20 * n_rows + 2 * n_factored**2 + 30 * n_columns
        # A search from far away stops early, to buy a factor as soon as it is due.
        patience = int(max((price - spent) / a_step, SHORT_PATIENCE * (1 + attempt // 4)))
        patience = min(patience, PATIENCE) if affordable and width == 1 else PATIENCE
        may_round = len(subsets.rounded.cells) > 0 and attempt < ROUNDED_ATTEMPTS
        done, used = descend(
            subsets,
            search,
            loss,
            n_rows,
            n_factored,
            width,
            n_columns,
            tolerance,
            patience,
            may_round,
        )
        spent += (used + 1) * a_step
        if done:
            return True, n_factored, spent
    return False, n_factored, spent
