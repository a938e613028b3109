"""Pick the fastest learner that fits exactly the user's estimator."""

from collections.abc import Callable
from typing import Any

from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from dataworth.games.learner import Learner, RowGame
from dataworth.games.learners.kernels.gaussian_bayes import gaussian_bayes_kernel
from dataworth.games.learners.kernels.linear import Kernel, LinearLearner, kernel_features
from dataworth.games.learners.kernels.logistic.kernel import LogisticKernel, logistic_kernel
from dataworth.games.learners.kernels.logistic.span import MIN_CELLS_A_ROW, SpanLearner
from dataworth.games.learners.kernels.multinomial_bayes import multinomial_bayes_kernel
from dataworth.games.learners.kernels.ridge.kernel import ridge_kernel
from dataworth.games.learners.refit import RefitLearner
from dataworth.games.learners.trees import unchecked_if_tree
from dataworth.games.metrics.linear import LinearScorer
from dataworth.games.problem import Problem

# By exact type, since a subclass may fit anything.
KERNELS: dict[type, Callable[[Any, Problem], tuple[Kernel, Any] | None]] = {
    LogisticRegression: logistic_kernel,
    Ridge: ridge_kernel,
    GaussianNB: gaussian_bayes_kernel,
    MultinomialNB: multinomial_bayes_kernel,
}


def row_game(plain: RefitLearner) -> RowGame:
    return RowGame(_fastest_learner(plain), plain.metric)


def _fastest_learner(plain: RefitLearner) -> Learner:
    """A kernel where one implements the estimator and the metric, and `plain` otherwise."""
    make_kernel = KERNELS.get(type(plain.estimator))
    if plain.metric.needs_model or not plain.finite:
        return plain
    if make_kernel is None:
        return unchecked_if_tree(plain)
    problem = plain.metric.problem
    found = make_kernel(plain.estimator, problem)
    if found is None:
        return plain
    kernel, features = found
    learner = LinearLearner(
        kernel, LinearScorer(features, plain.metric, kernel.shape[0]), plain, problem.cells_a_row()
    )
    if isinstance(kernel, LogisticKernel) and learner.cells_a_row >= MIN_CELLS_A_ROW:
        return SpanLearner(learner, kernel, *kernel_features(problem, kernel.fit_intercept))
    return learner
