"""Dense logistic fits take float32 products and pass over absent rows, and end at the optimum."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from dataworth.games.learners.kernels.logistic.kernel import TOLERANCE, logistic_kernel
from dataworth.games.problem import make_problem


def kernel_of(n_rows, n_columns, n_classes, scale=1):
    X, y = make_classification(
        n_rows + 50, n_columns, n_informative=8, n_classes=n_classes, random_state=0
    )
    problem = make_problem(X[50:] * scale, y[50:], X[:50] * scale, y[:50], "classification")
    return *logistic_kernel(LogisticRegression(), problem), problem


def distance(weights, features, problem, subset):
    """From scikit-learn's optimum, as a share of the logits."""
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    truth = model.fit(problem.X[subset], problem.y[subset]).decision_function(problem.X_valid)
    found = features @ weights[:, :-1].T + weights[:, -1]
    return np.linalg.norm(found.reshape(truth.shape) - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(60, 2), (61, 2), (20, 3), (21, 6)])
def test_rounded_prefixes_end_at_the_optimum(n_columns, n_classes):
    kernel, features, problem = kernel_of(150, n_columns, n_classes)
    assert kernel.training.least_gain < TOLERANCE / 10
    rows, sizes = np.arange(150, dtype="i4"), np.arange(51, 151)
    weights = np.zeros((len(sizes), *kernel.shape))
    kernel.fit(rows[None], sizes[None], weights)
    for at in (0, 45, 99):
        assert distance(weights[at], features, problem, rows[: sizes[at]]) < 1e-4


def test_rows_too_long_for_their_penalty_are_not_rounded():
    assert kernel_of(150, 60, 2, scale=1000)[0].training.least_gain > TOLERANCE


@pytest.mark.parametrize("n_classes", [2, 3])
def test_blocks_of_groups_pass_over_the_rows_that_they_lack(n_classes):
    kernel, features, problem = kernel_of(1600, 10, n_classes)
    groups = np.arange(1600, dtype="i4").reshape(-1, 8).T
    rows = np.array([groups[list(chosen)].ravel() for chosen in combinations(range(8), 3)])
    weights = np.zeros((len(rows), *kernel.shape))
    kernel.fit(rows, np.full((len(rows), 1), rows.shape[1]), weights)
    for at in (0, 29, 55):
        assert distance(weights[at], features, problem, rows[at]) < 1e-7
