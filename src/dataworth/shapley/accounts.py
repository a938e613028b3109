"""Errors of totals over several players.

Marginals of one permutation are correlated, so the variance of a total is not the sum of its
players' variances. Permutations are dealt into replicates instead, and leaving out each in turn
gives the error of any function of the totals, such as a share of a budget.
"""

import numpy as np

from dataworth.shapley.tally import Tally

N_REPLICATES = 32


def leave_one_replicate_out(tally: Tally, centred: bool) -> np.ndarray:
    """Sampled totals of shape (replicates, accounts), from a tally by replicate and account."""
    moments, reached = tally.moments.sum(axis=1), tally.reached.sum(axis=0)
    others = (
        Tally(moments - tally.moments[:, left_out], reached - tally.reached[left_out])
        for left_out in range(N_REPLICATES)
    )
    return np.array([other.band_means(centred).sum(axis=0) for other in others])


def jackknife_stderr(replicates: np.ndarray) -> np.ndarray:
    """Standard errors from jackknife replicates along the first axis."""
    replicates = np.asarray(replicates)
    return np.sqrt(len(replicates) - 1) * (replicates - replicates[0]).std(axis=0)
