"""The paths for wide linear models, against calling the model on every mixed row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline

from dataworth import influence
from dataworth.qii.building import build_system
from dataworth.qii.fast.wide import WideOrderings, WideSets, is_wide_linear
from dataworth.qii.measures import Orderings, Sets
from dataworth.qii.system import Pairs
from dataworth.shapley.weights import Banzhaf, Shapley
from dataworth.tables.encoder import TableEncoder

N_INPUTS = 24


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, N_INPUTS - 1))).add_prefix("x")
    X.insert(3, "job", rng.choice(["cook", "nurse", "pilot"], 150))
    return X, X.x0 + X.x1 + (X.job == "pilot") + rng.normal(size=150)


@pytest.mark.parametrize(
    ("learner", "cuts", "options"),
    [
        (LogisticRegression(), [0], {}),
        (LogisticRegression(), [0], {"output": "probability"}),
        (LogisticRegression(), [0], {"favourable": 0, "threshold": 0.3}),
        (LogisticRegression(), [-1, 1], {}),
        (LogisticRegression(), [-1, 1], {"output": "probability"}),
        (LogisticRegression(), [-1, 1], {"favourable": 1, "threshold": 0.4}),
        (RidgeClassifier(), [0], {}),
        (RidgeClassifier(), [-1, 1], {}),
        (Ridge(), None, {"favourable": "low"}),
        (Ridge(), None, {"favourable": "low", "threshold": 0.4}),
    ],
)
def test_sums_give_what_the_model_gives(table, learner, cuts, options):
    X, amounts = table
    y = amounts if cuts is None else np.digitize(amounts, cuts)
    system = build_system(make_pipeline(TableEncoder(), learner).fit(X, y), X, len(X), **options)
    assert is_wide_linear(system)
    rng = np.random.default_rng(0)
    people, donors = rng.integers(len(X), size=(2, 200))
    pairs = Pairs(people, donors, system.decisions[people].astype(float))
    sets = rng.random((5, N_INPUTS)) < 0.3
    for fast, plain, arguments in [
        (WideOrderings, Orderings, [Shapley()]),
        (WideOrderings, Orderings, [Banzhaf()]),
        (WideSets, Sets, [sets]),
        (WideSets, Sets, [sets, np.arange(N_INPUTS) < 6]),
    ]:
        found, expected = (
            measure(system, *arguments).of_pairs(pairs, np.random.default_rng(1))
            for measure in (fast, plain)
        )
        assert expected.any()
        np.testing.assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("measure", ["shapley", "unary"])
def test_only_the_inputs_with_weight_have_influence(measure):
    X = np.random.default_rng(0).normal(size=(400, 300))
    narrow, wide = (LogisticRegression().fit(X[:, :n], X[:, :4].sum(axis=1) > 0) for n in (4, 300))
    wide.coef_, wide.intercept_ = np.pad(narrow.coef_, [(0, 0), (0, 296)]), narrow.intercept_
    exact = influence(narrow, X[:, :4], rows=X[:3, :4], measure=measure, precision=0).values
    found = influence(wide, X, rows=X[:3], measure=measure, precision=0.02)
    assert not found.values.iloc[:, 4:].any(axis=None)
    assert (abs(found.values - exact) <= 4 * found.stderr + 1e-12).iloc[:, :4].all(axis=None)
