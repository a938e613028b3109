"""Pooled values against enumeration and unbiased values, and what they say of their own error."""

import time
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import dataworth
from dataworth import InputError
from dataworth.games.learner import RowGame
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.predicting import LinearPredictor, predictor_for
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.shapley.keys import hashed
from dataworth.valuation.pooled.sizes import Strata
from dataworth.valuation.pooled.subsets import draw, sum_by_row, sum_by_subset
from tests.valuation.cases import classes, regression

CASES = {
    "two classes": (LogisticRegression(), classes(300, weights=[0.75], flip_y=0.1)),
    "three classes": (GaussianNB(var_smoothing=0.01), classes(300, n_classes=3, flip_y=0.1)),
    "regression": (Ridge(), regression(300)),
}


def pooled(model, data, **options):
    return dataworth.value(model, *data, **{"method": "pooled", "precision": 0} | options)


@cache
def unbiased(case):
    model, data = CASES[case]
    return dataworth.value(model, *data, method="tmc", precision=0.1, seed=1)


def true_error(result, truth):
    noise = (truth.stderr**2).sum()
    return np.sqrt((((result.values - truth.values) ** 2).sum() - noise) / (truth.values**2).sum())


@pytest.mark.parametrize("case", CASES)
def test_the_values_add_up_and_their_error_is_what_they_claim(case):
    model, data = CASES[case]
    result, truth = pooled(model, data, max_fits=2000), unbiased(case)
    assert result.values.sum() == pytest.approx(result.score - result.baseline)
    assert 1900 < result.n_fits <= 2000
    error = true_error(result, truth)
    assert error < 0.35
    assert error - 0.1 < result.precision < 2 * error
    covered = (result.values - truth.values).abs() < 1.96 * np.hypot(result.stderr, truth.stderr)
    assert covered.mean() >= 0.9
    if case != "regression":
        assert covered.groupby(data[1]).mean().min() >= 0.85


def test_intervals_cover_a_rare_class_after_few_fits():
    data = classes(450, 3, weights=[0.6, 0.33], flip_y=0.03, seed=5)
    truth = dataworth.value(GaussianNB(), *data, method="tmc", seed=99)
    runs = [pooled(GaussianNB(), data, max_fits=500, seed=seed) for seed in range(20, 28)]
    scores = [(run.values - truth.values) / np.hypot(run.stderr, truth.stderr) for run in runs]
    assert (np.abs(scores)[:, data[1] == 2] < 1.96).mean() > 0.945


@pytest.mark.parametrize("case", ["two classes", "regression"])
def test_rows_act_as_their_weights_do(case):
    model, data = CASES[case]
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 4], 300)
    result = pooled(model, data, max_fits=2000, sample_weight=weights)
    truth = dataworth.value(model, *data, method="tmc", precision=0.15, sample_weight=weights)
    assert true_error(result, truth) < min(0.35, result.precision + 0.1)
    sizes = result.values.abs().groupby(weights > 0).mean()
    assert sizes[False] < sizes[True] / 4


def test_they_tend_to_the_exact_values():
    data = regression(9)
    exact = dataworth.value(Ridge(), *data, method="exact").values
    few, many = (pooled(Ridge(), data, max_fits=n_fits) for n_fits in (400, 12_000))
    errors = [np.linalg.norm(one.values - exact) / np.linalg.norm(exact) for one in (few, many)]
    assert errors[1] < min(errors[0] / 2, 0.05)
    assert ((many.values - exact).abs() < 4 * many.stderr).all()


def test_a_run_stops_at_the_precision_that_was_asked_for():
    model, data = CASES["two classes"]
    result = pooled(model, data, precision=0.3)
    assert result.converged and result.precision <= 0.3 and result.n_fits < 5000


