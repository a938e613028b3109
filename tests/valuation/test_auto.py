"""What `auto` chooses, by the cost model alone."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import dataworth
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.valuation.methods.auto import settled
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Setup, recipe_for
from tests.valuation.cases import classes


def setup_for(model, n_rows, members=None):
    estimator, problem = prepare(model, *classes(n_rows), None, 0)
    game = row_game(plain_learner(estimator, make_metric(None, problem), 0))
    return Setup(game.of_groups(members), ends=(0.5, 0.9))


@pytest.mark.parametrize(
    ("model", "n_rows", "options", "expected"),
    [
        (LogisticRegression(), 3000, {}, "tmc"),
        (LogisticRegression(), 3000, {"max_fits": 100}, "tmc"),
        (LogisticRegression(), 3000, {"precision": 0, "max_fits": 10_000}, "tmc"),
        (LogisticRegression(), 3000, {"precision": 0.001}, "tmc"),
        (LGBMClassifier(), 3000, {}, "pooled"),
        (LGBMClassifier(), 3000, {"max_seconds": 60}, "pooled"),
        (LGBMClassifier(), 3000, {"until": bool}, "tmc"),
        (RandomForestClassifier(), 100, {}, "pooled"),
        (RandomForestClassifier(), 100, {"max_fits": 500}, "tmc"),
    ],
)
def test_tmc_is_kept_where_it_is_quick_or_needed(model, n_rows, options, expected):
    setup, plan = setup_for(model, n_rows), Plan("auto", Sampling(), Stopping(**options))
    assert settled(setup, plan).method == expected
    if not options:
        assert recipe_for("auto").sampler.forecast(setup, plan) <= 600


def test_groups_and_the_papers_truncation_are_never_pooled():
    members = tuple(np.array_split(np.arange(3000), 300))
    grouped = Plan("auto", Sampling(), Stopping(), members)
    assert settled(setup_for(LGBMClassifier(), 3000, members), grouped).method == "tmc"
    truncated = Plan("auto", Sampling(truncation="tolerance"), Stopping())
    assert settled(setup_for(LGBMClassifier(), 3000), truncated).method == "tmc"


def test_owned_rows_are_taken_by_default():
    data = classes(30)
    result = dataworth.value(LogisticRegression(), *data, owned=np.arange(30) < 25, precision=0.5)
    assert (result.method, len(result.values)) == ("tmc", 5)


def test_a_quick_run_is_tmc_in_every_respect():
    data = classes(40)
    default = dataworth.value(LogisticRegression(), *data, precision=0.5)
    named = dataworth.value(LogisticRegression(), *data, precision=0.5, method="tmc")
    assert (default.method, default.values.name, default.notes) == ("tmc", "tmc", named.notes)
    assert default.values.equals(named.values)


def test_a_pooled_run_says_why_it_was_chosen():
    result = dataworth.value(LGBMClassifier(), *classes(3000), max_fits=40)
    assert (result.method, result.stderr.name) == ("pooled", "pooled_stderr")
    assert any("chose pooled values" in note and "would take" in note for note in result.notes)
