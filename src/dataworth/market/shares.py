"""From the providers' total values to their shares of a budget, with 95% intervals."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dataworth.shapley.accounts import N_REPLICATES, jackknife_stderr

_T_95 = float(stdtrit(N_REPLICATES - 1, 0.975))


def estimate_shares(totals: np.ndarray, replicates: np.ndarray) -> pd.DataFrame:
    """`value`, `value_stderr`, `share` and its `margin`, from totals and their replicates."""
    stderr = jackknife_stderr(replicates)
    margin = _T_95 * jackknife_stderr(_shares(replicates))
    # A total below zero has a share of 0 in every replicate, yet may truly be above zero.
    hoped = np.maximum(totals + _T_95 * stderr, 0) / (np.maximum(totals, 0).sum() or 1.0)
    return pd.DataFrame(
        {
            "value": totals,
            "value_stderr": stderr,
            "share": _shares(totals),
            "margin": np.where(totals > 0, margin, hoped),
        }
    )


def _shares(totals: np.ndarray) -> np.ndarray:
    positive = np.maximum(totals, 0)
    whole = positive.sum(axis=-1, keepdims=True)
    return positive / np.where(whole > 0, whole, 1.0)
