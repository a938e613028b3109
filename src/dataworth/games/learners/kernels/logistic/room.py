"""The work space of a batch of fits, which is allocated once."""

import numpy as np
from numba import njit

from dataworth.compute.simd.lanes import LANES, empty_lanes, padded
from dataworth.compute.simd.products import SPARE, Matrix
from dataworth.games.learners.kernels.logistic.descent import MEMORY, Search
from dataworth.games.learners.kernels.logistic.objective import ROWS_A_PASS
from dataworth.games.learners.kernels.logistic.preconditioner import (
    Preconditioner,
    room_to_factor,
)
from dataworth.games.learners.kernels.logistic.rounded import make_rounded
from dataworth.games.learners.kernels.logistic.subsets import (
    Census,
    Subsets,
)

MAX_FACTOR_CELLS = 1 << 24


@njit(inline="always")
def make_subsets(
    depth: int,
    n_cells: int,
    n_columns: int,
    n_classes: int,
    width: int,
    dense: bool,
    weighted: bool,
    least_gain: float,
    tolerance: float,
) -> tuple[Subsets, Census]:
    columns = np.empty(0 if dense else n_cells, np.uint32)
    matrix = Matrix(
        np.zeros(depth + 1, np.uint64), columns, empty_lanes(n_cells // LANES + 1), dense
    )
    rounds = dense and tolerance > least_gain
    subsets = Subsets(
        matrix,
        np.empty(depth, np.int32),
        np.empty(depth, np.uint8),
        empty_lanes(np.int64(1)),
        empty_lanes(n_classes),
        np.empty(depth * width),
        empty_lanes(ROWS_A_PASS * (width + 1) + SPARE),
        np.empty(depth if weighted else 0),
        make_rounded(
            least_gain, depth if rounds else 0, n_columns if rounds else 0, width, ROWS_A_PASS
        ),
    )
    by_column = empty_lanes(n_columns), empty_lanes(n_columns), empty_lanes(n_columns)
    return subsets, Census(empty_lanes(2 * n_classes), *by_column)


@njit(inline="always")
def make_search(n_columns: int, width: int) -> Search:
    size, n_weights = padded(n_columns), n_columns * width + SPARE
    roots = Matrix(
        np.zeros(width * size // LANES + 1, np.uint64),
        np.empty(0, np.uint32),
        empty_lanes(min(room_to_factor(n_columns, width), MAX_FACTOR_CELLS) // LANES),
        bool(np.bool_(True)),
    )
    vectors = empty_lanes((5 + 2 * MEMORY) * n_weights).reshape(-1, n_weights * LANES)
    return Search(
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5 : 5 + MEMORY],
        vectors[5 + MEMORY :],
        empty_lanes(np.int64(2 * MEMORY)),
        Preconditioner(roots, empty_lanes(size), empty_lanes(size), empty_lanes(size)),
    )
