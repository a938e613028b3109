"""How the sums of a linear model or of trees become probabilities or amounts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax


class Link(NamedTuple):
    """`scores` maps sums (rows, outputs) to probabilities (rows, classes) or to amounts (rows,).

    Where the last sum alone sets the amount, or the probability of the second of two classes,
    `inverse` maps that back to the sum.
    """

    scores: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[float], float] | None


def of_class(sums: np.ndarray, place: int) -> np.ndarray:
    """One class's part of the last axis. Of two classes, the first has the second's negative."""
    if sums.shape[-1] > 1:
        return np.ascontiguousarray(sums[..., place : place + 1])
    return sums if place else -sums


def _first(sums: np.ndarray) -> np.ndarray:
    return sums[:, 0]


def _exponential(sums: np.ndarray) -> np.ndarray:
    return np.exp(sums[:, 0])


def _logarithm(amount: float) -> float:
    return float(np.log(amount)) if amount > 0 else -np.inf


def _logistic(sums: np.ndarray) -> np.ndarray:
    chances = _chance(sums)
    return np.array([1 - chances, chances]).T


def _chance(sums: np.ndarray) -> np.ndarray:
    return expit(sums[:, 0])


def _log_odds(chance: float) -> float:
    return float(logit(np.clip(chance, 0, 1)))


def _softmax(sums: np.ndarray) -> np.ndarray:
    return softmax(sums, axis=1)


AMOUNT = Link(_first, float)
EXPONENTIAL = Link(_exponential, _logarithm)
LOGISTIC = Link(_logistic, _log_odds)
SHARE_AS_AMOUNT = Link(_chance, _log_odds)
SOFTMAX = Link(_softmax, None)
ONE_AGAINST_REST = Link(expit, None)
SHARES = Link(np.asarray, float)
