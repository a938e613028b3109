"""Kinds of model, sampling, bad input, and the faults that users of other explainers reported."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from dataworth import InputError, influence
from dataworth.audit.repair import repair
from dataworth.compute import engine
from dataworth.qii import cohorts
from dataworth.tables.encoder import TableEncoder

MR_X = 8633


@pytest.fixture(scope="module")
def lender(applicants):
    X, labels = applicants
    return make_pipeline(TableEncoder(), LogisticRegression()).fit(X, labels["binary"])


def interacting(X):
    """A black box whose exact values are known: the product's two inputs share its change."""
    return 3 + X[:, 0] * X[:, 1] + X[:, 2:-1] @ np.linspace(0.5, 0, X.shape[1] - 3)


def exact_interacting(people, X):
    values = np.zeros(people.shape)
    values[:, 2:-1] = (people - X.mean(axis=0))[:, 2:-1] * np.linspace(0.5, 0, X.shape[1] - 3)
    for own, other in ((0, 1), (1, 0)):
        change = (people[:, None, own] - X[:, own]) * (people[:, None, other] + X[:, other])
        values[:, own] = change.mean(axis=1) / 2
    return values


@pytest.mark.parametrize("n_donors", [40, 5000])
def test_intervals_cover_with_the_error_of_donors_included(n_donors):
    rng = np.random.default_rng(0)
    X, people = rng.normal(size=(n_donors, 24)), rng.normal(size=(300, 24))
    result = influence(interacting, X, rows=people, precision=0.05)
    assert not result.exact and result.method == "permutations"
    assert result.stderr.max().max() <= 0.05
    errors = np.abs(result.values - exact_interacting(people, X)).to_numpy()
    if n_donors == 40:
        # Each donor is taken equally often, and an ordering with its reverse is exact for pairs.
        assert errors.max() < 1e-9
    else:
        assert 0.92 < (errors <= 1.96 * result.stderr.to_numpy())[:, :20].mean() < 0.97
    np.testing.assert_allclose(
        result.values.sum(axis=1), interacting(people) - interacting(X).mean(), atol=1e-9
    )
    assert result.values.iloc[:, -1].abs().max() < 1e-15


@pytest.mark.parametrize("measure", ["shapley", "banzhaf"])
def test_intervals_cover_when_every_donor_is_swept(measure):
    rng = np.random.default_rng(1)
    X, people = rng.normal(size=(20, 12)), rng.normal(size=(150, 12))
    model = LogisticRegression().fit(people, people.sum(axis=1) > 0)
    truth = influence(model, X, rows=people, measure=measure, precision=0).values
    found = influence(lambda X: model.predict(X), X, rows=people, measure=measure, precision=0.03)
    assert found.method == "permutations"
    assert 0.92 < (abs(found.values - truth) <= 1.96 * found.stderr).to_numpy().mean() < 0.97


def test_the_seed_decides_the_result_and_the_workers_do_not(monkeypatch):
    monkeypatch.setattr(engine, "SHARD_SECONDS", 0.02)
    X = np.random.default_rng(0).normal(size=(500, 24))
    options = ({}, {"n_jobs": 2}, {"seed": 1})
    one, two, other = (influence(interacting, X, rows=X[:3], precision=0.05, **o) for o in options)
    pd.testing.assert_frame_equal(one.values, two.values, check_exact=True)
    assert not one.values.equals(other.values)


def test_exact_work_may_be_cut_by_people_and_by_donors(applicants, lender, monkeypatch):
    X, _ = applicants
    whole = influence(lender, X, rows=X[:3], precision=0).values
    monkeypatch.setattr(engine, "SHARD_SECONDS", 1e-5)
    np.testing.assert_allclose(influence(lender, X, rows=X[:3], precision=0).values, whole)


@pytest.mark.parametrize("cheap", [0, 1])
@pytest.mark.parametrize("measure", ["shapley", "banzhaf", "unary"])
def test_an_ignored_input_gets_zero_however_correlated(measure, cheap, monkeypatch):
    monkeypatch.setattr(cohorts, "CHEAP_SECONDS", cheap)
    used = np.random.default_rng(0).normal(size=(3000, 2))
    X = pd.DataFrame({"a": used[:, 0], "copy of a": used[:, 0], "b": used[:, 1]})
    result = influence(lambda X: X.a + X.b > 0, X, rows=X[:4], measure=measure, precision=0.03)
    assert result.exact == bool(cheap)
    assert not result.values["copy of a"].any() and result.values["a"].all()


