"""Guesses at a logistic model without each row, against real fits."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from dataworth.games.learners.choose import row_game
from dataworth.games.learners.kernels.logistic.removals import removals_of
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare

N_ROWS = 300


def logistic_game(n_columns=6, n_classes=2, container=np.asarray, weighted=False, **settings):
    X, y = make_classification(
        2 * N_ROWS, n_columns, n_informative=4, n_classes=n_classes, class_sep=2, random_state=0
    )
    X = np.where(np.abs(X) > 1.3, X, 0) if container is not np.asarray else X
    rows = container(X[:N_ROWS]), y[:N_ROWS], container(X[N_ROWS:]), y[N_ROWS:]
    weights = np.arange(N_ROWS) % 3 if weighted else None
    model = LogisticRegression(**settings)
    estimator, problem = prepare(model, *rows, None, 0, sample_weight=weights)
    return row_game(plain_learner(estimator, make_metric("neg_brier_score", problem), 0))


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"n_classes": 3},
        {"class_weight": "balanced", "weighted": True},
        {"class_weight": {0: 3}, "fit_intercept": False},
        {"n_columns": 280, "C": 0.003},
        {"n_columns": 280, "C": 0.003, "container": sparse.csr_array},
        {"n_columns": 140, "C": 0.003, "container": sparse.csr_array},
    ],
    ids=str,
)
def test_guesses_explain_nearly_all_of_the_marginals(shape):
    game, rng = logistic_game(**shape), np.random.default_rng(0)
    subset = rng.permutation(N_ROWS)[:250].astype(np.int32)
    worth, without, _ = removals_of(game).guess(subset)
    orders = np.array([np.delete(subset, place) for place in range(64)])
    real = game.worths(orders, len(subset) - 1, rng)[:, 0]
    assert worth == pytest.approx(game.worths(subset[None], len(subset), rng)[0, 0], abs=1e-9)
    assert np.linalg.norm(without[:64] - real) < 0.15 * np.linalg.norm(worth - real)


def test_a_subset_of_one_class_loses_nothing():
    game = logistic_game()
    guesses = removals_of(game).guess(np.flatnonzero(game.metric.problem.y).astype(np.int32))
    assert set(guesses.without) == {guesses.worth} == {game.metric.baseline}


def test_groups_have_no_guesses():
    assert removals_of(logistic_game().of_groups(tuple(np.arange(N_ROWS).reshape(30, -1)))) is None
