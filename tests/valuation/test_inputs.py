"""The forms in which `dataworth.value` takes its arguments, and those that it refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import dataworth
from dataworth import InputError
from dataworth.models.presets import PRESETS, only_task
from tests.valuation.cases import TIGHT, classes, enumerated, regression, worth_by_scikit_learn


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
        ({"method": "shap"}, "use one of auto, tmc"),
        ({"precision": -1}, "precision"),
        ({"method": "gradient", "learning_rate": 0}, "learning_rate is 0"),
        ({"method": "gradient", "learning_rate": np.nan}, "learning_rate is nan"),
        ({"method": "gradient", "learning_rate": "0.1"}, "give a number above 0"),
        ({"beta": (0, 1)}, "beta"),
        ({"owned": [0]}, "1 labels for 30 rows"),
        ({"owned": ["yes", "no"] * 15}, "True or False"),
        ({"redraws": True}, "give `accounts` too"),
        ({"redraws": True, "accounts": [0, 1] * 15, "method": "loo"}, "no `redraws`"),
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
