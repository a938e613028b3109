"""The score of the best constant prediction, which is what the empty coalition is worth."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize
from scipy.special import softmax

from dataworth.games.metrics.predictions import Constant
from dataworth.games.problem import Problem

Score = Callable[[Constant], float]
QUANTILES = np.linspace(0, 1, 65)
MOST_LABELS_TRIED, MOST_SEARCH_STEPS = 200, 200
# A search must gain more than rounding would.
LEAST_GAIN = 1e-12


def best_constant(score: Score, problem: Problem, search: bool) -> float:
    """Without `search`, the best is known to be the mean, the median or the classes' shares.

    An error is raised if none of those can be scored.
    """
    y = problem.y_valid
    if problem.classes is None:
        usual = [Constant(y.mean()), Constant(np.median(y))]
    else:
        shares = np.bincount(y, minlength=problem.n_classes) / len(y)
        commonest = np.argsort(-shares, kind="stable")[:MOST_LABELS_TRIED]
        usual = [Constant(label, shares) for label in problem.classes[commonest]]
    # The mean may be the only one that a score accepts, such as a deviance of mostly zeros.
    scores = [score(usual[0]), *(_or_nan(score, constant) for constant in usual[1:])]
    if np.isnan(scores).all():
        # A correlation is undefined for a constant, which shows none.
        return 0.0
    at = int(np.nanargmax(scores))
    if not search:
        return scores[at]
    found = _best_chances(score, usual[at]) if problem.n_classes else _best_number(score, y)
    return found if found > scores[at] + LEAST_GAIN * max(1, abs(scores[at])) else scores[at]


def _or_nan(score: Score, constant: Constant) -> float:
    try:
        return score(constant)
    except (ValueError, ArithmeticError):
        return np.nan


def _loss(score: Score, constant: Constant) -> float:
    found = _or_nan(score, constant)
    return -found if np.isfinite(found) else np.inf


def _best_number(score: Score, y: np.ndarray) -> float:
    """The best quantile, then the best between its neighbours, then the labels next to that."""

    def loss(number: float) -> float:
        return _loss(score, Constant(number))

    grid = np.unique([*np.quantile(y, QUANTILES), y.mean()])
    losses = list(map(loss, grid))
    at = int(np.argmin(losses))
    low, high = grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)]
    between = optimize.minimize_scalar(
        loss, bounds=(low, high), method="bounded", options={"xatol": 1e-8 * (high - low)}
    )
    # A loss made of straight pieces is lowest at a label.
    nearest = y[np.argsort(np.abs(y - between.x))[:2]]
    return -float(min(losses[at], between.fun, *map(loss, nearest)))


def _best_chances(score: Score, usual: Constant) -> float:
    """For a score that the classes' shares do not maximise, such as a weighted log loss."""

    def loss(prediction: object, logits: np.ndarray) -> float:
        return _loss(score, Constant(prediction, softmax(logits)))

    of_logits, shares = partial(loss, usual.prediction), np.asarray(usual.probabilities)
    nearly_sure = 10.0 * np.eye(min(len(shares), MOST_LABELS_TRIED), len(shares))
    starts = [np.log(shares + 1e-12), np.zeros(len(shares)), *nearly_sure]
    losses = list(map(of_logits, starts))
    if min(losses) == max(losses):
        return -losses[0]
    best = optimize.minimize(
        of_logits, starts[np.argmin(losses)], method="Powell", options={"maxfev": MOST_SEARCH_STEPS}
    )
    return -float(min(best.fun, *losses))
