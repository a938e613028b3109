"""Wrong amounts in a regression, told from the ordinary errors of prediction."""

import numpy as np
from scipy import special, stats

from dataworth.cleaning.judges import Verdict

FEWEST_TO_COMPARE = 100


def judge_numbers(
    predicted: np.ndarray, y: np.ndarray, training: np.ndarray, proved_wrong: np.ndarray
) -> Verdict:
    """Tells wrong numbers from ordinary errors of prediction.

    Clean data has heavy tails too. So a large error counts only if it is far beyond such tails,
    or if errors like it are commoner in the training rows than in the validation rows.
    `proved_wrong` is 1 or 0 for a row that was checked, and NaN for the others.
    """

    def share_wide(ratio: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        certain = np.where(proved_wrong == 1, np.inf, -np.inf)
        return _share_wide(np.where(np.isnan(proved_wrong), ratio, certain)[rows])

    residuals = y - predicted
    scale = typical_size(residuals)
    ratio = _wide_over_narrow(residuals, scale, max(1.5 * y.std(), 5 * scale))
    log_odds = ratio + special.logit(share_wide(ratio, training)[0])
    if np.count_nonzero(~training) >= FEWEST_TO_COMPARE:
        narrow = 0.8 * typical_size(residuals[~training])
        ratio = _wide_over_narrow(residuals, narrow, max(y.std(), 2.5 * narrow))
        (share, error), (usual, its_error) = (share_wide(ratio, p) for p in (training, ~training))
        if share - usual > 2.5 * np.hypot(error, its_error):
            innocent = np.logaddexp(np.log1p(-share), np.log(usual) + ratio)
            log_odds = np.maximum(log_odds, np.log(share - usual) + ratio - innocent)
    return Verdict(log_odds, predicted, {"typical_errors": residuals / scale})


def _wide_over_narrow(residuals: np.ndarray, narrow: float, wide: float) -> np.ndarray:
    """The log of the likelihood ratio. It rises with the size of the residual."""
    return stats.t.logpdf(residuals, 2, scale=wide) - stats.t.logpdf(residuals, 3, scale=narrow)


def _share_wide(log_ratio: np.ndarray) -> tuple[float, float]:
    """The share of residuals that are of the wide kind, by EM, with its standard error."""
    share = 0.05
    for _ in range(100):
        chances = special.expit(log_ratio + special.logit(share))
        share = (chances.sum() + 0.1) / (len(chances) + 20)
    return share, share * (1 - share) / np.sqrt(((chances - share) ** 2).sum() + 1e-12)


def typical_size(deviations: np.ndarray) -> float:
    """A scale that neither a few huge deviations nor many zeros can decide."""
    sizes = np.abs(deviations[deviations != 0])
    return float(1.4826 * np.median(sizes)) if len(sizes) else 1.0
