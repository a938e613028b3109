"""`dataworth.value` against enumeration with plain scikit-learn, and on awkward inputs."""

import subprocess
import sys
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import beta as beta_function
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_info

import dataworth
from dataworth import FitError, InputError
from dataworth.games.presets import PRESETS, only_task

TIGHT = LogisticRegression(solver="newton-cholesky", tol=1e-12)


def classes(n_rows, n_classes=2, seed=1, **options):
    options = {"n_features": 5, "n_informative": 4, "n_redundant": 0} | options
    X, y = make_classification(
        n_rows + 150, n_classes=n_classes, n_clusters_per_class=1, random_state=seed, **options
    )
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def regression(n_rows):
    X, y = make_regression(n_rows + 150, 4, noise=30, random_state=0)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def worth_by_scikit_learn(model, data, metric, baseline, members):
    X, y, X_valid, y_valid = data

    @cache
    def worth(players):
        rows = sorted(row for player in players for row in members[player])
        if not rows or (metric != "r2" and len(set(y[rows])) == 1):
            return baseline
        score = get_scorer(metric)(clone(model).fit(X[rows], y[rows]), X_valid, y_valid)
        return max(score, 0) if metric == "r2" else score

    return worth


def enumerated(worth, n, weight_of_size=None):
    weight_of_size = weight_of_size or (lambda size: 1 / (n * comb(n - 1, size)))
    values = np.zeros(n)
    for player in range(n):
        for size in range(n):
            for others in map(frozenset, combinations(set(range(n)) - {player}, size)):
                values[player] += weight_of_size(size) * (worth(others | {player}) - worth(others))
    return values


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
    truth = dataworth.value(TIGHT, *data, truncation="none", precision=0.02, seed=99)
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


def test_the_form_of_the_inputs_changes_nothing():
    X, y, X_valid, y_valid = classes(40)
    plain = dataworth.value(TIGHT, X, y, X_valid, y_valid).values.to_numpy()
    words, index = np.array(["no", "yes"], object), np.arange(40)[::-1] * 3
    frame, valid_frame = (
        pd.DataFrame(X, index, list("abcde")),
        pd.DataFrame(X_valid, columns=list("abcde")),
    )
    for inputs in [
        (X, y[:, None], X_valid, y_valid[:, None]),
        (X.tolist(), list(words[y]), X_valid.tolist(), pd.Series(words[y_valid], dtype="category")),
        (sparse.coo_matrix(X), y == 1, sparse.csc_array(X_valid), y_valid == 1),
        (frame, pd.Series(y, index), valid_frame[list("edcba")], y_valid),
    ]:
        result = dataworth.value(TIGHT, *inputs)
        np.testing.assert_allclose(result.values, plain, atol=1e-3)
    assert list(result.values.index) == list(index)


