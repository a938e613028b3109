"""`dataworth.value` against enumeration with plain scikit-learn, and on awkward learners."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import beta as beta_function
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_info

import dataworth
from dataworth import FitError
from tests.valuation.cases import TIGHT, classes, enumerated, regression, worth_by_scikit_learn


def assert_within_errors(result, truth):
    assert (np.abs(result.values - truth) <= 4 * result.stderr).all()


def test_every_method_agrees_with_enumeration_on_ten_rows():
    data = classes(10)
    worth = worth_by_scikit_learn(TIGHT, data, "roc_auc", 0.5, [[row] for row in range(10)])
    truth, everybody = enumerated(worth, 10), frozenset(range(10))

    def run(**options):
        return dataworth.value(LogisticRegression(), *data, **options)

    np.testing.assert_allclose(run(method="exact").values, truth, atol=1e-9)
    for options in [{}, {"truncation": "none"}, {"method": "beta", "beta": (1, 1)}]:
        result = run(precision=0.03, **options)
        assert_within_errors(result, truth)
        assert result.values.sum() == pytest.approx(worth(everybody) - 0.5, abs=1e-12)
    left_out = [worth(everybody) - worth(everybody - {row}) for row in range(10)]
    np.testing.assert_allclose(run(method="loo").values, left_out, atol=1e-9)
    small = enumerated(worth, 10, lambda k: beta_function(k + 1, 13 - k) / beta_function(4, 1))
    assert_within_errors(run(method="beta", precision=0.03), small)


@pytest.mark.parametrize(
    ("model", "data", "metric"),
    [
        (TIGHT, classes(60), "roc_auc"),
        (Ridge(), regression(30), "r2"),
        (DecisionTreeClassifier(random_state=0), classes(60, 3), "accuracy"),
        (DecisionTreeClassifier(max_depth=2, random_state=0), classes(60), "roc_auc"),
        (DecisionTreeRegressor(max_depth=2, random_state=0), regression(60), "r2"),
        (DecisionTreeClassifier(random_state=0), classes(60), "average_precision"),
    ],
    ids=str,
)
def test_groups_as_players_agree_with_enumeration(model, data, metric):
    groups = np.random.default_rng(0).choice(list("abcde"), len(data[1]), p=[0.4] + [0.15] * 4)
    members = [np.flatnonzero(groups == name) for name in "abcde"]

    def run(method, **options):
        return dataworth.value(model, *data, groups=groups, metric=metric, method=method, **options)

    exact = run("exact")
    worth = worth_by_scikit_learn(model, data, metric, exact.baseline, members)
    assert list(exact.values.index) == list("abcde")
    np.testing.assert_allclose(exact.values, enumerated(worth, 5), atol=1e-9)
    np.testing.assert_allclose(run("tmc").values, exact.values)
    assert_within_errors(run("tmc", truncation="none", max_fits=500), exact.values)
    left_out = [exact.score - worth(frozenset(range(5)) - {group}) for group in range(5)]
    np.testing.assert_allclose(run("loo").values, left_out, atol=1e-9)


def test_intervals_cover_the_truth_in_each_class():
    data = classes(60, weights=[0.8], flip_y=0.05)
    truth = dataworth.value(TIGHT, *data, precision=0.005, seed=99)
    runs = [dataworth.value(TIGHT, *data, seed=seed) for seed in range(40)]
    gaps = np.array([run.values - truth.values for run in runs])
    covered = np.abs(gaps) <= 1.96 * np.hypot([run.stderr for run in runs], truth.stderr.to_numpy())
    for label in (0, 1):
        assert 0.92 <= covered[:, data[1] == label].mean() <= 0.98
    errors = np.linalg.norm(gaps, axis=1) / np.linalg.norm(truth.values)
    assert np.mean(errors) == pytest.approx(np.mean([run.precision for run in runs]), abs=0.01)


@pytest.mark.parametrize(
    ("model", "data"),
    [("logistic", classes(500)), ("logistic", classes(500, 3)), ("ridge", regression(500))],
    ids=["binary", "three classes", "regression"],
)
def test_equal_providers_get_about_equal_totals(model, data):
    result = dataworth.value(model, *data, accounts=np.arange(500) % 5, precision=0.2)
    shares = result.totals.values / (result.score - result.baseline)
    assert shares.between(0.15, 0.25).all()
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "n_rows", "max_fits"),
    [(TIGHT, 300, None), (DecisionTreeClassifier(max_features=2), 20, 900)],
    ids=["threads", "processes"],
)
def test_values_do_not_depend_on_the_workers(model, n_rows, max_fits):
    options = {"precision": 0.05, "max_fits": max_fits}
    one, two = (dataworth.value(model, *classes(n_rows), n_jobs=n, **options) for n in (1, 2))
    pd.testing.assert_frame_equal(one.to_frame(), two.to_frame(), check_exact=True)


@pytest.mark.parametrize(
    "model",
    [LinearDiscriminantAnalysis(), make_pipeline(PCA(4), GaussianNB())],
    ids=["LDA", "PCA"],
)
def test_failures_on_tiny_subsets_are_counted(model):
    result = dataworth.value(model, *classes(30), max_fits=400)
    assert result.n_failures > 0
    assert any("failed on" in note for note in result.notes)
    assert result.values.sum() == pytest.approx(result.score - result.baseline)


def test_a_learner_that_ignores_tiny_subsets_still_gets_values_and_errors():
    X, y, X_valid, y_valid = classes(24)
    model = HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=10, max_bins=8)
    result = dataworth.value(model, X, y, X_valid, y_valid, max_fits=900)
    assert result.score > 0.6
    assert result.values.sum() == pytest.approx(result.score - 0.5)
    assert (result.stderr > 0).all()


class NearestMean:
    """Only `fit` and `predict`, and no scikit-learn base class."""

    def __init__(self, fails_on=None):
        self.fails_on = fails_on

    def fit(self, X, y):
        if len(y) == 6:
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        if len(y) == self.fails_on:
            raise ZeroDivisionError("a bug of the user's")
        self.labels = np.unique(y)
        self.means = np.array([X[y == label].mean(axis=0) for label in self.labels])

    def predict(self, X):
        return self.labels[((X[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)]


def test_an_estimator_with_only_fit_and_predict_runs_on_one_thread():
    result = dataworth.value(NearestMean(), *classes(7, 3), method="exact")
    assert result.score > result.baseline
    assert result.n_failures == 0


def test_a_failure_on_a_large_subset_stops_the_run():
    with pytest.raises(FitError, match="a bug of the user's"):
        dataworth.value(NearestMean(fails_on=90), *classes(100))


def test_a_scorer_sees_every_class():
    def scorer(model, X, y):
        return -log_loss(y, model.predict_proba(X), labels=[0, 1, 2])

    data = classes(7, 3)
    own = dataworth.value(TIGHT, *data, method="exact", metric=scorer)
    fast = dataworth.value(TIGHT, *data, method="exact", metric="neg_log_loss")
    assert own.n_failures == 0
    np.testing.assert_allclose(own.values, fast.values, atol=1e-7)


def test_the_kernel_and_the_generic_path_give_the_same_values():
    generic = type("Subclass", (LogisticRegression,), {})(**TIGHT.get_params())
    fast, plain = (
        dataworth.value(m, *classes(30), truncation="none", max_fits=300) for m in (TIGHT, generic)
    )
    np.testing.assert_allclose(
        fast.to_frame()[["value", "stderr"]], plain.to_frame()[["value", "stderr"]], atol=2e-5
    )


@pytest.mark.parametrize("method", ["tmc", "beta"])
def test_a_refitted_model_agrees_with_whole_permutations_of_its_kernel(method):
    data, refitted = regression(20), type("Subclass", (Ridge,), {})()
    truth = dataworth.value(Ridge(), *data, method=method, truncation="none", precision=0.01)
    found = dataworth.value(refitted, *data, method=method, precision=0.2)
    errors = (found.values - truth.values) / found.stderr
    assert 0.4 < np.mean(errors**2) < 2


def test_a_limit_is_marked_everywhere():
    result = dataworth.value(TIGHT, *classes(100), max_fits=1000)
    assert not result.converged
    assert not result.to_frame().converged.any()
    assert "NOT CONVERGED" in repr(result)


def test_the_library_needs_no_orchestration():
    script = """
