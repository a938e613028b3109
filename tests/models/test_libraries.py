"""Each library's estimators, valued as that library itself would fit them."""

import os
import signal

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier, Pool
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dataworth
from dataworth import FitError, InputError
from dataworth.compute.engine import local_engine
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.models.presets import NATIVE_PRESETS, make_model
from tests.models.cases import LIBRARIES, N_ROWS, TASKS, brute_force, estimator, table

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("on_one_thread")]
BOOSTERS = list(NATIVE_PRESETS)
WORDS = np.array(["10", "9", "high"])


def valued(model, X, y, X_valid, y_valid, providers, **options):
    result = dataworth.value(model, X, y, X_valid, y_valid, groups=providers, **options)
    assert not result.n_failures
    return result.values.to_numpy()


def numbers(n_classes):
    X, y, X_valid, y_valid, providers = table(n_classes)
    return X[["income", "noise"]], y, X_valid[["income", "noise"]], y_valid, providers


@pytest.mark.parametrize("n_classes", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_weights_are_cut_to_each_subset(library, n_classes):
    data, weights = table(n_classes), np.random.default_rng(0).uniform(-0.2, 2, N_ROWS).clip(0)
    model = estimator(library, n_classes, data[0])
    truth = brute_force(
        lambda seen: estimator(library, n_classes, data[0]),
        *data,
        lambda rows, seen: {"sample_weight": weights[rows]},
    )
    shuffled = pd.Series(weights).sample(frac=1, random_state=0)
    np.testing.assert_allclose(valued(model, *data, sample_weight=shuffled), truth, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("library", BOOSTERS)
def test_text_columns_odd_names_and_words_as_labels_change_nothing(library, n_classes):
    X, y, X_valid, y_valid, providers = data = table(n_classes)
    expected = valued(estimator(library, n_classes, X), *data)
    names = {"income": 'income [$], "net"', "age": "a b", "noise": "a_b"}
    X, X_valid = (rows.astype({"region": "str"}).rename(columns=names) for rows in (X, X_valid))
    words = np.array(["a", "b", "c"])
    found = valued(estimator(library, n_classes), X, words[y], X_valid, words[y_valid], providers)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_catboost_takes_numbered_categories_with_missing_cells():
    X, y, X_valid, y_valid, providers = table(2)
    X = X.assign(region=X.region.where(np.arange(N_ROWS) > 5))
    expected = valued(estimator("catboost", 2, X), X, y, X_valid, y_valid, providers)
    X = X.assign(region=X.region.cat.codes.replace(-1, np.nan))
    X_valid = X_valid.assign(region=X_valid.region.cat.codes)
    found = valued(estimator("catboost", 2, cat_features=[3]), X, y, X_valid, y_valid, providers)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("labels", [WORDS, 2**40 + np.arange(2)], ids=str)
def test_catboost_keeps_labels_apart_that_it_would_reorder_or_round(labels):
    X, y, X_valid, y_valid, providers = numbers(2)
    found = valued(estimator("catboost", 2), X, labels[y], X_valid, labels[y_valid], providers)
    assert found.sum() > 0.3


@pytest.mark.parametrize(
    ("library", "many", "two"),
    [
        ("xgboost", {"objective": "multi:softprob", "num_class": 3}, {}),
        ("lightgbm", {"objective": "multiclass", "num_class": 3}, {}),
        ("lightgbm", {"class_weight": {0: 1, 1: 2, 2: 5}}, {"class_weight": {1: 5}}),
        ("scikit-learn", {"class_weight": {0: 1, 1: 2, 2: 5}}, {"class_weight": {1: 5}}),
        ("catboost", {"class_weights": [1, 2, 5]}, {"class_weights": [1, 5]}),
        (
            "catboost",
            {"classes_count": 3, "eval_metric": "MultiClass"},
            {"objective": "MultiClass"},
        ),
    ],
)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_settings_for_all_classes_serve_a_subset_that_lacks_one(library, many, two, in_pipeline):
    data = numbers(3)
    truth = brute_force(lambda seen: estimator(library, 3, **many if len(seen) > 2 else two), *data)
    model = estimator(library, 3, **many)
    model = make_pipeline("passthrough", model) if in_pipeline else model
    np.testing.assert_allclose(valued(model, *data), truth, atol=1e-6)


STOPPING = {
    "xgboost": ({"n_estimators": 30, "early_stopping_rounds": 1}, dict),
    "lightgbm": ({"n_estimators": 30}, lambda: {"callbacks": [lightgbm.early_stopping(1)]}),
    "catboost": ({"iterations": 30, "learning_rate": 1}, lambda: {"early_stopping_rounds": 1}),
}


@pytest.mark.parametrize("library", BOOSTERS)
def test_early_stopping_works_on_subsets_that_lack_a_class(library, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, X_valid, y_valid, providers = data = table(3)
    X_stop, y_stop, (settings, extra) = X_valid[:60], y_valid[:60], STOPPING[library]

    def arguments(rows, seen):
        known = np.isin(y_stop, seen)
        return {"eval_set": [(X_stop[known], np.searchsorted(seen, y_stop[known]))]} | extra()

    truth = brute_force(lambda seen: estimator(library, 3, X, **settings), *data, arguments)
    loud = {"catboost": {"verbose": 1, "allow_writing_files": True}, "lightgbm": {"verbose": 1}}
    model = estimator(library, 3, X, **settings, **loud.get(library, {}))
    fit_params = {"eval_set": [(X_stop[X.columns[::-1]], WORDS[y_stop])]} | extra()
    capfd.readouterr()
    found = valued(model, X, WORDS[y], X_valid, WORDS[y_valid], providers, fit_params=fit_params)
    np.testing.assert_allclose(found, truth, atol=1e-6)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_held_out_rows_for_no_named_step_pass_through_the_pipeline():
    _, _, X_valid, y_valid, _ = data = numbers(3)
    model = estimator("xgboost", 3, **STOPPING["xgboost"][0])
    bare = valued(model, *data, fit_params={"eval_set": [(X_valid, y_valid)]})
    doubling = sklearn.preprocessing.FunctionTransformer(lambda rows: 2 * rows)
    for key, rows in [("eval_set", X_valid), ("xgbclassifier__eval_set", 2 * X_valid)]:
        found = valued(make_pipeline(doubling, model), *data, fit_params={key: [(rows, y_valid)]})
        np.testing.assert_allclose(found, bare, atol=1e-6)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda: make_pipeline("passthrough", estimator("catboost", 3, cat_features=[])),
        lambda: GridSearchCV(estimator("xgboost", 3), {"max_depth": [2]}, cv=2),
    ],
)
def test_a_booster_inside_another_estimator_is_copied_and_recoded(wrap):
    data = numbers(3)
    truth = brute_force(lambda seen: wrap(), *data)
    np.testing.assert_allclose(valued(wrap(), *data), truth, atol=1e-6)


@pytest.mark.parametrize("n_classes", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("xgboost", {}),
        ("xgboost", {"subsample": 0.7, "colsample_bytree": 0.6, "max_bin": 16}),
        ("lightgbm", {}),
        ("lightgbm", {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.3}),
    ],
)
def test_a_shortcut_gives_the_librarys_answer_at_every_size(library, settings, n_classes):
    model = estimator(library, n_classes, **settings)
    model, problem = prepare(model, *table(n_classes)[:4], None, 0)
    plain = plain_learner(model, make_metric(None, problem), 0)
    game, rng = row_game(plain), np.random.default_rng(0)
    assert game.learner.trainer and not game.notes
    rows = np.array([rng.permutation(N_ROWS) for _ in range(2)], np.int32)
    sizes = np.tile([8, 14, 30, 70], (2, 1))
    np.testing.assert_allclose(game.learner.scores(rows, sizes), plain.scores(rows, sizes))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_shortcut_reads_absent_cells_as_its_library_does(library):
    X, y, X_valid, y_valid, providers = numbers(3)
    X, X_valid = (sparse.csr_array(rows.where(rows > rows.median(), 0)) for rows in (X, X_valid))
    data, model = (X, y, X_valid, y_valid, providers), estimator(library, 3)
    result = dataworth.value(model, *data[:4], groups=providers)
    refitted = valued(make_pipeline("passthrough", model), *data)
    np.testing.assert_allclose(result.values, refitted, atol=1e-6)
    assert not result.notes


