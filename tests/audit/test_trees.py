"""Each library's trees on the fast path, against asking the model about every mixed row."""

import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from dataworth import influence
from dataworth.models.adapters import fit_model
from dataworth.models.presets import make_model
from dataworth.qii.building import build_system
from dataworth.qii.fast.trees import TreeOrderings
from dataworth.qii.fast.votes import TreeVote, VoteSets
from dataworth.qii.measures import Coalitions, Orderings, Sets
from dataworth.qii.system import Pairs
from dataworth.shapley.weights import Banzhaf, Shapley

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SPLITS_ON_CATEGORIES = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


@pytest.fixture(scope="module")
def loans():
    """Categories of text and of numbers, missing cells of both kinds, zeros, and many ties."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "net pay": rng.normal(size=500).round(1),
            "job": pd.Categorical(rng.choice(list("abcdefg"), 500)),
            "age": rng.integers(20, 26, 500),
            "branch": pd.Categorical(rng.choice([10, 20, 70], 500)),
            "debt": rng.exponential(size=500) * (rng.random(500) < 0.6),
        }
    )
    score = X["net pay"] + 2 * X.job.isin(["a", "d", "e"]) - (X.branch == 20) * (X.age - 21) / 2
    score = (score - X.debt + rng.normal(size=500) / 3).to_numpy()
    X.loc[::7, "net pay"] = X.loc[::11, "job"] = np.nan
    labels = {
        "two": (score > 0) * 1,
        "three": np.digitize(score, [-0.8, 0.8]),
        "amount": np.exp(score / 3),
    }
    return X, labels


def xgb(task, **settings):
    kind = xgboost.XGBRegressor if task == "amount" else xgboost.XGBClassifier
    return kind(n_estimators=6, max_depth=4, enable_categorical=True, n_jobs=1, **settings)


def lgb(task, **settings):
    kind = lightgbm.LGBMRegressor if task == "amount" else lightgbm.LGBMClassifier
    return kind(
        n_estimators=6, learning_rate=0.4, min_data_per_group=5, n_jobs=1, verbose=-1, **settings
    )


def cat(task, **settings):
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostRegressor if task == "amount" else catboost.CatBoostClassifier
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return kind(
        **{"iterations": 8, "depth": 4, "cat_features": ["job", "branch"]} | quiet | settings
    )


def hist(task, **settings):
    if task == "amount":
        return ensemble.HistGradientBoostingRegressor(max_iter=6, **settings)
    return ensemble.HistGradientBoostingClassifier(max_iter=6, learning_rate=0.4, **settings)


def gradient(task, **settings):
    if task == "amount":
        return ensemble.GradientBoostingRegressor(n_estimators=6, **settings)
    return ensemble.GradientBoostingClassifier(n_estimators=6, learning_rate=0.4, **settings)


def one_hot(model):
    """Sparse, where XGBoost reads a zero as missing."""
    parts = (OneHotEncoder(), ["job", "branch", "age"]), (StandardScaler(with_mean=False), ["debt"])
    return make_pipeline(make_column_transformer(*parts, sparse_threshold=1), model)


def suited(model, X):
    if type(model).__module__.startswith("catboost"):
        if not model.get_param("cat_features"):
            return X.drop(columns=["job", "branch"])
        return X.assign(job=X.job.cat.add_categories("none").fillna("none"))
    return X


def assert_fast_is_plain(model, X, task, method="trees"):
    donors, people = X[:9], X[9:15]
    if task == "amount":
        cut = float(model.predict(people)[0])
        asked = [{"favourable": "low"}, {"quantity": "actual", "favourable": "high"}]
        asked += [{"favourable": "low", "threshold": cut}]
    else:
        asked = [{"favourable": 1}, {"favourable": 1, "output": "probability"}]
        asked += [{"favourable": 0, "threshold": 0.5, "measure": "banzhaf"}]
    for options in asked:
        by_chances = task != "amount" and len(options) > 1
        plain = model.predict_proba if by_chances else model.predict
        found = influence(model, donors, rows=people, precision=0, **options)
        expected = influence(
            lambda rows, plain=plain: plain(rows), donors, rows=people, precision=0, **options
        )
        assert (found.method, expected.method) == (method, "coalitions"), found.notes
        assert expected.values.abs().max().max() > 0.01
        np.testing.assert_allclose(found.values, expected.values, atol=2e-6, err_msg=str(options))
    options |= {"measure": "unary", "rows": people, "precision": 0}
    unary = [influence(each, donors, **options).values for each in (model, lambda X: plain(X))]
    np.testing.assert_array_equal(*unary)
    return found


@pytest.mark.parametrize("task", ["two", "three", "amount"])
@pytest.mark.parametrize("make", [xgb, lgb, cat, hist])
def test_boosted_trees_with_categories_and_missing_cells(loans, make, task):
    model = make(task)
    X = suited(model, loans[0])
    assert_fast_is_plain(model.fit(X, loans[1][task]), X, task)


@pytest.mark.parametrize(
    ("make", "task", "settings"),
    [
        (xgb, "amount", {"objective": "count:poisson", "missing": 0}),
        (xgb, "two", {"num_parallel_tree": 2, "subsample": 0.7}),
        (lgb, "amount", {"objective": "tweedie", "zero_as_missing": True}),
        (lgb, "two", {"sigmoid": 2.0, "use_missing": False}),
        (lgb, "two", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        (lgb, "three", {"objective": "multiclassova", "boosting_type": "dart"}),
        (cat, "two", {"one_hot_max_size": 10, "nan_mode": "Max"}),
        (cat, "three", {"grow_policy": "Lossguide", "cat_features": None}),
        (cat, "amount", {"loss_function": "Poisson", "learning_rate": 0.2}),
        (hist, "amount", {"loss": "gamma"}),
    ],
)
def test_settings_that_change_how_trees_are_read(loans, make, task, settings):
    model = make(task, **settings)
    X = suited(model, loans[0])
    found = influence(
        model.fit(X, loans[1][task]), X, rows=X[:1], favourable=None if task == "amount" else 1
    )
    assert len(found.notes) == 1
    if settings.get("objective") != "multiclassova":
        assert_fast_is_plain(model, X, task)


@pytest.mark.parametrize(
    ("make", "task"), [(gradient, "three"), (gradient, "amount"), (xgb, "two"), (lgb, "two")]
)
def test_trees_behind_an_encoder(loans, make, task):
    X, labels = loans
    assert_fast_is_plain(one_hot(make(task)).fit(X, labels[task]), X, task)


@pytest.mark.parametrize("name", ["boosting", "xgboost", "lightgbm", "catboost"])
def test_the_presets_take_the_fast_path(loans, name):
    pytest.importorskip("sklearn" if name == "boosting" else name)
    X, y = loans[0].astype({"job": "str"}), np.array(["no", "yes"])[loans[1]["two"]]
    rounds = {"boosting": "max_iter", "catboost": "iterations"}.get(name, "n_estimators")
    model = fit_model(
        make_model(name, "classification", {rounds: 12}, X), X, y, classes=np.unique(y)
    )
    found = influence(model, X[:9], rows=X[9:15])
    expected = influence(lambda rows: np.ravel(model.predict(rows)), X[:9], rows=X[9:15])
    assert found.method == "trees" and found.favourable == "yes"
    np.testing.assert_allclose(found.values, expected.values, atol=1e-12)


def test_a_regressor_that_predicts_a_share(loans):
    X, amounts = loans[0], loans[1]["amount"]
    model = xgb("amount", objective="reg:logistic").fit(X, amounts / (1 + amounts))
    assert_fast_is_plain(model, X, "amount")


def test_early_stopping_keeps_the_rounds_that_it_chose(loans):
    X, y = loans[0], loans[1]["two"]
    held_out = [(X[:60], np.where(np.arange(60) % 3, y[:60], 1 - y[:60]))]
    model = xgb("two", early_stopping_rounds=3).set_params(n_estimators=40)
    model.fit(X[60:], y[60:], eval_set=held_out, verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_fast_is_plain(model, X, "two")


@pytest.mark.parametrize("leaf", [1, 3])
def test_tied_votes_go_as_the_forest_has_them(leaf):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 9)), rng.integers(2, size=80)
    model = ensemble.RandomForestClassifier(4, min_samples_leaf=leaf, random_state=0).fit(X, y)
    for options in (
        {},
        {"threshold": 0.5},
        {"threshold": 0.25, "favourable": 0},
        {"threshold": 0.7},
    ):
        system = build_system(model, pd.DataFrame(X), 80, named=False, **options)
        people, donors, targets = np.arange(8), np.arange(8, 20), np.ones(8)
        plain = replace(system, estimator=model, ensemble=None)
        expected = Coalitions(plain, Shapley()).of_grid(people, targets, donors)
        vote, pairs = TreeVote(system, Shapley()), Pairs.grid(people, targets, donors)
        np.testing.assert_allclose(vote.of_grid(people, targets, donors), expected, atol=1e-12)
        np.testing.assert_allclose(vote.of_pairs(pairs, rng), expected.reshape(-1, 9), atol=1e-12)
        sets, given = rng.random((70, 9)) < 0.3, np.arange(9) == 4
        np.testing.assert_array_equal(
            VoteSets(system, sets, given).of_pairs(pairs, rng),
            Sets(plain, sets, given).of_pairs(pairs, rng),
        )
        assert b"sklearn.tree" not in pickle.dumps(vote)


@pytest.mark.parametrize("model", [lgb("three"), ensemble.ExtraTreesClassifier(4, random_state=0)])
def test_orderings_of_any_number_of_inputs(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 70))).add_prefix("x")
    model.fit(X, np.digitize(X.iloc[:, 64:].sum(axis=1), [-1, 1]))
    system = build_system(model, X, len(X))
    people, donors = rng.integers(len(X), size=(2, 50))
    pairs = Pairs(people, donors, system.decisions[people].astype(float))
    for weights in (Shapley(), Banzhaf()):
        fast = TreeOrderings(system, weights)
        found, expected = (
            measure.of_pairs(pairs, np.random.default_rng(1))
            for measure in (fast, Orderings(system, weights, fast.players))
        )
        assert expected.any()
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("weights", [Shapley(), Banzhaf()])
def test_orderings_without_the_inputs_that_no_tree_reads_are_unbiased(weights):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 9))).add_prefix("x")
    model = ensemble.GradientBoostingClassifier(n_estimators=20, max_depth=1, random_state=0)
    system = build_system(model.fit(X, X.x1 + X.x4 + X.x7 > 0), X, len(X))
    pairs = Pairs(np.arange(20), np.arange(20, 40), np.ones(20))
    measure = TreeOrderings(system, weights)
    assert measure.players.tolist() == [1, 4, 7]
    drawn = measure.of_pairs(pairs.take(np.tile(np.arange(20), 2000)), rng)
    exact = Coalitions(system, weights).of_pairs(pairs, rng)
    assert exact.any()
    np.testing.assert_allclose(drawn.reshape(2000, 20, 9).mean(axis=0), exact, atol=0.04)


@pytest.mark.parametrize("n_inputs", [2, 9, 15])
def test_a_linear_vote_of_few_and_of_many_inputs(n_inputs):
    X = np.random.default_rng(0).normal(size=(40, n_inputs))
    model = LogisticRegression().fit(X, X.sum(axis=1) > 0)
    found, expected = (
        influence(each, X[:4], rows=X[4:7], precision=0) for each in (model, model.predict)
    )
    assert found.method == "linear" and expected.values.any(axis=None)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-12)


@pytest.mark.skipif(not SPLITS_ON_CATEGORIES, reason="new in scikit-learn 1.10")
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (tree.DecisionTreeClassifier, "trees"),
        (ensemble.RandomForestClassifier, "trees"),
        (tree.ExtraTreeClassifier, "coalitions"),
    ],
)
def test_a_tree_that_splits_on_categories(loans, kind, method):
    X = loans[0].fillna({"net pay": 0})
    model = kind(categorical_features="from_dtype", random_state=0).fit(X, loans[1]["two"])
    assert_fast_is_plain(model, X, "two", method)


class Lenient(ensemble.RandomForestClassifier):
    def predict_proba(self, X):
        return np.where(X[["age"]] > 24, [0.0, 1.0], super().predict_proba(X))


def with_a_later_setting(monkeypatch):
    from dataworth.models.trees import from_sklearn

    monkeypatch.setattr(from_sklearn, "SETTINGS", from_sklearn.SETTINGS.replace("ccp_alpha", ""))
    return tree.DecisionTreeClassifier(ccp_alpha=0.001)


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda _: Lenient(4, random_state=0), "subclass"),
        (with_a_later_setting, "leave ccp_alpha unset"),
        (lambda _: lgb("two", linear_tree=True), "leave linear_tree unset"),
        (lambda _: gradient("two", init=LogisticRegression()), "leave `init` unset"),
        (
            lambda _: make_pipeline(FunctionTransformer(lambda X: X * 2), hist("two")),
            "column by column",
        ),
    ],
)
def test_what_is_not_known_takes_the_plain_path_and_says_why(loans, make, advice, monkeypatch):
    X = loans[0].select_dtypes("number").fillna(0)
    model = make(monkeypatch).fit(X, loans[1]["two"])
    assert advice in assert_fast_is_plain(model, X, "two", "coalitions").notes[1]


def test_catboosts_combined_categories_take_the_plain_path(loans):
    model = cat("two", max_ctr_complexity=3, iterations=40)
    X = suited(model, loans[0])
    found = assert_fast_is_plain(model.fit(X, loans[1]["two"]), X, "two", "coalitions")
    assert "max_ctr_complexity=1" in found.notes[1]


@pytest.mark.parametrize("part", ["linear", "trees", "encoder"])
def test_a_model_that_differs_only_on_mixed_rows_is_found_out(part):
    """Its two inputs are equal in every real row, and a patch acts only where they differ."""
    X = np.random.default_rng(0).normal(size=(60, 1)).repeat(2, axis=1)
    last = tree.DecisionTreeClassifier(random_state=0) if part == "trees" else LogisticRegression()
    model = make_pipeline(StandardScaler(), last).fit(X, X[:, 0] > 0)
    patched, name = (model[0], "transform") if part == "encoder" else (last, "predict")
    original = getattr(patched, name)
    setattr(patched, name, lambda rows: original(rows.max(axis=1, keepdims=True).repeat(2, axis=1)))
    found, expected = (
        influence(each, X, rows=X[:5]) for each in (model, lambda X: model.predict(X))
    )
    assert found.method == "coalitions" and "own outputs" in found.notes[1]
    np.testing.assert_allclose(found.values, expected.values, atol=1e-12)


@pytest.mark.parametrize(("task", "favourable"), [("two", 0), ("two", 1), ("three", 2)])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "linear"])
def test_a_raw_score_equals_shaps_values(loans, library, task, favourable):
    shap = pytest.importorskip("shap")
    X = loans[0].select_dtypes("number").fillna(0).to_numpy()
    X = X + np.random.default_rng(0).random(X.shape) / 100
    model = {"xgboost": xgb(task), "lightgbm": lgb(task), "linear": LogisticRegression()}[library]
    model.fit(X[100:], loans[1][task][100:])
    explainer = shap.LinearExplainer if library == "linear" else shap.TreeExplainer
    expected = explainer(model, X[:40]).shap_values(X[40:50])
    expected = expected[..., favourable] if task == "three" else expected * (2 * favourable - 1)
    found = influence(model, X[:40], rows=X[40:50], output="score", favourable=favourable)
    assert found.method in ("linear", "trees") and found.favourable == favourable
    np.testing.assert_allclose(found.values, expected, atol=1e-5)