def test_the_workers_change_nothing_and_the_seed_does():
    model, data = CASES["two classes"]
    one, two = (pooled(model, data, max_fits=600, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.values.equals(two.values) and one.stderr.equals(two.stderr)
    assert not one.values.equals(pooled(model, data, max_fits=600, seed=1).values)


def test_totals_are_sums_and_their_intervals_cover_like_rows_taken_together():
    model, data = CASES["two classes"]
    accounts = pd.qcut(data[0][:, 0], 6, labels=False) * 2 + data[1]
    totals = pooled(model, data, max_fits=2000, accounts=accounts).totals
    truth = dataworth.value(model, *data, method="tmc", accounts=accounts).totals
    assert totals.values.sum() == pytest.approx(truth.values.sum())
    distances = (totals.values - truth.values) / np.hypot(totals.stderr, truth.stderr)
    assert 0.3 < distances.std() < 1.5


def test_every_view_of_the_result_says_that_it_is_pooled_and_how_wrong():
    model, data = CASES["regression"]
    result = pooled(model, data, max_fits=1000)
    error = f"{result.precision:.0%}"
    title = result.plot().axes[0].get_title("left") + result.plot().get_suptitle()
    for text in (repr(result), result._repr_html_(), title, result.notes[0]):
        assert "pooled" in text.lower() and error in text
    assert (result.to_frame()["pooled_error"] == result.precision).all()
    assert f"max_fits={4 * result.n_fits}" in result.notes[0]


@pytest.mark.parametrize("max_fits", [1, 8, 50])
def test_too_few_fits_give_values_that_add_up_and_claim_little(max_fits):
    model, data = CASES["two classes"]
    result = pooled(model, data, max_fits=max_fits, accounts=data[1])
    assert result.n_fits <= max_fits and not result.converged and result.precision > 0.7
    assert result.values.sum() == pytest.approx(result.score - result.baseline)


class Slow(GaussianNB):
    """Each fit moves the clock by a second."""

    now = 0.0

    def fit(self, X, y):
        Slow.now += 1
        return super().fit(X, y)


def test_max_seconds_holds_to_within_a_fit(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: Slow.now)
    monkeypatch.setattr(time, "monotonic", lambda: Slow.now)
    Slow.now = 1000.0
    result = pooled(Slow(), classes(300), max_seconds=30)
    assert result.n_fits > 20 and Slow.now <= 1031


def test_a_model_without_probabilities_and_a_scorer_of_the_users_own():
    data = classes(60, flip_y=0.1)
    result = pooled(SVC(), data, metric=lambda model, X, y: model.score(X, y), max_fits=200)
    assert result.values.sum() == pytest.approx(result.score - result.baseline)
    assert result.values.std() > 0 and np.isfinite(result.stderr).all()


def test_a_model_that_refuses_some_training_rows_keeps_its_worths():
    X, y, X_valid, y_valid = classes(60)
    levels = np.sign(X[:, :1])
    levels[0] = 7
    model = make_pipeline(OneHotEncoder(), MultinomialNB())
    result = pooled(model, (levels, y, np.sign(X_valid[:, :1]), y_valid), max_fits=200)
    assert np.isfinite(result.values).all() and result.values.std() > 0


def test_money_is_never_paid_by_them():
    model, data = CASES["two classes"]
    with pytest.raises(InputError, match="use method 'tmc'"):
        pooled(model, data, accounts=data[1], until=lambda totals: True)
    with pytest.raises(InputError, match="`accounts` in place of `groups`"):
        pooled(model, data, groups=data[1])


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (LogisticRegression(tol=1e-10), classes(80)),
        (LogisticRegression(tol=1e-10), classes(80, n_classes=3)),
        (GaussianNB(), classes(80)),
        (Ridge(), regression(80)),
        (MultinomialNB(), classes(80, n_features=60)),
    ],
)
def test_a_kernel_predicts_the_training_rows_as_the_model_does(model, data):
    X, y, X_valid, y_valid = data
    if isinstance(model, MultinomialNB):
        X, X_valid = (sparse.csr_matrix(1.0 * (table > 2)) for table in (X, X_valid))
    estimator, problem = prepare(model, X, y, X_valid, y_valid, None, 0)
    plain = plain_learner(estimator, make_metric(None, problem), 0)
    fast, slow = predictor_for(row_game(plain)), predictor_for(RowGame(plain, plain.metric))
    assert isinstance(fast, LinearPredictor)
    alike = np.flatnonzero(y == y[0])[:20] if problem.n_classes else np.arange(40, 60)
    subsets = np.array([np.arange(20), alike, np.arange(30, 50)], np.int32)
    found, expected = (one.fit(subsets, lambda: False) for one in (fast, slow))
    np.testing.assert_allclose(found.worths, expected.worths, atol=1e-6)
    np.testing.assert_allclose(found.outputs, expected.outputs, atol=1e-4)


@pytest.mark.parametrize("n_rows", [2, 3, 10, 1000, 1_000_000])
def test_sizes_are_drawn_so_that_each_gets_its_shapley_weight(n_rows):
    strata = Strata.of(n_rows)
    assert strata.edges[0] == 1 and strata.edges[-1] == n_rows and strata.bands.max() < 10
    total = 0
    for stratum in range(len(strata)):
        owners = np.full(4000, stratum)
        sizes = strata.sizes(owners, np.arange(4000))
        total += np.mean(strata.weights(owners, sizes) * sizes * (n_rows - sizes))
    # Each size k has the weight 1/k + 1/(n − k).
    assert total == pytest.approx(n_rows * (n_rows - 1), rel=2e-3)


def test_subsets_are_uniform_and_can_be_drawn_again_from_key_and_cutoff():
    identities, keys = hashed(np.arange(50), np.uint64(1)), hashed(np.arange(4000), np.uint64(2))
    subsets, cutoffs = draw(identities, keys, 10)
    holds = np.zeros((4000, 50))
    np.put_along_axis(holds, subsets, 1, axis=1)
    assert (holds.sum(axis=1) == 10).all()
    together = holds.T @ holds / 4000
    assert np.abs(together.diagonal() - 0.2).max() < 0.025
    assert np.abs(together[~np.eye(50, dtype=bool)] - 0.2 * 9 / 49).max() < 0.013
    assert (sum_by_subset(identities, keys, cutoffs, np.eye(50, dtype=np.float32)) == holds).all()
    assert (sum_by_row(identities, keys, cutoffs, holds) == holds.T @ holds).all()


def test_flipped_labels_come_last_for_a_tree_after_few_fits():
    X, y, X_valid, y_valid = classes(400, class_sep=2, flip_y=0)
    flipped = np.arange(400) < 40
    data = X, y ^ flipped, X_valid, y_valid
    result = pooled(DecisionTreeClassifier(max_depth=4), data, max_fits=600)
    assert flipped[np.argsort(result.values.to_numpy())[:40]].mean() > 0.8