@pytest.mark.parametrize("library", BOOSTERS)
def test_sparse_counts_are_taken_even_beside_dense_validation_rows(library):
    X, y, X_valid, y_valid, providers = numbers(2)
    X, X_valid = (rows.clip(0).round().to_numpy(int) for rows in (X, X_valid))
    model = estimator(library, 2)
    floats = sparse.csr_matrix(1.0 * X), y, sparse.csr_matrix(1.0 * X_valid), y_valid
    truth = brute_force(lambda seen: estimator(library, 2), *floats, providers)
    found = valued(model, sparse.csr_array(X), y, X_valid, y_valid, providers)
    np.testing.assert_allclose(found, truth, atol=1e-6)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_native_preset_keeps_levels_that_only_training_rows_have(name, capfd):
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 60, 1500)
    X = pd.DataFrame({"shop": [f"shop {shop}" for shop in shops], "x": rng.normal(size=1500)})
    X = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(1500), "D"))
    X.loc[:20, "shop"], X.loc[30, "x"] = None, np.inf
    few = {"n_estimators": 20} | ({"min_data_per_group": 5} if name == "lightgbm" else {})
    model = make_model(name, "classification", few, X[1450:1460], 0, X[:1200])
    model.fit(X[:1200], shops[:1200] % 2)
    assert model[0].transform(X)["shop"].dtype == "category"
    assert (model.predict(X[1200:][["day", "x", "shop"]]) == shops[1200:] % 2).mean() > 0.95
    assert len(model.predict(X[:2].assign(shop="a new one"))) == 2
    assert capfd.readouterr() == ("", "")


