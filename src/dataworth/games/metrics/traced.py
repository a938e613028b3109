"""The worth of a model for a few predictions: how close it brings them to their labels."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dataworth.games.metrics.fast import Formula
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem


@dataclass(frozen=True)
class TracedMetric(Metric):
    """Only the first `n_traced` validation rows count. The others serve to check fast paths.

    It has no floor, since a prediction that is worse than a constant is the kind that gets traced.
    """

    n_traced: int = 0


def traced_metric(problem: Problem, n_traced: int) -> TracedMetric:
    """With no rows, a model predicts the training rows' shares of classes, or their mean."""
    labels = problem.y_valid[:n_traced]
    if problem.n_classes:
        shares = np.bincount(problem.y, problem.weights, problem.n_classes)
        name, baseline = "probability_of_label", shares[labels].mean() / shares.sum()
        formula = Formula("probability", partial(_probability, labels))
    else:
        mean = np.average(problem.y, weights=problem.weights)
        name, baseline = "neg_mean_absolute_error", -np.abs(labels - mean).mean()
        targets = np.r_[labels, problem.y]
        # A linear model of a few rows can be out by any amount, which would drown all else.
        margin = float(np.ptp(targets))
        limits = targets.min() - margin, targets.max() + margin
        formula = Formula("prediction", partial(_negated_error, labels, limits))
    return TracedMetric(name, problem, formula, None, baseline=float(baseline), n_traced=n_traced)


def _probability(labels: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """`outputs` is by block, row, class and lane. Of two classes, it may have only the second."""
    if outputs.shape[2] > 1:
        return outputs[:, np.arange(len(labels)), labels].mean(axis=1).ravel()
    second = outputs[:, : len(labels), 0]
    return np.where(labels[:, None] == 1, second, 1 - second).mean(axis=1).ravel()


def _negated_error(
    targets: np.ndarray, limits: tuple[float, float], outputs: np.ndarray
) -> np.ndarray:
    predictions = np.clip(outputs[:, : len(targets), 0], *limits)
    return -np.abs(predictions - targets[:, None]).mean(axis=1).ravel()
