"""The few columns of a wide table that go with its labels, which the idle ones would drown."""

import numpy as np
from scipy import special

WIDE, FEW = 48, 0.25
# The chance that any idle column passes. So one row's own label has next to no say in the choice.
LUCK = 0.01


def few_that_tell(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The columns whose level or size goes with a target. None, if the table has many that do.

    `X` is centred, and `targets` is (rows, outputs).
    """
    n_columns, none = X.shape[1], np.empty(0, np.intp)
    if n_columns <= WIDE:
        return none
    aims = (targets - targets.mean(axis=0)).astype(X.dtype)
    bar = special.chdtri(1, LUCK / (2 * n_columns * aims.shape[1]))
    if (passes := _goes_with(X, aims, bar, FEW * n_columns)).mean() <= FEW:
        sizes = np.abs(X)
        sizes -= sizes.mean(axis=0)
        passes |= _goes_with(sizes, aims, bar, FEW * n_columns)
    return np.flatnonzero(passes) if passes.mean() <= FEW else none


def _goes_with(columns: np.ndarray, aims: np.ndarray, bar: float, most: float) -> np.ndarray:
    """Whether a column's sum of products with any aim is `bar` times its variance, when squared."""
    squared = (aims.T @ columns) ** 2
    variances = np.outer(aims.var(axis=0), np.einsum("ij,ij->j", columns, columns))
    passes = (squared > bar * variances).any(axis=0)
    # A rare word in three rows of a rare class passes that. This asks that many rows agree.
    if passes.sum() <= most:
        spreads = (aims**2).T @ columns[:, passes] ** 2
        passes[passes] = (squared[:, passes] > bar / 2 * spreads).any(axis=0)
    return passes
