"""Walk along orderings eight prefixes at a time, each block starting from the last one's fit."""

import numpy as np
from numba import njit

from dataworth.games.kernels.linear import IMPOSSIBLE
from dataworth.games.kernels.logistic.descent import MEMORY, NO_LANE, Search, descend
from dataworth.games.kernels.logistic.objective import ROWS_A_LOGARITHM, SPARE, Subsets, evaluate
from dataworth.games.kernels.logistic.preconditioner import cost_to_factor, factor, padded
from dataworth.games.lanes import LANES, empty_lanes, inline, kernel, store
from dataworth.games.problem import Rows

# A new factor is bought once the search has spent this many times its price since the last one.
# So easy or wide problems never pay for a Hessian, and hard ones soon get one.
RENT_BEFORE_BUYING = 4.0
MAX_FACTOR_CELLS = 1 << 24
SHORT_PATIENCE, PATIENCE, RESTARTS = 12, 40, 60


@inline
def _gather(
    matrix: Rows,
    labels: np.ndarray,
    order: np.ndarray,
    subsets: Subsets,
    local: np.ndarray,
    original: np.ndarray,
    n_seen: np.ndarray,
) -> None:
    """Copy an ordering's rows, numbering columns as they appear: few rows have few weights."""
    starts, columns, values = matrix
    own_starts, own_columns, own_values, own_labels = subsets[:4]
    n_cells, n_columns = np.uint64(0), 1
    for at in range(len(order)):
        row = np.uint64(order[at])
        for cell in range(starts[row], starts[row + np.uint64(1)]):
            column = columns[cell]
            if local[column] < 0:
                local[column], original[n_columns] = n_columns, column
                n_columns += 1
            own_columns[n_cells], own_values[n_cells] = local[column], values[cell]
            n_cells += np.uint64(1)
        own_starts[at + 1], own_labels[at], n_seen[at] = n_cells, labels[row], n_columns
    for at in range(1, n_columns):
        local[original[at]] = -1


@inline
def _count_alike(subsets: Subsets, n_rows: int, n_first: int, n_alike: np.ndarray) -> None:
    """For how many rows each of the first row's `n_first` columns repeats the intercept's work."""
    starts, columns, values = subsets[:3]
    has_intercept = np.int64(starts[1]) == n_first
    n_alike[:n_first] = 0
    for row in range(n_rows * has_intercept):
        any_alike = False
        for cell in range(starts[row], starts[row + 1]):
            at = np.int64(columns[cell])
            if 0 < at < n_first and n_alike[at] == row and values[cell] == values[at - 1]:
                n_alike[at], any_alike = row + 1, True
        if not any_alike:
            break


@inline
def _set_lane(
    subsets: Subsets,
    lane: int,
    size: int,
    counts: np.ndarray,
    class_weights: np.ndarray,
    penalty: float,
) -> None:
    """Empty `class_weights` mean balanced ones, which follow each subset's own counts."""
    n_present = 0
    for label in range(len(counts)):
        n_present += counts[label] > 0
    for label in range(len(counts)):
        weight = class_weights[label] if len(class_weights) else size / (n_present * counts[label])
        subsets.class_weights[label * LANES + lane] = weight if counts[label] else 0.0
    subsets.sizes[lane] = size
    # scikit-learn fits two classes with one set of weights. Two opposite sets, each half as
    # large, are the same model under twice the penalty.
    subsets.penalty[lane] = penalty * (2 if len(counts) > 2 and n_present == 2 else 1)


