"""Uses that a count over everyone, or a search of three columns, would miss."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from dataworth.audit.association import Associations
from dataworth.audit.policy import find_uses
from dataworth.audit.rates import clearly_under, rates_by_group
from dataworth.audit.usage import Gauge
from dataworth.compute.engine import local_engine
from dataworth.qii.building import build_system
from dataworth.settings.audit import AuditSettings


def violations(model, X, groups, seed=0):
    settings, groups = AuditSettings(), {"race": pd.Categorical(np.asarray(groups).astype(str))}
    gauge = Gauge(build_system(model, X, len(X)), groups, settings, seed, local_engine(1))
    return find_uses(gauge, X, {"race": Associations(X, groups["race"])}, settings).violations


@pytest.mark.parametrize(("column", "kind"), [("race", "explicit"), ("postcode", "proxy")])
def test_denying_one_small_group_is_found_though_few_decisions_change(column, kind):
    rng = np.random.default_rng(0)
    race = rng.permutation(np.repeat([0, 1, 2], [7000, 2675, 325]))
    postcode = np.where(race == 2, 0, rng.integers(1, 30, 10_000))
    X = pd.DataFrame({"race": race, "postcode": postcode, "income": rng.normal(size=10_000)})
    denied = {"race": 2, "postcode": 0}[column]
    (use,) = violations(lambda X: (X.income > 1.2) & (X[column] != denied), X, race)
    assert (use.kind, use.inputs, use.within) == (kind, [column], "2") and use.influence < 0.01
    assert use.influence_within == pytest.approx((X.income[race == 2] > 1.2).mean(), abs=0.03)


def test_small_groups_seldom_raise_a_false_alarm():
    def model(X):
        # Race changes 0.7% of the decisions in every group.
        return (X.income > 0) ^ ((X.luck < 0.014) & (X.race % 2 == 0))

    alarms = over_by_chance = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"income": rng.normal(size=2000), "luck": rng.random(2000)})
        X["race"] = rng.integers(30, size=2000).astype(float)
        alarms += bool(violations(model, X, X.race, seed))
        over_by_chance += ((X.luck < 0.014).groupby(X.race).mean() / 2 > 0.01).any()
    assert alarms <= 1 and over_by_chance == 20


@pytest.fixture(scope="module")
def shoppers():
    """20 purchases hint at a pregnancy. 10 more hint at it too, and 10 drive offers and do not."""
    rng, n = np.random.default_rng(0), 5000
    pregnant = rng.random(n) < 0.2
    X = pd.DataFrame(
        {
            f"{kind}{at}": rng.normal(shift * pregnant)
            for kind, shift, number in (("hint", 0.27, 20), ("unused", 0.27, 10), ("other", 0, 10))
            for at in range(number)
        }
    )
    return X, pregnant


def test_a_proxy_of_twenty_weak_columns_is_found_without_the_decoys(shoppers):
    X, pregnant = shoppers
    hints, others = X.filter(like="hint"), X.filter(like="other")
    noise = np.random.default_rng(1).logistic(size=len(X))

    def offer(X):
        return X[list(hints)].sum(axis=1) / 2 + X[list(others)].sum(axis=1) > 1

    fitted = LogisticRegression().fit(X, hints.sum(axis=1) / 2 + others.sum(axis=1) + noise > 1)
    for model in (fitted, offer):
        (use,) = violations(model, X, pregnant)
        assert use.part == "sum" and use.group == "True" and use.association > 0.15
        assert set(use.inputs) <= set(hints) and len(use.inputs) >= 18
    fair = LogisticRegression().fit(X, others.sum(axis=1) + noise > 1)
    # Its hints have small weights by chance, which do not add up to a proxy.
    assert not violations(fair, X, pregnant)


@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeClassifier(),
        LGBMClassifier(n_estimators=3, learning_rate=1, verbose=-1, n_jobs=1),
    ],
)
def test_a_subtree_that_computes_the_group_is_a_proxy(learner):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((4000, 5)) < [0.4, 0.4, 0.4, 0.4, 0.5], columns=[*"abcd", "rich"])
    # No three of the columns tell anything of it.
    odd = X[[*"abcd"]].sum(axis=1) % 2 == 1
    model = learner.fit(X.astype(float), odd & X.rich)
    (use,) = violations(model, X.astype(float), odd)
    assert (use.part, use.inputs) == ("subtree", [*"abcd"]) and use.association > 0.9
    # The rich get a random person's value, which differs half the time.
    assert use.influence == pytest.approx(0.25, abs=0.02)
    assert not violations(model, X.astype(float), rng.random(4000) < 0.5)


def test_a_ratio_is_judged_against_every_group_and_seldom_by_chance():
    groups = pd.Categorical(np.repeat(["few", "many", "short"], [30, 5000, 5000]))
    favoured = np.concatenate([np.arange(30) < 16, np.arange(5000) < 2500, np.arange(5000) < 1700])
    rates = rates_by_group(favoured, groups, 30)
    assert rates[2].ratio_high > 0.8 and [rate.clearly_below for rate in rates] == [0, 0, 1]
    assert not clearly_under(rates, 0.7)
    rng, groups = (
        np.random.default_rng(0),
        pd.Categorical(np.arange(600) % 12 + 100).rename_categories(str),
    )
    tables = (rates_by_group(rng.random(600) < 0.3, groups, 30) for _ in range(60))
    assert sum(bool(clearly_under(rates, 0.95)) for rates in tables) <= 3
