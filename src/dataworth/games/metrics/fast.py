"""The metrics that have kernels, each a function from outputs in lanes to a score a model."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from dataworth.errors import InputError
from dataworth.games.metrics.auc import mean_auc
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.metrics.sums import count_decisions, log_likelihood, squared_error
from dataworth.games.problem import Problem

# What a metric reads. A ranking is any score that orders the rows, for two classes.
Response = Literal["prediction", "ranking", "probability"]


class Formula(NamedTuple):
    response: Response
    compute: Callable[[np.ndarray], np.ndarray]


def fast_formula(name: str, problem: Problem) -> Formula | None:
    """The formula for a scikit-learn scorer name, where there is one for this task."""
    y, n_classes = problem.y_valid, problem.n_classes
    if not n_classes:
        forms = {"r2": (1.0, float(y.var())), "neg_mean_squared_error": (0.0, 1.0)}
        if name not in forms:
            return None
        return Formula("prediction", partial(_error, np.array(y[:, None]), *forms[name]))
    binary, present = n_classes == 2, np.unique(y)
    match name:
        case "roc_auc" if binary:
            return Formula("ranking", partial(_auc, y, present[1:]))
        case "roc_auc" | "roc_auc_ovr":
            return Formula("probability", partial(_auc, y, present[1:] if binary else present))
        case "neg_log_loss":
            return Formula("probability", partial(_log_likelihood, y))
        case "neg_brier_score":
            targets = np.array(y[:, None] == np.arange(binary, n_classes), dtype=np.float64)
            return Formula("probability", partial(_error, targets, 0.0, 1.0))
        case "accuracy":
            return Formula("prediction", partial(_right, y, np.ones(len(y)), n_classes))
        case "balanced_accuracy":
            weights = 1 / np.bincount(y)[y]
            return Formula("prediction", partial(_right, y, weights, n_classes))
        case "f1" if binary:
            return Formula("prediction", partial(_f1, y, [problem.positive], n_classes))
        case "f1_macro":
            return Formula("prediction", partial(_f1, y, list(range(n_classes)), n_classes))
    return None


def gap_formula(gap: GroupGap, problem: Problem) -> Formula:
    if problem.classes is None:
        raise InputError("GroupGap compares rates of decisions: use it with a classifier.")
    labels = problem.classes.tolist()
    favourable = labels[-1] if gap.favourable is None else gap.favourable
    if favourable not in labels:
        raise InputError(
            f"The favourable outcome {favourable!r} is not among the classes {labels}."
        )
    weights = gap.row_weights(len(problem.y_valid))
    compute = partial(_rate, problem.y_valid, weights, len(labels), labels.index(favourable))
    return Formula("prediction", compute)


# Plain functions around the kernels, so that a metric pickles by name and hashes stably.
def _auc(y: np.ndarray, classes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return mean_auc(outputs, y, classes)


def _log_likelihood(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return log_likelihood(outputs, y)


def _error(targets: np.ndarray, best: float, unit: float, outputs: np.ndarray) -> np.ndarray:
    return best - squared_error(outputs, targets) / unit


def _right(y: np.ndarray, weights: np.ndarray, n_classes: int, outputs: np.ndarray) -> np.ndarray:
    return count_decisions(outputs, y, weights, n_classes)[1].sum(axis=1).ravel() / weights.sum()


def _rate(
    y: np.ndarray, weights: np.ndarray, n_classes: int, label: int, outputs: np.ndarray
) -> np.ndarray:
    # Rounded, so that a model which favours everybody has a gap of exactly zero.
    return count_decisions(outputs, y, weights, n_classes)[0][:, label].ravel().round(12)


def _f1(y: np.ndarray, classes: list[int], n_classes: int, outputs: np.ndarray) -> np.ndarray:
    """The mean over those of `classes` that are either present or predicted."""
    predicted, right = count_decisions(outputs, y, np.ones(len(y)), n_classes)
    sizes = (predicted + np.bincount(y, minlength=n_classes)[:, None])[:, classes]
    scores = 2 * right[:, classes] / np.maximum(sizes, 1)
    return (scores.sum(axis=1) / np.count_nonzero(sizes, axis=1)).ravel()
