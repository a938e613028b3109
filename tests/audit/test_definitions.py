"""Every quantity, measure and path against the definitions, and against shap."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from dataworth import influence
from dataworth.compute.engine import local_engine
from dataworth.qii import cohorts
from dataworth.qii.building import build_system
from dataworth.qii.game import InfluenceGame
from dataworth.qii.system import Pairs
from dataworth.shapley.exact import enumerate_values
from dataworth.shapley.weights import Shapley
from dataworth.tables.encoder import TableEncoder


def by_columns():
    return make_column_transformer(
        (OneHotEncoder(), ["sex", "job"]), (StandardScaler(), ["debt"]), remainder="passthrough"
    )


def forest():
    # An even number of trees gives tied votes.
    return RandomForestClassifier(6, random_state=0)


# The steps, the task, the options, and the path that should serve them.
CASES = {
    "logistic": ([TableEncoder(), LogisticRegression()], "binary", {"favourable": "yes"}, "linear"),
    "logistic probability": (
        [by_columns(), LogisticRegression()],
        "binary",
        {"favourable": "no", "output": "probability"},
        "linear",
    ),
    "logistic threshold": (
        [by_columns(), LogisticRegression()],
        "binary",
        {"favourable": "no", "threshold": 0.3},
        "linear",
    ),
    "logistic probability with threshold": (
        [TableEncoder(), LogisticRegression()],
        "binary",
        {"favourable": "no", "threshold": 0.8, "output": "probability"},
        "linear",
    ),
    "ridge threshold": (
        [TableEncoder(), Ridge()],
        "regression",
        {"favourable": "low", "threshold": 0.4},
        "linear",
    ),
    "multinomial": (
        [TableEncoder(), LogisticRegression()],
        "multiclass",
        {"favourable": 1},
        "linear",
    ),
    "multinomial probability": (
        [TableEncoder(), LogisticRegression()],
        "multiclass",
        {"favourable": 2, "output": "probability"},
        "linear",
    ),
    "multinomial threshold": (
        [TableEncoder(), LogisticRegression()],
        "multiclass",
        {"favourable": 0, "threshold": 0.4},
        "linear",
    ),
    "mixing step": (
        [TableEncoder(), PCA(3), LogisticRegression()],
        "binary",
        {"favourable": "yes"},
        "coalitions",
    ),
    "svm": ([TableEncoder(), SVC()], "binary", {"favourable": "yes"}, "coalitions"),
    "tree": (
        [by_columns(), DecisionTreeClassifier(random_state=0)],
        "multiclass",
        {"favourable": 2},
        "trees",
    ),
    "forest": ([TableEncoder(), forest()], "binary", {"favourable": "yes"}, "trees"),
    "forest threshold": (
        [TableEncoder(), forest()],
        "multiclass",
        {"favourable": 0, "threshold": 0.5},
        "trees",
    ),
    "forest probability": (
        [TableEncoder(), forest()],
        "multiclass",
        {"favourable": 1, "output": "probability"},
        "trees",
    ),
    "forest probability with threshold": (
        [TableEncoder(), forest()],
        "binary",
        {"favourable": "no", "threshold": 0.3, "output": "probability"},
        "trees",
    ),
    "ridge": ([TableEncoder(), Ridge()], "regression", {}, "linear"),
    "forest regression": (
        [TableEncoder(), RandomForestRegressor(4, random_state=0)],
        "regression",
        {},
        "trees",
    ),
}


def plain_outputs(model, task, favourable=None, threshold=None, output="decision"):
    """For each row: the favourable outcome's score, the decision, and each decision's score."""

    def outputs(rows):
        if task == "regression" and threshold is None:
            return model.predict(rows)[:, None]
        if task == "regression":
            chance = decision = (model.predict(rows) < threshold).astype(int)
            return np.column_stack([chance, decision, 1 - chance, chance])
        index = list(model.classes_).index(favourable)
        if threshold is None:
            decision = np.searchsorted(model.classes_, model.predict(rows))
            scores = np.eye(len(model.classes_))[decision]
            scores = model.predict_proba(rows) if output == "probability" else scores
            return np.column_stack([scores[:, index], decision, scores])
        chance = model.predict_proba(rows)[:, index]
        decision = (chance >= threshold).astype(int)
        chance = chance if output == "probability" else decision
        return np.column_stack([chance, decision, 1 - chance, chance])

    return outputs


def quantities(truth, group):
    own = truth.outputs[frozenset()]

    def outcome(outputs):
        return outputs[..., 0].mean(axis=1)

    def actual(outputs):
        if outputs.shape[-1] == 1:
            return -np.abs(outputs - own)[..., 0].mean(axis=1)
        return np.take_along_axis(outputs, own[..., 1:2].astype(int) + 2, -1)[..., 0].mean(axis=1)

    return {
        "outcome": outcome,
        "actual": actual,
        "average": lambda outputs: actual(outputs).mean(),
        "group": lambda outputs: outcome(outputs)[group].mean(),
        "disparity": lambda out: outcome(out)[group].mean() - outcome(out)[~group].mean(),
    }


def arguments(quantity, X, group):
    if quantity == "average":
        return {}
    return {"rows": X} if quantity in ("outcome", "actual") else {"group": group}


def prepare(case, applicants, enumeration, size=14):
    (steps, task, options, _), (X, labels) = CASES[case], applicants
    model = make_pipeline(*steps).fit(X, labels[task])
    X = X[:size]
    truth = enumeration(plain_outputs(model, task, **options), X)
    return model, X, options, truth, (X.sex == "f").to_numpy()


@pytest.mark.parametrize("case", CASES)
def test_exact_values_are_the_definitions(case, applicants, enumeration):
    model, X, options, truth, group = prepare(case, applicants, enumeration)
    for name, quantity in quantities(truth, group).items():
        for measure in ("shapley", "banzhaf", "unary"):
            asked = {"quantity": name, "measure": measure, **arguments(name, X, group)}
            result = influence(model, X, precision=0, **asked, **options)
            expected = truth.values(quantity, measure)
            assert np.abs(expected).max() > 0.005
            np.testing.assert_allclose(result.values, expected, atol=1e-12, err_msg=str(asked))
            assert list(result.values.columns) == list(X.columns)
            assert result.exact and not result.stderr.to_numpy().any()
            if measure != "unary":
                assert result.method == CASES[case][3]


@pytest.mark.parametrize("case", ["svm", "forest probability", "ridge"])
def test_set_and_marginal_influence(case, applicants, enumeration):
    model, X, options, truth, group = prepare(case, applicants, enumeration)
    sets = [["age", "debt"], ["job"], ["sex", "job", "debt"]]
    for name, quantity in quantities(truth, group).items():
        asked = {"quantity": name, "precision": 0, **arguments(name, X, group), **options}
        for chosen, given in ((sets, None), (sets, ["debt"]), (None, ["age", "sex"])):
            expected = [
                truth.iota(quantity, [*members, *(given or [])]) - truth.iota(quantity, given or [])
                for members in chosen or [[column] for column in X]
            ]
            result = influence(model, X, sets=chosen, given=given, **asked)
            np.testing.assert_allclose(result.values, np.column_stack(expected), atol=1e-12)
    assert influence(model, X, sets=sets, **asked).values.columns[0] == "age + debt"


@pytest.mark.parametrize("case", ["logistic", "svm", "forest", "forest probability", "ridge"])
def test_sampled_values_lie_within_their_errors(case, applicants, enumeration, monkeypatch):
    monkeypatch.setattr(cohorts, "CHEAP_SECONDS", 0)
    model, X, options, truth, group = prepare(case, applicants, enumeration, size=120)
    for name in ("average", "group", "disparity"):
        quantity = quantities(truth, group)[name]
        for measure in ("shapley", "banzhaf", "unary"):
            asked = {"quantity": name, "measure": measure, **arguments(name, X, group)}
            result = influence(model, X, precision=0.04, **asked, **options)
            expected = truth.values(quantity, measure)
            assert result.stderr.to_numpy().max() <= 0.04
            assert (abs(result.values - expected) <= 4 * result.stderr + 0.004).all(axis=None)
            if measure == "shapley":
                assert result.values.to_numpy().sum() == pytest.approx(expected.sum(), abs=1e-9)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("output", ["decision", "probability"])
def test_outcome_equals_interventional_shap(adult, output):
    import shap

    X, y = adult
    X = X.select_dtypes("number")[:2000].to_numpy(float, copy=True)
    X[::7, 0] = np.nan
    model = RandomForestClassifier(10, random_state=0).fit(X, y[:2000] == ">50K")
    population, people = X[:150], X[150:158]
    predict = model.predict if output == "decision" else lambda X: model.predict_proba(X)[:, 1]
    # With five inputs the kernel explainer scores every coalition, and so is exact.
    explainer = shap.KernelExplainer(lambda X: predict(X) * 1.0, population)
    expected = explainer.shap_values(people, l1_reg=0, silent=True)
    result = influence(model, population, rows=people, output=output, precision=0)
    assert result.method == "trees"
    np.testing.assert_allclose(result.values, expected, atol=1e-10)


def test_the_game_serves_the_estimators_of_data_valuation(applicants):
    X, labels = applicants
    model = make_pipeline(TableEncoder(), LogisticRegression()).fit(X, labels["binary"])
    system = build_system(model, X, len(X), output="probability")
    game = InfluenceGame(system, Pairs(*np.array([[0], [5], [1]])))
    expected = influence(model, X[5:6], rows=X[:1], output="probability").values
    found = enumerate_values(game, Shapley(), local_engine()).values
    np.testing.assert_allclose(found, expected.iloc[0], atol=1e-12)