def test_groups_follow_a_shuffled_index():
    X, y, X_valid, y_valid = classes(40)
    frame = pd.DataFrame(X, index=[f"row {row}" for row in range(40)])
    groups = pd.Series(np.arange(40) // 14, frame.index)

    def run(X, groups):
        return dataworth.value(
            TIGHT, X, y, pd.DataFrame(X_valid), y_valid, groups=groups, method="exact"
        )

    expected = run(frame, groups.to_numpy()).values
    pd.testing.assert_series_equal(
        run(frame, groups.sample(frac=1, random_state=0)).values, expected
    )
    with pytest.raises(InputError, match="either way"):
        run(frame.set_axis(np.arange(40)[::-1]), groups.reset_index(drop=True))


def test_frozen_steps_are_applied_once_and_other_steps_refitted():
    X, y, X_valid, y_valid = classes(7)
    scaler = StandardScaler().fit(X_valid)
    frozen = dataworth.value(
        make_pipeline(FrozenEstimator(scaler), TIGHT), X, y, X_valid, y_valid, method="exact"
    )
    scaled = dataworth.value(
        TIGHT, scaler.transform(X), y, scaler.transform(X_valid), y_valid, method="exact"
    )
    pd.testing.assert_series_equal(frozen.values, scaled.values, check_exact=True)
    pipeline = make_pipeline(StandardScaler(), TIGHT)
    worth = worth_by_scikit_learn(pipeline, classes(7), "roc_auc", 0.5, [[row] for row in range(7)])
    refitted = dataworth.value(pipeline, X, y, X_valid, y_valid, method="exact")
    np.testing.assert_allclose(refitted.values, enumerated(worth, 7), atol=1e-9)


@pytest.mark.parametrize("name", PRESETS)
def test_presets_take_text_and_missing_cells(name):
    X, y, X_valid, y_valid = regression(90) if only_task(name) == "regression" else classes(90)

    def messy(X):
        frame = pd.DataFrame(X).add_prefix("x")
        return frame.assign(
            x0=frame.x0.where(frame.x0 < 1), sign=np.where(frame.x1 > 0, "up", None)
        )

    result = dataworth.value(
        name, messy(X), y, messy(X_valid), y_valid, groups=np.arange(90) % 2, method="loo"
    )
    assert result.score > result.baseline + 0.1


def loo(model, *data, **options):
    return dataworth.value(model, *data, method="loo", **options).values


@pytest.mark.parametrize("n_classes", [3, 4])
def test_an_svm_that_scores_pairs_of_classes_gets_the_same_values(n_classes):
    data = classes(16, n_classes)
    by_pair = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    by_class = make_pipeline(StandardScaler(), SVC())
    pd.testing.assert_series_equal(loo(by_pair, *data), loo(by_class, *data))


@pytest.mark.parametrize("metric", ["average_precision", "jaccard", "precision", "recall"])
def test_text_labels_take_the_second_class_as_positive(metric):
    X, y, X_valid, y_valid = data = classes(10)
    names = np.array(["no", "yes"])
    model = GaussianNB(var_smoothing=0.5)  # or chances round to 1, and rounding decides their rank
    as_text = loo(model, X, names[y], X_valid, names[y_valid], metric=metric)
    np.testing.assert_allclose(as_text, loo(model, *data, metric=get_scorer(metric)), atol=1e-12)


@pytest.mark.parametrize("model", [GaussianNB(var_smoothing=0.5), TIGHT], ids=str)
@pytest.mark.parametrize("metric", ["average_precision", "precision"])
def test_the_label_1_is_positive_even_where_it_is_the_first_class(model, metric):
    X, y, X_valid, y_valid = classes(10)
    data = X, y + 1, X_valid, y_valid + 1
    np.testing.assert_allclose(
        loo(model, *data, metric=metric), loo(model, *data, metric=get_scorer(metric)), atol=1e-12
    )


def test_a_shuffled_series_of_groups_goes_by_position_with_an_array():
    data, groups = classes(12), np.arange(12) // 4
    shuffled = pd.Series(groups, np.random.default_rng(0).permutation(12))
    pd.testing.assert_series_equal(
        loo(TIGHT, *data, groups=shuffled), loo(TIGHT, *data, groups=groups)
    )


def test_an_unreachable_precision_runs_to_the_limit():
    result = dataworth.value(TIGHT, *classes(30), precision=1e-200, max_seconds=0.2)
    assert not result.converged and result.n_fits > 0


def test_a_scorer_may_ask_the_model_for_its_own_score():
    for model, data, name in [(TIGHT, classes(6), "accuracy"), (Ridge(), regression(6), "r2")]:
        asked = dataworth.value(model, *data, method="exact", metric=lambda m, X, y: m.score(X, y))
        named = dataworth.value(model, *data, method="exact", metric=name)
        np.testing.assert_allclose(asked.values, named.values, atol=1e-9)


def test_the_seed_decides_the_splits_of_a_search_too():
    splits = ShuffleSplit(1, test_size=0.3)
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 5]}, cv=splits)
    first, second = (loo(search, *classes(20, flip_y=0.4), seed=2**40) for _ in range(2))
    pd.testing.assert_series_equal(first, second)
    assert splits.random_state is None


def test_groups_may_be_pairs_of_labels():
    pairs = pd.MultiIndex.from_product([["a", "b"], [1, 2]]).repeat(5)
    by_pair = loo(GaussianNB(), *classes(20), groups=pairs)
    assert list(by_pair.index) == list(pairs.unique())
    np.testing.assert_allclose(by_pair, loo(GaussianNB(), *classes(20), groups=np.arange(20) // 5))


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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.zeros(30)}, "one class only"),
        ({"y": np.zeros(29)}, "30 rows but 29 labels"),
        ({"y": [None] + [1] * 29}, "lacks a label"),
        ({"X": np.zeros((0, 5)), "y": []}, "no rows"),
        ({"X": np.full((30, 5), np.nan)}, "NaN"),
        ({"X_valid": np.zeros((150, 2))}, "columns must match"),
        ({"y_valid": ["a", "b"] * 75}, "spell them alike"),
        ({"model": "logistc"}, "did you mean 'logistic'"),
        ({"model": LogisticRegression}, "give an instance"),
        ({"model": Ridge(), "metric": "roc_auc"}, "use 'r2'"),
        ({"model": RandomForestClassifier(), "method": "knn"}, "use 'tmc'"),
        ({"model": RandomForestClassifier(), "method": "gradient"}, "tmc"),
        ({"method": "exact"}, "use 'tmc'"),
        ({"method": "shap"}, "use one of tmc"),
        ({"precision": -1}, "precision"),
        ({"method": "gradient", "learning_rate": 0}, "learning_rate is 0"),
        ({"method": "gradient", "learning_rate": np.nan}, "learning_rate is nan"),
        ({"method": "gradient", "learning_rate": "0.1"}, "give a number above 0"),
        ({"beta": (0, 1)}, "beta"),
        ({"groups": [1, 2]}, "2 labels for 30 rows"),
        ({"task": "regression"}, "for classification, not regression"),
        ({"model": FrozenEstimator(clone(TIGHT).fit(*classes(30)[:2]))}, "frozen model"),
        ({"metric": dataworth.GroupGap(np.arange(150) % 3)}, "True or False"),
        ({"metric": dataworth.GroupGap([np.nan, 0, 1] * 50)}, "True or False"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    inputs = dict(zip(["X", "y", "X_valid", "y_valid"], classes(30), strict=True), model=TIGHT)
    with pytest.raises(InputError, match=message):
        dataworth.value(**inputs | change)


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