def own_pipeline(C=1.0):
    scaled = make_column_transformer((StandardScaler(), ["income"]))
    return make_pipeline(scaled, LogisticRegression(C=C))


def test_a_function_may_make_the_model_which_sees_the_table_as_it_is():
    data = table(2)
    by_name = valued(f"{__name__}:own_pipeline", *data)
    np.testing.assert_array_equal(by_name, valued(own_pipeline(), *data))
    model = make_model(f"{__name__}.own_pipeline", "classification", {"C": 3}, data[2])
    assert model[-1].C == 3 and len(model) == 2


def test_a_named_regressor_takes_a_few_whole_numbers_as_amounts():
    *data, providers = numbers(3)
    assert dataworth.value("sklearn.linear_model.Ridge", *data, groups=providers).metric == "r2"


class NeedsEveryClass(GaussianNB):
    def fit(self, X, y):
        if len(set(y)) < 3:
            raise ValueError("a class is missing")
        return super().fit(X, y)


def test_a_failure_on_a_large_subset_is_not_excused_by_a_missing_class():
    with pytest.raises(FitError, match="large enough to fit: a class is missing"):
        valued(NeedsEveryClass(), *numbers(3))


def test_stray_rows_of_a_class_do_not_make_a_large_subset_worthless():
    X, y, X_valid, y_valid, providers = data = numbers(3)
    model = CalibratedClassifierCV(GaussianNB(), cv=3)
    strayed = providers.copy()
    strayed[np.flatnonzero(y == 1)[0]] = 0
    found = valued(model, X, y, X_valid, y_valid, strayed)
    np.testing.assert_allclose(found, valued(model, *data), atol=0.005)


def test_too_few_rows_for_the_neighbours_asked_for_is_small():
    *data, providers = numbers(2)
    result = dataworth.value(KNeighborsClassifier(100), *data, groups=providers)
    assert result.n_failures == 3


class Interrupted(MLPClassifier):
    """Gets Ctrl-C in mid-training, on subsets of a given size."""

    def _backprop(self, X, *others):
        if len(X) == self.max_fun:
            os.kill(os.getpid(), signal.SIGINT)
        return super()._backprop(X, *others)


@pytest.mark.parametrize("size", [N_ROWS, N_ROWS // 3])
def test_ctrl_c_in_a_fit_stops_the_valuation(size):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            valued(Interrupted(max_iter=2, batch_size=N_ROWS, max_fun=size), *numbers(2))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_workers_fit_under_the_callers_scikit_learn_configuration():
    X, y, X_valid, y_valid, _ = numbers(2)
    by_name = make_column_transformer(("passthrough", ["income"]))
    model = make_pipeline(StandardScaler(), by_name, GaussianNB())
    with sklearn.config_context(transform_output="pandas"):
        one, two = (
            dataworth.value(model, X[:7], y[:7], X_valid, y_valid, method="exact", n_jobs=n_jobs)
            for n_jobs in (1, 2)
        )
    pd.testing.assert_series_equal(one.values, two.values)


class ReadsTheConfiguration:
    def run(self, job):
        return {"output": sklearn.get_config()["transform_output"]}


def test_any_shard_runs_under_the_callers_scikit_learn_configuration():
    with sklearn.config_context(transform_output="pandas"):
        results = local_engine(2, threads=True).run_shards(None, [ReadsTheConfiguration()] * 2)
        assert [result["output"] for result in results] == ["pandas"] * 2


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("knn", {"sample_weight": np.ones(N_ROWS)}, "takes no sample_weight"),
        ("logistic", {"sample_weight": np.ones(N_ROWS), "method": "gradient"}, "use method 'tmc'"),
        ("logistic", {"fit_params": {"sample_weight": np.ones(N_ROWS)}}, "as sample_weight="),
        ("logistic", {"fit_params": {"epochs": 3}}, "cannot be fitted"),
        (CatBoostClassifier(), {"fit_params": {"eval_set": Pool([[1]], [1])}}, "tables and labels"),
        ("builtins.dir", {}, "must return an unfitted estimator"),
        ("math.pi", {}, "is not an estimator"),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        dataworth.value(model, *numbers(2)[:4], **options)
