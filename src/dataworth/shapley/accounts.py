"""Errors of totals over several players.

Marginals of one permutation are correlated, so the variance of a total is not the sum of its
players' variances. Draws are dealt into replicates instead, and leaving out each in turn
gives the error of any function of the totals, such as a share of a budget.
"""

import numpy as np

N_REPLICATES = 32
# A run that waits for the widest of several intervals also waits for the noise in their widths.
MORE_REPLICATES, FEW_ACCOUNTS = 128, 200


def count_replicates(accounts: np.ndarray | None) -> int:
    """`accounts` has each player's code. Every shard returns a total for each replicate of each."""
    few = accounts is not None and accounts.max() < FEW_ACCOUNTS
    return MORE_REPLICATES if few else N_REPLICATES


def jackknife_stderr(replicates: np.ndarray) -> np.ndarray:
    """Standard errors from jackknife replicates along the first axis."""
    replicates = np.asarray(replicates)
    return np.sqrt(len(replicates) - 1) * (replicates - replicates[0]).std(axis=0)
