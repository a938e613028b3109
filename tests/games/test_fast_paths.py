"""A fast path is taken only where it gives the model that the user would get."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

import dataworth
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.kernels.logistic import kernel as logistic
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.models.libraries import sklearn_trees

pytestmark = pytest.mark.filterwarnings("ignore")
SETTINGS = {*LogisticRegression().get_params(), *DecisionTreeClassifier().get_params()}


def split(X, y, n_rows):
    return X[:n_rows], np.asarray(y[:n_rows]), X[n_rows:], np.asarray(y[n_rows:])


def adult():
    X = pd.read_csv(Path(__file__).parents[2] / "data" / "test.csv")
    y = X.pop("income")
    return split(X, y, 1000)


def adult_numbers(change=np.asarray):
    X, y, X_valid, y_valid = adult()
    numbers = change(pd.concat([X, X_valid]).select_dtypes("number").to_numpy(float))
    return split(numbers, np.r_[y, y_valid], 1000)


def cancer():
    return split(*load_breast_cancer(return_X_y=True), 400)


def rare():
    options = {"weights": [0.996], "flip_y": 0, "class_sep": 0.5, "random_state": 0}
    return split(*make_classification(32_000, **options), 30_000)


def nearly_constant():
    """Most small subsets hold one value of the only column."""
    rows = np.arange(1200)
    return split((rows[:, None] % 150 == 0) * 1.0, (rows % 150 == 0) | (rows % 7 == 1), 900)


def game_of(model, data):
    estimator, problem = prepare(model, *data, None, 0)
    return row_game(plain_learner(estimator, make_metric(None, problem), 0))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("logistic", adult),
        ("logistic", cancer),
        ("logistic", rare),
        ("logistic", lambda: split(*load_digits(return_X_y=True), 300)),
        ("logistic", nearly_constant),
        ("naive_bayes", adult),
        ("ridge", cancer),
        (LogisticRegression(solver="saga"), lambda: adult_numbers(scale)),
    ],
)
def test_models_that_reach_their_optimum_keep_their_kernel(model, data):
    game = game_of(model, data())
    assert game.carries_fit and not game.notes


@pytest.mark.parametrize(
    ("model", "data", "remedy"),
    [
        (LogisticRegression(solver="saga", random_state=0), adult_numbers, "raise max_iter"),
        (LogisticRegression(), cancer, "scale the columns"),
        (LogisticRegression(), lambda: adult_numbers(lambda X: scale(X) / 1e4), "lower tol"),
    ],
)
def test_a_solver_that_stops_short_is_valued_as_it_stops(model, data, remedy):
    X, y, X_valid, y_valid = data()
    groups = np.arange(len(y)) % 2
    result = dataworth.value(model, X, y, X_valid, y_valid, groups=groups)
    whole, first, second = (
        roc_auc_score(y_valid, clone(model).fit(X[rows], y[rows]).decision_function(X_valid))
        for rows in (groups >= 0, groups == 0, groups == 1)
    )
    assert result.score == pytest.approx(whole)
    assert result.values[0] - result.values[1] == pytest.approx(first - second)
    assert remedy in result.notes[-1]


def test_a_ridge_solver_that_stops_short_leaves_its_kernel():
    assert "stops short" in game_of(Ridge(solver="sag"), cancer()).notes[0]


def test_a_setting_that_a_later_release_adds_leaves_the_kernel(monkeypatch):
    monkeypatch.delitem(logistic.SETTINGS, "warm_start")
    game = game_of("logistic", cancer())
    assert not game.carries_fit and "does not know its settings 'warm_start'" in game.notes[0]


@pytest.mark.parametrize("setting", [{"C": 0.01}, {"alpha": 100}], ids=str)
def test_the_penalty_is_read_under_either_name(setting):
    if not set(setting) <= set(LogisticRegression().get_params()):
        pytest.skip("this release of scikit-learn has the other name")
    X, y, X_valid, y_valid = data = adult_numbers(scale)
    model = LogisticRegression(**setting)
    game = game_of(model, data)
    truth = roc_auc_score(y_valid, model.fit(X, y).decision_function(X_valid))
    assert game.carries_fit and game.worth_of_first(1000) == pytest.approx(truth, abs=1e-4)


@pytest.mark.skipif("categorical_features" not in SETTINGS, reason="from scikit-learn 1.10 on")
def test_a_tree_that_splits_on_categories_is_valued_as_one():
    levels = np.random.default_rng(0).integers(0, 8, (300, 1))
    tree = DecisionTreeClassifier(max_depth=1, categorical_features=[0])
    assert game_of(tree, split(levels, levels[:, 0] % 2, 200)).worth_of_first(200) == 1


@pytest.mark.parametrize("metric", [None, "accuracy"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_forest_grown_tree_by_tree_is_scikit_learns(metric, weighted):
    X, y, X_valid, y_valid = split(*load_digits(return_X_y=True), 150)
    kind = RandomForestClassifier if metric else RandomForestRegressor
    forest, weights = kind(4, min_samples_leaf=2, random_state=3), 1.0 + y if weighted else None
    _, problem = prepare(forest, X, y, X_valid, y_valid, None, 0, sample_weight=weights)
    game = row_game(plain_learner(forest, make_metric(metric, problem), 0))
    assert game.learner.trainer
    for size in (9, 80):
        truth = forest.fit(X[:size], y[:size], problem.weights_of(np.arange(size)))
        truth = truth.score(X_valid, y_valid)
        assert game.worth_of_first(size) == pytest.approx(truth if metric else max(truth, 0))


def test_a_shortcut_that_differs_from_the_model_is_not_taken(monkeypatch):
    assert game_of("tree", cancer()).learner.trainer
    monkeypatch.setattr(
        sklearn_trees.MeanOfTrees, "predict_proba", lambda self, X: np.ones((len(X), 2)) / 2
    )
    game = game_of("tree", cancer())
    assert game.learner.trainer is None and "away from the fast path's" in game.notes[0]


def test_neighbours_that_the_model_does_not_find_are_not_credited():
    """Far from the origin, its search by matrix products rounds the distances away."""
    X, y = make_classification(150, random_state=0)
    X, y, X_valid, y_valid = data = split(X + 1e8, y, 100)
    model = KNeighborsClassifier(100, algorithm="brute")
    assert not dataworth.value(model, *data, method="knn").notes
    result = dataworth.value(model.set_params(n_neighbors=5), *data, method="knn")
    right = model.fit(X, y).predict_proba(X_valid)[np.arange(50), y_valid].mean()
    assert "centre and scale" in result.notes[0]
    # Many rounded distances are tied, and the model breaks each tie in one way only.
    assert result.score == pytest.approx(right, abs=0.07)
    assert dataworth.value(model, X - 1e8, y, X_valid - 1e8, y_valid, method="knn").score > 0.66