def test_every_row_of_the_population_is_a_donor():
    X = np.zeros((1000, 2))
    X[-1, 0] = 1
    result = influence(lambda X: X[:, 0] > 0, X, rows=X[0])
    assert result.values.iloc[0, 0] == -0.001 and result.n_pairs == 1000


def test_mr_x(adult):
    X, y = adult
    text = list(X.select_dtypes(exclude="number"))
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), text), remainder="passthrough"
    )
    # He earns over 50K, so it takes a shallow forest to deny him, as the paper's did.
    model = make_pipeline(encoder, RandomForestClassifier(20, max_depth=8, random_state=0)).fit(
        X, y
    )
    assert model.predict(X.loc[[MR_X]]) == "<=50K"
    values = influence(model, X, rows=X.loc[[MR_X]], favourable=">50K").values.loc[MR_X]
    assert values.idxmax() == "capital_gain" and values.max() > 0.2
    assert values.marital_status < -0.03 and values.relationship < -0.03
    assert abs(values.race) < 0.02


@pytest.mark.parametrize(
    "learner", [LogisticRegression(), SVC(), DecisionTreeClassifier(), RandomForestClassifier(10)]
)
def test_disparity_on_adult_adds_up_to_the_gap(adult, learner):
    X, y = (part[:400] for part in adult)
    model = make_pipeline(TableEncoder(), learner).fit(X, y)
    women, rich = X.sex == "Female", model.predict(X) == ">50K"
    result = influence(model, X, quantity="disparity", group=women, precision=0.03)
    assert result.favourable == ">50K" and list(result.values.columns) == list(X.columns)
    assert result.values.sum().sum() == pytest.approx(rich[women].mean() - rich[~women].mean())


