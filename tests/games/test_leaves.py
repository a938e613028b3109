"""Predictions and pulls read from trees, against each library's own predictions and leaves."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

from dataworth.games.learners.choose import row_game
from dataworth.games.learners.leaves import LeafReader
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from tests.valuation.cases import classes, regression

# More rows than one block holds.
N_ROWS = 2500


def with_categories(data):
    X, y, X_valid, y_valid = data
    frame = pd.DataFrame(np.vstack([X, X_valid])).add_prefix("x")
    frame = frame.assign(x0=pd.qcut(frame["x0"], 6, list("fbadce"))).astype({"x0": str})
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    return frame[: len(y)], y, frame[len(y) :], y_valid


def with_gaps(data, n_columns=5):
    """Sparse: one full column, four that are mostly absent, and the rest empty."""
    X, y, X_valid, y_valid = data
    kept = np.vstack([X, X_valid])
    kept[:, 1:] *= np.abs(kept[:, 1:]) > 1.5
    table = sparse.csr_array(kept)
    table.resize(len(kept), n_columns)
    return table[: len(y)], y, table[len(y) :], y_valid


def read(model, data, subset):
    estimator, problem = prepare(model, *data, None, 0)
    learner = row_game(plain_learner(estimator, make_metric(None, problem), 0)).learner
    table, fitted = learner.metric.problem.X, learner.fit(subset)
    found = LeafReader.of(table, problem.y, learner.metric).read(fitted, subset)
    return *found, learner.predictions(fitted, table)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (LGBMClassifier(n_estimators=5, min_data_per_group=5), with_categories(classes(N_ROWS))),
        (LGBMRegressor(n_estimators=5), regression(N_ROWS)),
        (XGBClassifier(n_estimators=3), with_categories(classes(N_ROWS, 3))),
        (CatBoostClassifier(3), classes(N_ROWS)),
        (LGBMClassifier(n_estimators=3), with_gaps(classes(N_ROWS, 3))),
        (LGBMRegressor(n_estimators=3, zero_as_missing=True), with_gaps(regression(300))),
        (XGBClassifier(n_estimators=3), with_gaps(classes(300))),
        (CatBoostClassifier(3), with_gaps(classes(300))),
        (RandomForestClassifier(3), with_gaps(classes(N_ROWS))),
        (RandomForestClassifier(3), classes(N_ROWS)),
        (RandomForestClassifier(3), classes(N_ROWS, 4)),
        (make_pipeline(StandardScaler(), HistGradientBoostingClassifier(max_iter=3)), classes(300)),
    ],
)
def test_the_trees_predict_as_the_model_does_even_when_it_lacks_a_class(model, data):
    y = data[1]
    subset = np.flatnonzero(y != 1 if len(set(y)) in (3, 4) else np.ones(len(y)))[:200]
    predictions, pulls, expected = read(model, data, subset)
    np.testing.assert_allclose(predictions, expected, rtol=1e-5, atol=1e-5)
    assert np.isfinite(pulls).all() and pulls.std() > 0


def test_a_sparse_table_gives_the_pulls_of_a_dense_one_without_becoming_one():
    X, y, X_valid, y_valid = with_gaps(regression(N_ROWS))
    model, subset = LGBMRegressor(n_estimators=3), np.arange(400)
    expected = read(model, (X.toarray(), y, X_valid.toarray(), y_valid), subset)[1]
    wide = with_gaps(regression(N_ROWS), 2000)
    tracemalloc.start()
    found = read(model, wide, subset)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, expected)
    assert peak < 8 * N_ROWS * 2000 / 3


def test_a_pull_is_what_the_row_would_take_off_the_squared_error_of_its_leaf():
    X, y, X_valid, y_valid = data = regression(N_ROWS)
    subset, model = np.arange(400), DecisionTreeRegressor(max_depth=3, random_state=0)
    pulls = read(model, data, subset)[1]
    tree = model.fit(X[subset], y[subset])
    leaves, errors = tree.apply(X), y_valid - tree.predict(X_valid)
    # Adding a row to a leaf of k rows moves the leaf by the row's error over k + 1.
    steps = (y - tree.predict(X)) / (np.bincount(leaves[subset])[leaves] + 1)
    expected = steps * np.bincount(tree.apply(X_valid), errors, leaves.max() + 1)[leaves]
    np.testing.assert_allclose(pulls / pulls.std(), expected / expected.std(), atol=1e-6)


def test_a_pull_in_boosting_allows_for_what_later_trees_undo():
    X, y, X_valid, y_valid = data = regression(500)
    model = GradientBoostingRegressor(
        learning_rate=1, n_estimators=40, max_depth=2, min_samples_leaf=30, random_state=0
    )
    pulls = read(model, data, np.arange(400))[1]
    leaves = model.fit(X[:400], y[:400]).apply(np.vstack([X, X_valid])).astype(int).T

    def error(rows):
        """With the same splits, and the leaves fitted to these rows."""
        left = np.r_[y, y_valid]
        for tree in leaves:
            sums, counts = (np.bincount(tree[rows], part, 7) for part in (left[rows], None))
            left = left - (sums / np.maximum(counts, 1))[tree]
        return np.sum(left[500:] ** 2)

    errors = [error(np.r_[:400, row]) for row in range(400, 500)]
    assert np.corrcoef(pulls[400:], errors)[0, 1] < -0.7
