"""Batches of subsets, as kernels get them: `rows[i, :sizes[i, j]]` for each size above 0."""

from collections.abc import Callable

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


def sizes_of(sizes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`sizes` with only the chosen subsets left above 0."""
    kept = np.zeros_like(sizes)
    kept[sizes > 0] = sizes[sizes > 0] * chosen
    return kept


def fit_the_rest(
    fit: Callable[[np.ndarray, np.ndarray, np.ndarray], None],
    rows: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fit, in a surer way, the subsets that a faster one left as NaN."""
    if (failed := np.isnan(weights[:, 0, -1])).any():
        found = np.zeros_like(weights[failed])
        fit(rows, sizes_of(sizes, failed), found)
        weights[failed] = found
