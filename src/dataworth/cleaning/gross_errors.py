"""Wrong amounts in a regression, told from the ordinary errors of prediction."""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from dataworth.cleaning.judges import Verdict

FEWEST_TO_COMPARE = 100
# An amount that this share of the rows have, such as 0 or a cap, is often foreseen almost exactly.
COMMON_AMOUNT = 0.1
MOST_PULL = 3  # in usual errors
MEAN_LOG_OF_NORMAL = -0.635  # of its size


def judge_numbers(
    predict: Callable[[np.ndarray], np.ndarray],
    y: np.ndarray,
    training: np.ndarray,
    proved_wrong: np.ndarray,
) -> Verdict:
    """Tells wrong numbers from ordinary errors of prediction.

    Clean data has heavy tails too. So a large error counts only if it is far beyond such tails,
    or if errors like it are commoner in the training rows than in the validation rows.
    `predict` gives each row's number from those of the others, and `proved_wrong` is 1 or 0
    for a row that was checked, and NaN for the others.
    """

    def share_wide(ratio: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        certain = np.where(proved_wrong == 1, np.inf, -np.inf)
        return _share_wide(np.where(np.isnan(proved_wrong), ratio, certain)[rows])

    predicted = _robustly(predict, y)
    residuals = y - predicted
    levelled = _levelled(residuals, y, predict)
    scale = _usual_error(levelled, y)
    ratio = _wide_over_narrow(levelled, scale, max(1.5 * y.std(), 5 * scale))
    log_odds = ratio + special.logit(share_wide(ratio, training)[0])
    if np.count_nonzero(~training) >= FEWEST_TO_COMPARE:
        # Uneven errors need no levelling here, since the validation rows have them too.
        narrow = 0.8 * typical_size(residuals[~training])
        ratio = _wide_over_narrow(residuals, narrow, max(y.std(), 2.5 * narrow))
        (share, error), (usual, its_error) = (share_wide(ratio, p) for p in (training, ~training))
        if share - usual > 2.5 * np.hypot(error, its_error):
            innocent = np.logaddexp(np.log1p(-share), np.log(usual) + ratio)
            log_odds = np.maximum(log_odds, np.log(share - usual) + ratio - innocent)
    return Verdict(log_odds, predicted, {"typical_errors": levelled / scale})


def _robustly(predict: Callable[[np.ndarray], np.ndarray], y: np.ndarray) -> np.ndarray:
    """Again with far labels drawn in, or a gross error would make its neighbours look hard."""
    first = predict(y)
    reach = MOST_PULL * _usual_error(y - first, y)
    return predict(y.clip(first - reach, first + reach))


def _levelled(
    residuals: np.ndarray, y: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Shrunk where the inputs show that rows of that kind are harder to foresee than most."""
    sizes = np.abs(residuals) / _usual_error(residuals, y)
    expected = predict(np.log(sizes.clip(0.01))) - MEAN_LOG_OF_NORMAL
    return residuals / np.exp(expected.clip(0))


def _usual_error(residuals: np.ndarray, y: np.ndarray) -> float:
    """The tiny errors of rows with a common amount must not make all other rows look wrong."""
    _, amount, counts = np.unique(y, return_inverse=True, return_counts=True)
    others = residuals[counts[amount] < COMMON_AMOUNT * len(y)]
    return max(typical_size(residuals), typical_size(others) if others.any() else 0.0)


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
