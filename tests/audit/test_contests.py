"""Decisions among many classes on the fast paths, against asking the model about each mixed row."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from xgboost import XGBClassifier

from dataworth.qii.building import build_system
from dataworth.qii.fast.contests import Contest
from dataworth.qii.measures import Coalitions
from dataworth.qii.paths import choose_measures
from dataworth.qii.system import Pairs
from dataworth.shapley.weights import Banzhaf, Shapley


def check_against_the_model(model, X):
    rng, system = (
        np.random.default_rng(0),
        build_system(model, pd.DataFrame(X), len(X), named=False),
    )
    people, donors = rng.integers(len(X), size=(2, 80))
    others = rng.integers(len(model.classes_), size=40)
    pairs = Pairs(people, donors, np.r_[system.decisions[people[:40]], others].astype(float))
    for weights in (Shapley(), Banzhaf()):
        fast = choose_measures(system, weights, True)[1]
        assert isinstance(fast, Contest)
        plain = Coalitions(replace(system, linear=None, ensemble=None), weights)
        expected = plain.of_pairs(pairs, rng)
        assert expected.any()
        np.testing.assert_allclose(fast.of_pairs(pairs, rng), expected, atol=1e-12)
        grid = people[36:44], pairs.targets[36:44], donors[:8]
        np.testing.assert_allclose(fast.of_grid(*grid), plain.of_grid(*grid), atol=1e-12)


@pytest.mark.parametrize("n_inputs", [2, 8])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RidgeClassifier(),
        LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1),
        HistGradientBoostingClassifier(max_iter=5),
        # Each of its trees serves every class.
        CatBoostClassifier(iterations=5, depth=3, verbose=0, allow_writing_files=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_decision_among_many_classes(model, n_inputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, n_inputs)).round(1) * (rng.random((300, n_inputs)) < 0.8)
    scores = X @ rng.normal(size=(n_inputs, 5)) + rng.normal(size=(300, 5))
    check_against_the_model(model.fit(X, scores.argmax(axis=1)), X)


def test_of_tied_classes_the_first_wins():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(100, 5)).astype(float)
    model = LogisticRegression().fit(X, np.arange(100) % 4)
    model.coef_, model.intercept_ = rng.integers(-1, 2, (4, 5)).astype(float), np.zeros(4)
    check_against_the_model(model, X)
