"""From the providers' total values to their shares of a budget, with 95% intervals."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dataworth.shapley.accounts import jackknife_stderr

# A variance below this part of the noise cannot be told from it.
_LEAST_SIGNAL = 0.3


def estimate_shares(totals: np.ndarray, replicates: np.ndarray) -> pd.DataFrame:
    """`value`, `value_stderr`, `share` and its `margin`, from totals and their replicates."""
    stderr, t_95 = jackknife_stderr(replicates), stdtrit(len(replicates) - 1, 0.975)
    margin = t_95 * jackknife_stderr(_shares(replicates))
    # A total below zero has a share of 0 in every replicate, yet may truly be above zero.
    hoped = np.maximum(totals + t_95 * stderr, 0) / (np.maximum(totals, 0).sum() or 1.0)
    return pd.DataFrame(
        {
            "value": totals,
            "value_stderr": stderr,
            "share": _shares(totals),
            "margin": np.where(totals > 0, margin, hoped),
        }
    )


def redraw_margins(shares: pd.DataFrame, moves: np.ndarray) -> np.ndarray:
    """How far each share may lie from what other validation rows give, at 95%.

    `moves` has the shape (parts, resamples, providers): independent estimates of what each
    resample of the validation rows changes in each total.
    """
    values = shares.value.to_numpy()
    whole = np.maximum(values, 0).sum() or 1.0
    moves = (moves - values / whole * moves[..., values > 0].sum(axis=-1, keepdims=True)) / whole
    t_95 = stdtrit(moves.shape[1], 0.975)
    sampling = np.where(values > 0, shares.margin / t_95, shares.value_stderr / whole)
    # This payout and the other each stray from the truth, hence the two.
    margins = t_95 * np.sqrt(2 * (_variances(moves) + sampling**2))
    # The further a total lies below zero, the less likely a redraw is to lift it above.
    return np.clip(margins + np.minimum(values, 0) / whole, shares.margin, 1)


def _variances(moves: np.ndarray) -> np.ndarray:
    """Over the resamples, without the noise by which the parts differ."""
    noise = moves.var(axis=0, ddof=1).mean(axis=0) / len(moves)
    own = (moves.mean(axis=0) ** 2).mean(axis=0) - noise
    # Both grow with a provider's rows, so the others' variances say what to expect of its own.
    # The noisier its own estimate is, the more it leans on that.
    usual = noise * max(own.sum() / (noise.sum() or 1.0), _LEAST_SIGNAL)
    spread = np.maximum(usual, own / 2) ** 2
    trust = spread / np.maximum(spread + noise**2 + 2 * noise * usual, 1e-300)
    return trust * own.clip(0) + (1 - trust) * usual


def _shares(totals: np.ndarray) -> np.ndarray:
    positive = np.maximum(totals, 0)
    whole = positive.sum(axis=-1, keepdims=True)
    return positive / np.where(whole > 0, whole, 1.0)
