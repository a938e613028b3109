"""The user's model, ready to be fitted on subsets and scored on held-out rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR

from dataworth.base.errors import InputError
from dataworth.games.learners.refit import RefitLearner, plain_learner
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.tables.task import check_task


def make_learner(
    model: Any, X: Any, y: Any, X_held: Any, y_held: Any, metric: Any, task: str | None, seed: int
) -> RefitLearner:
    """It reads models, labels and metrics exactly as `dataworth.value` does."""
    if isinstance(metric, GroupGap):
        raise InputError(
            "Cleaning needs a score where higher is better, and a GroupGap is not one."
        )
    check_task(task)
    estimator, problem = prepare(model, X, y, X_held, y_held, task, seed)
    return plain_learner(estimator, make_metric(metric, problem), seed)


@contextmanager
def naming_test_rows() -> Iterator[None]:
    """The checks of `make_learner` call any held-out rows validation rows."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?i)(?<=\b[xy]_)valid\b|validation(?= row)", "test", str(error))
        raise InputError(message) from None


def fit_seconds(learner: RefitLearner) -> float:
    """The nominal cost of one fit on all rows. It never comes from the clock, so runs repeat."""
    problem = learner.metric.problem
    seconds = learner.cost(problem.n_rows) - learner.cost(problem.n_rows - 1)
    # That model is made for small subsets, where comparing all pairs of rows costs nothing.
    if isinstance(learner.estimator, KNeighborsClassifier | KNeighborsRegressor):
        seconds += 5e-9 * problem.n_rows * len(problem.y_valid)
    elif isinstance(learner.estimator, SVC | SVR):
        seconds += 2e-8 * problem.n_rows**2
    return seconds


def best_first(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ties are broken at random, or a file sorted by label would decide them."""
    return np.lexsort((rng.random(len(values)), -values)).astype(np.int32)
