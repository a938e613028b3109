"""Which rows each of a batch of subsets holds, for kernels that share work among them."""

import numpy as np


def rows_in_use(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The rows of any subset, in their own order."""
    used = rows[np.arange(rows.shape[1]) < sizes[:, -1:]]
    return np.flatnonzero(np.bincount(used)).astype(np.int32)


def memberships(rows: np.ndarray, sizes: np.ndarray, union: np.ndarray) -> np.ndarray:
    """Whether each subset that has a size above 0 holds each row of `union`."""
    holds = np.zeros((np.count_nonzero(sizes), union[-1] + 1), bool)
    for line, ordering, size in zip(holds, np.nonzero(sizes)[0], sizes[sizes > 0], strict=True):
        line[rows[ordering, :size]] = True
    return holds[:, union]
