"""Pick the fastest learner that fits exactly the user's estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from dataworth.games.learner import Learner, RowGame
from dataworth.games.learners.checking import TO_ROUNDING, TO_THE_OPTIMUM, check_against_model
from dataworth.games.learners.kernels.gaussian_bayes import gaussian_bayes_kernel
from dataworth.games.learners.kernels.linear import (
    Kernel,
    LinearLearner,
    kernel_features,
    kernel_predictions,
)
from dataworth.games.learners.kernels.logistic.kernel import LogisticKernel, logistic_kernel
from dataworth.games.learners.kernels.logistic.span import MIN_CELLS_A_ROW, SpanLearner
from dataworth.games.learners.kernels.multinomial_bayes import multinomial_bayes_kernel
from dataworth.games.learners.kernels.ridge.kernel import ridge_kernel
from dataworth.games.learners.refit import Reference, RefitLearner
from dataworth.games.metrics.linear import LinearScorer
from dataworth.games.problem import Problem
from dataworth.models.adapters import adapter_for
from dataworth.models.known import Unsupported

# By exact type, since a subclass may fit anything.
KERNELS: dict[type, Callable[[Any, Problem], tuple[Kernel, Any]]] = {
    LogisticRegression: logistic_kernel,
    Ridge: ridge_kernel,
    GaussianNB: gaussian_bayes_kernel,
    MultinomialNB: multinomial_bayes_kernel,
}


def row_game(plain: RefitLearner, whole: Reference | None = None) -> RowGame:
    """The game on a fast path if one matches the model on these rows, with a note if it does not.

    `whole` is a result of `plain.check_fit`, where the caller has one.
    """
    fast_path = _kernel if type(plain.estimator) in KERNELS else _shortcut
    try:
        return RowGame(fast_path(plain, whole), plain.metric)
    except Unsupported as reason:
        slower = "far slower" if fast_path is _kernel else "slower"
        name = type(plain.estimator).__name__
        note = (
            f"{name} is refitted on each subset as it is, which is {slower}, "
            f"because {reason.cause}. For the fast path, {reason.fix}."
        )
        return RowGame(plain, plain.metric, (note,))


def _kernel(plain: RefitLearner, whole: Reference | None) -> Learner:
    problem = plain.metric.problem
    if plain.metric.needs_model:
        raise Unsupported("its scorer needs the model itself", "name a metric, such as 'roc_auc'")
    if problem.fit_params or not plain.finite:
        raise Unsupported(
            "it is given fit_params, or cells that are no numbers", "give numbers alone"
        )
    kernel, features = KERNELS[type(plain.estimator)](plain.estimator, problem)
    whole = whole or plain.check_fit(problem.n_rows)
    with plain.lean():
        predictions_of = partial(kernel_predictions, kernel, features, problem.classes)
        check_against_model(predictions_of, plain, whole, TO_THE_OPTIMUM)
    return linear_learner(kernel, features, plain)


def linear_learner(kernel: Kernel, features: Any, plain: RefitLearner) -> Learner:
    problem = plain.metric.problem
    learner = LinearLearner(
        kernel, LinearScorer(features, plain.metric, kernel.shape[0]), plain, problem.cells_a_row()
    )
    if isinstance(kernel, LogisticKernel) and learner.cells_a_row >= MIN_CELLS_A_ROW:
        return SpanLearner(learner, kernel, *kernel_features(problem, kernel.fit_intercept))
    return learner


def _shortcut(plain: RefitLearner, whole: Reference | None) -> Learner:
    metric, problem = plain.metric, plain.metric.problem
    if metric.needs_model or problem.fit_params:
        return plain
    adapter = adapter_for(plain.estimator)
    found = adapter.shortcut(plain.estimator, problem.X, problem.X_valid, plain.finite)
    if found is None:
        return plain
    converted = replace(metric, problem=replace(problem, X=found.X, X_valid=found.X_valid))
    short = replace(plain, metric=converted, trainer=found.trainer)

    def predictions_of(subset: np.ndarray) -> np.ndarray:
        try:
            return short.predictions(short.fit(subset))
        except Exception as error:
            raise Unsupported(
                "it cannot be fitted on a plain array", "name no column in its settings"
            ) from error

    whole = whole or plain.check_fit(problem.n_rows)
    with plain.lean():
        check_against_model(predictions_of, plain, whole, TO_ROUNDING)
    return short