import sys
sys.modules.update(dict.fromkeys(["prefect", "mlflow", "dvc", "distributed"]))
import dataworth
assert "numpy" not in sys.modules
X, y = [[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]
print(round(dataworth.value("logistic", X, y, X, y).values.sum(), 9), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "0.5",
        "False",
    ]


def test_banzhaf_values_of_groups_match_their_definition():
    data, groups = classes(60), np.arange(60) % 4
    members = [np.flatnonzero(groups == group) for group in range(4)]
    worth = worth_by_scikit_learn(TIGHT, data, "roc_auc", 0.5, members)
    coalitions = [frozenset(np.flatnonzero(bits).tolist()) for bits in np.ndindex(2, 2, 2, 2)]
    truth = [np.mean([worth(c | {i}) - worth(c - {i}) for c in coalitions]) for i in range(4)]
    found = dataworth.value(TIGHT, *data, method="banzhaf", groups=groups)
    np.testing.assert_allclose(found.values, truth, atol=1e-9)


def test_removals_give_the_values_that_permutations_do():
    data, options = (
        classes(400),
        {"method": "banzhaf", "metric": "neg_brier_score", "precision": 0.3},
    )
    rows = np.arange(400)
    by_removals = dataworth.value(TIGHT, *data, **options)
    # Groups have no removals, so these come from real fits alone.
    by_windows = dataworth.value(TIGHT, *data, groups=rows, seed=1, **options)
    scores = (by_removals.values - by_windows.values) / np.hypot(
        by_removals.stderr, by_windows.stderr
    )
    assert 0.8 < np.sqrt(np.mean(scores**2)) < 1.2


def test_totals_can_be_had_without_waiting_for_the_rows():
    result = dataworth.value(
        DecisionTreeClassifier(max_depth=2),
        *classes(600),
        accounts=np.arange(600) % 3,
        until=lambda totals: totals.stderr.max() < 0.1,
        wait_for_rows=False,
    )
    assert result.totals.converged
    assert not result.converged
    assert result.n_fits < 3000
    assert "Single rows' values are unbiased but rough" in result.notes[0]
    assert result.totals.values.sum() == pytest.approx(result.score - result.baseline)


@pytest.mark.parametrize("method", ["tmc", "gradient"])
def test_accounts_change_no_bit_of_the_values(method):
    data = classes(240)
    plain, few, many = (
        dataworth.value(TIGHT, *data, method=method, precision=0.3, accounts=accounts)
        for accounts in (None, np.arange(240) % 3, np.arange(240))
    )
    assert plain.values.equals(few.values) and plain.values.equals(many.values)
    assert np.median(many.totals.stderr / plain.stderr) == pytest.approx(1, abs=0.15)
