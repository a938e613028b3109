"""The worth of a model for a few predictions: how close it brings them to their labels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from dataworth.games.metrics.fast import Formula
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem
from dataworth.models.adapters import final_step

# Probabilities are kept this far from 0 and 1. A model that counts votes often gives those two.
NEAREST, NEAREST_BY_VOTE = 1e-5, 0.01
VOTERS = ("Forest", "Tree", "Neighbors", "Bagging")


@dataclass(frozen=True)
class TracedMetric(Metric):
    """Only the first `n_traced` validation rows count. The others serve to check fast paths.

    It has no floor, since a prediction that is worse than a constant is the kind that gets traced.
    """

    n_traced: int = 0


def traced_metric(estimator: Any, problem: Problem, n_traced: int) -> TracedMetric:
    """With no rows, a model predicts the training rows' shares of classes, or their mean."""
    labels = problem.y_valid[:n_traced]
    if problem.n_classes:
        shares = np.bincount(problem.y, problem.weights, problem.n_classes)
        last = final_step(estimator)[1]
        votes = any(word in type(last).__name__ for word in VOTERS)
        nearest = NEAREST_BY_VOTE if votes or not hasattr(last, "predict_proba") else NEAREST
        name = "log_odds_of_label"
        baseline = _log_odds(shares[labels] / shares.sum(), nearest).mean()
        formula = Formula("probability", partial(_mean_log_odds, labels, nearest))
    else:
        mean = np.average(problem.y, weights=problem.weights)
        name, baseline = "neg_mean_absolute_error", -np.abs(labels - mean).mean()
        targets = np.r_[labels, problem.y]
        # A linear model of a few rows can be out by any amount, which would drown all else.
        margin = float(np.ptp(targets))
        limits = targets.min() - margin, targets.max() + margin
        formula = Formula("prediction", partial(_negated_error, labels, limits))
    return TracedMetric(name, problem, formula, None, baseline=float(baseline), n_traced=n_traced)


def _log_odds(chances: np.ndarray, nearest: float) -> np.ndarray:
    """In probabilities, only the smallest subsets would count for a prediction that is sure."""
    return logit(np.clip(chances, nearest, 1 - nearest))


def _mean_log_odds(labels: np.ndarray, nearest: float, outputs: np.ndarray) -> np.ndarray:
    """`outputs` is by block, row, class and lane. Of two classes, it may have only the second."""
    if outputs.shape[2] > 1:
        chances = outputs[:, np.arange(len(labels)), labels]
    else:
        second = outputs[:, : len(labels), 0]
        chances = np.where(labels[:, None] == 1, second, 1 - second)
    return _log_odds(chances, nearest).mean(axis=1).ravel()


def _negated_error(
    targets: np.ndarray, limits: tuple[float, float], outputs: np.ndarray
) -> np.ndarray:
    predictions = np.clip(outputs[:, : len(targets), 0], *limits)
    return -np.abs(predictions - targets[:, None]).mean(axis=1).ravel()
