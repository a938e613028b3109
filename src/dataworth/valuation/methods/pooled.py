"""Shapley values of any model, pooled over like rows: quick, and with a measured error."""

from dataclasses import replace
from typing import Any

from dataworth.base.errors import InputError
from dataworth.compute.engine import Engine
from dataworth.games.learner import RowGame
from dataworth.games.learners.predicting import predictor_for
from dataworth.shapley.estimate import Estimate
from dataworth.valuation.checks import check_refittable, check_ungrouped
from dataworth.valuation.plan import Plan
from dataworth.valuation.pooled.estimate import expected_work, pool_values
from dataworth.valuation.recipe import Recipe, Sampler, Setup
from dataworth.valuation.refitting import REFITTING

# Of the time that the plan allows. The rest is a margin for the cost model's error.
BUDGET_SHARE = 0.75


def _check(model: Any, n_players: int, grouped: bool) -> None:
    check_refittable(model, n_players, grouped)
    check_ungrouped("pooled", grouped)
    if n_players < 2:
        raise InputError("Method 'pooled' compares rows, and there is only one: use 'exact'.")


def _estimate(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    if plan.stopping.until is not None or not isinstance(setup.game, RowGame):
        raise InputError(
            "Pooled values are not unbiased, so they serve no payout, `until` or `owned`: "
            "use method 'tmc'."
        )
    assert setup.ends is not None
    stopping = replace(plan.stopping, pace=setup.pace or 1)
    predictor, seconds = predictor_for(setup.game), BUDGET_SHARE * plan.seconds
    return pool_values(predictor, setup.ends, plan.sampling, stopping, engine, seconds)


def _forecast(setup: Setup, plan: Plan) -> float:
    return expected_work(predictor_for(setup.game), plan.stopping, BUDGET_SHARE * plan.seconds)[1]


RECIPE = Recipe(REFITTING, Sampler(_estimate, _forecast), _check)
