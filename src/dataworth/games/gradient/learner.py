"""What every way of running the gradient steps shares."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem

DIVERGED_AT = 1e6


class StepLearner(Protocol):
    @property
    def shard_length(self) -> float:
        """How many times as long as usual its shards should be."""

    def seconds(self, depth: int) -> float:
        """The estimated seconds of one ordering."""

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        """The scores after first..depth steps, (orderings, depth - first + 1).

        Each ordering has its own seed and learning rate. A model that has diverged scores -inf.
        """


@dataclass(frozen=True)
class Objective:
    """What a model's outputs are trained towards, and how they are judged.

    The loss is the cross-entropy of logits, or the squared error of a standardised target.
    """

    metric: Metric
    targets: np.ndarray  # class codes, or the standardised target
    y_valid: np.ndarray
    n_classes: int  # 0 for a regression
    centre: float
    scale: float
    limit: float  # an output beyond this has diverged

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1


def make_objective(problem: Problem, metric: Metric) -> Objective:
    X_valid, y_valid = problem.X_valid, problem.y_valid
    limit = DIVERGED_AT * max(1.0, float(X_valid.max()), -float(X_valid.min()))
    if problem.classes is not None:
        targets = problem.y.astype(np.float32)
        return Objective(metric, targets, y_valid, len(problem.classes), 0.0, 1.0, limit)
    # By the validation rows, so that no provider can move the scale.
    centre, scale = float(y_valid.mean()), float(y_valid.std()) or 1.0
    targets = ((problem.y - centre) / scale).astype(np.float32)
    return Objective(metric, targets, y_valid, 0, centre, scale, limit)
