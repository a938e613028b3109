"""What the model loses without each player."""

from typing import Any

from dataworth.base.errors import InputError
from dataworth.compute.engine import Engine
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.leave_one_out import leave_one_out
from dataworth.valuation.checks import check_refittable
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Recipe, Sampler, Setup
from dataworth.valuation.refitting import REFITTING

# Each fit passes over all the rows, so time grows with their square.
MAX_PLAYERS = 250_000


def _check(model: Any, n_players: int, grouped: bool) -> None:
    check_refittable(model, n_players, grouped)
    if n_players > MAX_PLAYERS:
        raise InputError(
            f"Method 'loo' refits once for each player, and takes at most {MAX_PLAYERS:,}, "
            f"not {n_players:,}: use method 'auto'."
        )


def _estimate(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    assert setup.ends is not None
    return leave_one_out(setup.game, setup.ends, engine)


def _forecast(setup: Setup, plan: Plan) -> float:
    game, n_players = setup.game, setup.game.n_players
    return n_players * (game.cost(n_players) - game.cost(n_players - 1))


RECIPE = Recipe(REFITTING, Sampler(_estimate, _forecast), _check)