# Numba optimises all that a function calls again with it, so this one is merged into its caller.
@njit(inline="always")
def _solve(
    subsets: Subsets,
    search: Search,
    n_columns: int,
    width: int,
    tolerance: float,
    n_factored: int,
    spent: float,
) -> tuple[bool, int, float]:
    """Fit one block. Returns success, the factor's size, and the work done since it was made."""
    n_rows, n_weights = int(subsets.sizes[LANES - 1]), n_columns * width
    n_cells = np.int64(subsets.starts[n_rows])
    affordable = width * n_columns * padded(n_columns) <= len(search.factors)
    price = RENT_BEFORE_BUYING * cost_to_factor(n_rows, n_cells, n_columns)
    for attempt in range(RESTARTS):
        # Restarts watch each lane in turn, in case one of them is unlike the others.
        watched = (LANES - 1 - attempt) % LANES if affordable and spent >= price else NO_LANE
        loss = evaluate(subsets, n_rows, width, n_weights, search.weights, search.gradient, watched)
        if watched >= 0:
            factor(subsets, n_rows, n_columns, width, watched, search.factors)
            n_factored, spent = n_columns, 0.0
        a_step = 2 * n_cells + 20 * n_rows + n_factored**2 + 30 * n_columns
        # A search from far away stops early, to buy a factor as soon as it is due.
        patience = int(max((price - spent) / a_step, SHORT_PATIENCE * (1 + attempt // 4)))
        done, used = descend(
            subsets,
            search,
            loss,
            n_rows,
            n_factored,
            width,
            n_weights,
            tolerance,
            min(patience, PATIENCE) if affordable and width == 1 else PATIENCE,
        )
        spent += (used + 1) * a_step
        if done:
            return True, n_factored, spent
    return False, n_factored, spent


@inline
def _allocate(
    depth: int, n_cells: int, n_columns: int, n_classes: int, width: int
) -> tuple[Subsets, Search]:
    subsets = Subsets(
        np.zeros(depth + 1, np.uint64),
        np.empty(n_cells, np.uint32),
        np.empty(n_cells),
        np.empty(depth, np.int32),
        empty_lanes(1),
        empty_lanes(1),
        empty_lanes(n_classes),
        np.empty(depth * width),
        empty_lanes(ROWS_A_LOGARITHM * width + SPARE),
    )
    n_weights = n_columns * width + SPARE
    vectors = empty_lanes((5 + 2 * MEMORY) * n_weights).reshape(-1, n_weights * LANES)
    search = Search(
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5 : 5 + MEMORY],
        vectors[5 + MEMORY :],
        empty_lanes(2 * MEMORY),
        empty_lanes(min(n_weights * padded(n_columns), MAX_FACTOR_CELLS) // LANES),
    )
    return subsets, search


@kernel
def fit_prefixes(
    matrix: Rows,
    labels: np.ndarray,
    n_classes: int,
    class_weights: np.ndarray,
    penalty: float,
    tolerance: float,
    max_cells: int,
    rows: np.ndarray,
    sizes: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """The matrix's last column is the intercept's. `max_cells` bounds the cells of one ordering."""
    _, width, n_all_columns = fitted.shape
    depth = rows.shape[1]
    subsets, search = _allocate(
        depth, max_cells, min(n_all_columns, max_cells + 1), n_classes, width
    )
    weights, counts = search.weights, np.zeros(n_classes, np.int64)
    local, original = np.full(n_all_columns, -1), np.full(n_all_columns, n_all_columns - 1)
    local[-1], n_seen, n_fitted = 0, np.empty(depth, np.int64), 0
    n_alike = np.empty(n_all_columns, np.int64)
    for ordering in range(len(rows)):
        wanted = sizes[ordering]
        first = 0
        while first < len(wanted) and wanted[first] == 0:
            first += 1
        _gather(matrix, labels, rows[ordering, : wanted[-1]], subsets, local, original, n_seen)
        if wanted[-1]:
            _count_alike(subsets, wanted[-1], n_seen[0], n_alike)
        counts[:] = 0
        # Numba would compile the search once more for a literal zero.
        n_counted, n_weights, n_factored, spent = 0, 0, int(np.int64(0)), 0.0
        for start in range(first, len(wanted), LANES):
            for lane in range(LANES):
                size = wanted[min(start + lane, len(wanted) - 1)]
                for row in range(n_counted, size):
                    counts[subsets.labels[row]] += 1
                n_counted = size
                _set_lane(subsets, lane, size, counts, class_weights, penalty)
            n_columns = n_seen[n_counted - 1]
            for at in range(n_columns * width):
                store(weights, at, weights[at * LANES + LANES - 1] if at < n_weights else 0.0)
            done, n_factored, spent = _solve(
                subsets, search, n_columns, width, tolerance, n_factored, spent
            )
            n_weights = n_columns * width if done else 0
            for lane in range(min(LANES, len(wanted) - start)):
                size = wanted[start + lane]
                for label in range(width):
                    model = fitted[n_fitted, label]
                    # A column that is constant so far, at zero or not, weighs exactly nothing at
                    # the optimum. What the search leaves in it would break ties in a ranking.
                    for column in range(n_seen[size - 1]):
                        model[original[column]] = weights[(column * width + label) * LANES + lane]
                    for column in range(1, n_seen[0]):
                        if n_alike[column] >= size:
                            model[-1] += model[original[column]] * subsets.values[column - 1]
                            model[original[column]] = 0.0
                    if not done:
                        model[-1] = np.nan
                    elif not subsets.class_weights[label * LANES + lane]:
                        model[-1] = IMPOSSIBLE
                n_fitted += 1
