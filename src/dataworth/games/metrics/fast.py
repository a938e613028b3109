"""The metrics that have kernels, each a function from outputs in lanes to a score a model."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from dataworth.base.errors import InputError
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.metrics.ranking import mean_area
from dataworth.games.metrics.sums import count_decisions, log_likelihood, mean_error
from dataworth.games.problem import Problem

# What a metric reads. A ranking is any score that orders the rows, for two classes.
Response = Literal["prediction", "ranking", "probability"]

NEGATED_ERRORS = (
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
)
# Each divides a class's rows that were rightly predicted by this much of those predicted, of its
# actual rows, and of those rightly predicted.
OVERLAPS = {"precision": (1, 0, 0), "recall": (0, 1, 0), "f1": (0.5, 0.5, 0), "jaccard": (1, 1, -1)}


class Formula(NamedTuple):
    """`by_rank` says that it reads only the order of each column of outputs."""

    response: Response
    compute: Callable[[np.ndarray], np.ndarray]
    by_rank: bool = False


def fast_formula(name: str, problem: Problem) -> Formula | None:
    """The formula for a scikit-learn scorer name, where there is one for this task."""
    y, n_classes = problem.y_valid, problem.n_classes
    if not n_classes:
        if name == "r2":
            return Formula("prediction", partial(_r2, np.array(y[:, None]), float(y.var())))
        known = name in NEGATED_ERRORS
        return Formula("prediction", partial(_error, name, np.array(y[:, None]))) if known else None
    binary, present = n_classes == 2, np.unique(y)
    match name:
        case "roc_auc" if binary:
            return Formula("ranking", partial(_area, y, present[1:], False), True)
        case "roc_auc" | "roc_auc_ovr":
            return Formula("probability", partial(_area, y, present[binary:], False), True)
        case "average_precision" if binary:
            return Formula("ranking", partial(_area, y, present[[problem.positive]], True), True)
        case "neg_log_loss":
            return Formula("probability", partial(_log_likelihood, y))
        case "neg_brier_score":
            targets = np.array(y[:, None] == np.arange(binary, n_classes), dtype=np.float64)
            return Formula("probability", partial(_error, name, targets))
        case "accuracy":
            return Formula("prediction", partial(_right, y, np.ones(len(y)), n_classes))
        case "balanced_accuracy":
            weights = 1 / np.bincount(y)[y]
            return Formula("prediction", partial(_right, y, weights, n_classes))
    if name in OVERLAPS and binary:
        return Formula("prediction", partial(_overlap, name, y, [problem.positive], n_classes))
    if (name := name.removesuffix("_macro")) in OVERLAPS:
        return Formula("prediction", partial(_overlap, name, y, list(range(n_classes)), n_classes))
    return None


def gap_formula(gap: GroupGap, problem: Problem) -> Formula:
    if problem.classes is None:
        raise InputError("GroupGap compares rates of decisions: use it with a classifier.")
    labels = problem.classes.tolist()
    favourable = labels[-1] if gap.favourable is None else gap.favourable
    # Labels such as dates and intervals have become text.
    favourable = str(favourable) if str(favourable) in labels else favourable
    if favourable not in labels:
        raise InputError(
            f"The favourable outcome {favourable!r} is not among the classes {labels}."
        )
    weights = gap.row_weights(len(problem.y_valid))
    compute = partial(_rate, problem.y_valid, weights, len(labels), labels.index(favourable))
    return Formula("prediction", compute)


# Plain functions around the kernels, so that a metric pickles by name and hashes stably.
def _area(
    y: np.ndarray, classes: np.ndarray, of_precision: bool, outputs: np.ndarray
) -> np.ndarray:
    return mean_area(outputs, y, classes, of_precision)


def _log_likelihood(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return log_likelihood(outputs, y)


def _r2(targets: np.ndarray, variance: float, outputs: np.ndarray) -> np.ndarray:
    return 1 - mean_error(outputs, targets, True) / variance


def _error(name: str, targets: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    errors = mean_error(outputs, targets, "absolute" not in name)
    return -np.sqrt(errors) if "root" in name else -errors


def _right(y: np.ndarray, weights: np.ndarray, n_classes: int, outputs: np.ndarray) -> np.ndarray:
    return count_decisions(outputs, y, weights, n_classes)[1].sum(axis=1).ravel() / weights.sum()


def _rate(
    y: np.ndarray, weights: np.ndarray, n_classes: int, label: int, outputs: np.ndarray
) -> np.ndarray:
    # Rounded, so that a model which favours everybody has a gap of exactly zero.
    return count_decisions(outputs, y, weights, n_classes)[0][:, label].ravel().round(12)


def _overlap(
    name: str, y: np.ndarray, classes: list[int], n_classes: int, outputs: np.ndarray
) -> np.ndarray:
    """The mean over those of `classes` that are either present or predicted."""
    predicted, right = (
        sums[:, classes] for sums in count_decisions(outputs, y, np.ones(len(y)), n_classes)
    )
    actual = np.bincount(y, minlength=n_classes)[classes, None]
    of_predicted, of_actual, of_right = OVERLAPS[name]
    scores = right / np.maximum(of_predicted * predicted + of_actual * actual + of_right * right, 1)
    return (scores.sum(axis=1) / np.count_nonzero(predicted + actual, axis=1)).ravel()