def test_functions_and_torch_modules_agree_with_the_estimator():
    import torch

    X = np.random.default_rng(0).normal(size=(30, 3))
    model = LogisticRegression().fit(X, X.sum(axis=1) > 0)
    layer = torch.nn.Linear(3, 1).double()
    layer.load_state_dict(
        {"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)}
    )
    module = torch.nn.Sequential(torch.nn.Dropout(0.5), layer)
    alike = [module, model.predict_proba, lambda X: model.predict_proba(X)[:, 1]]
    for options in ({}, {"output": "probability"}, {"threshold": 0.7, "favourable": 0}):
        expected = influence(model, X, rows=X[:5], **options).values
        for other in alike + [model.predict] * (not options):
            found = influence(other, X, rows=X[:5], **options).values
            np.testing.assert_allclose(found, expected, atol=1e-12)
    assert module.training
    for repaired in (repair(module, X, [1]), repair(model.predict, X, [1])):
        values = influence(repaired, X, rows=X[:5]).values
        assert not values[1].any() and values[0].any()


@pytest.mark.parametrize("learner", [LogisticRegression(), KNeighborsClassifier(), SVC()])
def test_encoding_once_changes_nothing(applicants, learner):
    X, labels = applicants
    X = X.drop(columns="debt")
    steps = OneHotEncoder(), StandardScaler(with_mean=False, copy=False)
    model = make_pipeline(*steps, learner).fit(X, labels["binary"])
    expected = influence(lambda rows: model.predict(rows), X[:40], rows=X[40:50]).values
    np.testing.assert_allclose(influence(model, X[:40], rows=X[40:50]).values, expected, atol=1e-12)


def test_rows_and_groups_are_matched_by_label(applicants, lender):
    X, _ = applicants
    expected = influence(lender, X, rows=X[3:4]).values
    shuffled = X[["sex", "debt", "age", "job"]].sample(frac=1, random_state=0)
    found = influence(lender, shuffled, rows=X.iloc[3]).values
    assert list(found.columns) == list(shuffled.columns)
    pd.testing.assert_frame_equal(found[X.columns], expected)
    women = X.sex == "f"
    by_group = [
        influence(lender, X, quantity="group", group=group).values for group in (women, women[::-1])
    ]
    pd.testing.assert_frame_equal(*by_group)
    with pytest.raises(InputError, match="either way"):
        influence(lender, shuffled, quantity="group", group=women)


def test_numbers_in_a_list_that_also_holds_text_stay_numbers(applicants, lender):
    X = applicants[0][:30]
    expected = influence(lender, X, rows=X[3:4]).values.to_numpy()
    listed = X.to_numpy().tolist()
    for population in (X, listed):
        np.testing.assert_allclose(influence(lender, population, rows=listed[3]).values, expected)


def test_a_group_beside_an_array_goes_by_position():
    X = np.arange(4.0)[:, None]
    group = pd.Series([True, False, False, False], [3, 2, 1, 0])
    assert influence(lambda X: X[:, 0], X, quantity="group", group=group).values[0].item() == -1.5


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_cell_may_hold_an_embedding(kind):
    X = pd.DataFrame({"vector": [kind([n % 2, 1.5]) for n in range(4)], "n": range(4)})
    result = influence(lambda X: X.vector.map(sum) + X.n, X, rows=X[3:])
    assert result.values.iloc[0].tolist() == pytest.approx([0.5, 1.5])


def test_numbers_returned_as_objects_are_not_labels():
    X = pd.DataFrame({"n": [2.0, 4.0]})
    assert influence(lambda X: X.n.astype(object), X, quantity="average").values.n.item() == 1


def test_a_person_keeps_values_that_the_population_lacks():
    X = pd.DataFrame({"n": [0, 1], "kind": pd.Categorical(["a", "b"])})
    person = pd.DataFrame({"n": [2.5], "kind": ["c"]})
    result = influence(lambda X: X.n + 10.0 * (X.kind == "c"), X, rows=person)
    assert result.values.iloc[0].tolist() == [2, 10]


def test_large_amounts_are_sampled_in_their_own_units():
    X = np.random.default_rng(0).normal(size=(500, 24))
    result = influence(lambda X: 1e5 * interacting(X), X, rows=X[:1])
    assert "units of 100,000" in result.notes[-1] and 0 < result.stderr.max().max() <= 1000


def test_a_rare_decision_adds_up_and_is_never_reported_as_certainly_zero():
    def rarely(X):
        return X[:, :4].sum(axis=1) > 5.5

    X = np.random.default_rng(0).normal(size=(3000, 24))
    exact = influence(rarely, X[:, :4], rows=X[:12, :4], precision=0).values
    sampled = influence(rarely, X, rows=X[:12])
    assert not sampled.exact and not sampled.values.iloc[:, 4:].any(axis=None)
    np.testing.assert_allclose(sampled.values.sum(axis=1), exact.sum(axis=1), atol=1e-12)
    errors = (sampled.values.iloc[:, :4] - exact).abs()
    assert (errors <= 1.96 * sampled.stderr.iloc[:, :4]).mean(axis=None) >= 0.9


def test_an_embedding_gets_whole_numbers():
    import torch

    module = torch.nn.EmbeddingBag.from_pretrained(torch.arange(5.0)[:, None], mode="sum")
    X = np.random.default_rng(0).integers(5, size=(9, 3))
    result = influence(module, X, rows=X[:1], favourable="high")
    np.testing.assert_allclose(result.values, X[:1] - X.mean(axis=0), atol=1e-12)


def test_a_direction_makes_numbers_between_zero_and_one_an_amount():
    import torch

    X = np.random.default_rng(0).random((20, 2))
    module = torch.nn.Linear(2, 1, bias=False)
    module.weight.data = torch.tensor([[1.0, 0.0]])
    for model in (lambda X: X[:, 0], module):
        result = influence(model, X, rows=X[:1], favourable="low")
        np.testing.assert_allclose(result.values, [[X[:, 0].mean() - X[0, 0], 0]], atol=1e-6)


def test_a_repaired_model_is_the_model_on_held_rows(applicants, lender):
    X, _ = applicants
    repaired = repair(lender, X, ["sex", "age"])
    held = X.assign(sex=X.sex.mode()[0], age=int(X.age.quantile(0.5, interpolation="lower")))
    np.testing.assert_array_equal(repaired.predict_proba(X), lender.predict_proba(held))
    as_black_box = influence(lambda rows: repaired.predict(rows), X, rows=X[:9]).values
    np.testing.assert_allclose(influence(repaired, X, rows=X[:9]).values, as_black_box, atol=1e-12)
    assert not as_black_box[["sex", "age"]].any(axis=None)


def test_the_result_plots_and_prints(applicants, lender):
    result = influence(lender, applicants[0], quantity="average")
    assert len(result.plot().axes[0].get_yticklabels()) == 4
    assert "exact" in repr(result) and "“yes”" in repr(result)
    X = pd.DataFrame(np.eye(40)).add_prefix("x")
    heading, names, *_ = repr(influence(lambda X: 9 * X.x17, X, rows=X[17:18])).splitlines()
    assert "8 strongest of 40" in heading and names.split()[0] == "x17"


def test_bad_input_is_named(applicants, lender):
    X, labels = applicants
    numbers, one = X[["age", "debt"]], {"rows": X[:1]}
    three = make_pipeline(TableEncoder(), LogisticRegression()).fit(X, labels["multiclass"])
    wide = np.random.default_rng(0).normal(size=(9, 24))
    average = {"quantity": "average"}
    for message, model, population, options in [
        ("LogisticRegression is not fitted", LogisticRegression(), numbers, average),
        ("Pipeline is not fitted", make_pipeline(TableEncoder(), SVC()), X, average),
        ("lacks 'debt'", lender, X.drop(columns="debt"), average),
        ("also has 'extra'", lender, X.assign(extra=1), average),
        ("`rows`.*lacks 'job'", lender, X, {"rows": X.drop(columns="job")}),
        ("'age' is numeric", lender, X, {"rows": X[:1].assign(age="old")}),
        ("row numbers", lender, X, {"rows": [3]}),
        ("takes 2 columns", LinearRegression().fit(wide[:, :2], wide[:, 0]), wide, average),
        ("group is empty", lender, X, {"quantity": "group", "group": X.age > 99}),
        ("empty group", lender, X, {"quantity": "disparity", "group": X.age > 0}),
        ("True or False", lender, X, {"quantity": "group", "group": X.sex}),
        ("needs `rows`", lender, X, {}),
        ("does not take `group`", lender, X, {**one, "group": X.age > 22}),
        ("Unknown quantity", lender, X, {"quantity": "gap"}),
        ("precision is -1", lender, X, {**one, "precision": -1}),
        ("'maybe' is not among", lender, X, {**one, "favourable": "maybe"}),
        ("which outcome is favourable", three, X, one),
        ("between 0 and 1", lender, X, {**one, "threshold": 50}),
        ("no probabilities", lambda X: X.age > 22, X, {**one, "output": "probability"}),
        (r"\['pay'\] is not among", lender, X, {**one, "sets": [["age", "pay"]]}),
        ("NaN", lambda X: X.debt.where(X.age > 20), X, one),
        ("one prediction a row", lambda X: 1.0, X, one),
        ("is a class", LogisticRegression, numbers, average),
        ("fails on.*NaN", LinearRegression().fit(numbers, X.age), numbers.shift(-1), average),
        ("finite number, not '0.4'", lender, X, {**one, "threshold": "0.4"}),
        ("not a dict", {}, X, one),
        ("at most 20 inputs", interacting, wide, {**average, "precision": 0}),
        ("limit of 6 hours", interacting, wide, {**average, "precision": 1e-9}),
        ("limit of 6 hours", interacting, wide, {**average, "precision": 1e-200}),
        ("limit of 6 hours", interacting, wide, {**average, "precision": 5e-324}),
        ("None or NaN", lambda X: np.where(X.age > 22, "yes", None), X, one),
        ("fails on.*'wage'", lambda X: X.wage > 0, X, one),
        ("differ in length", interacting, [[1], [1, 2]], average),
        (r"\[None\] is not among", lender, X, {**one, "sets": [None]}),
        ("rows and columns", lender, X[:0], average),
    ]:
        with pytest.raises(InputError, match=message):
            influence(model, population, **options)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_a_bare_linear_regression_is_as_any_other_model(applicants, container):
    X = container(applicants[0][["age", "debt"]].assign(constant=0.1)[::-1])
    model = LinearRegression().fit(X, applicants[1]["regression"])
    for patched in (False, True):
        if patched:
            model.predict = lambda rows: np.asarray(rows, float).prod(axis=1)
        found, expected = (
            influence(each, X, rows=X[5:9], favourable="low") for each in (model, model.predict)
        )
        assert found.method == ("coalitions" if patched else "linear")
        assert found.n_pairs == expected.n_pairs and not found.values.iloc[:, 2].any()
        pd.testing.assert_frame_equal(found.values, expected.values, atol=1e-12)
