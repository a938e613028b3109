"""Gradient Shapley: Shapley values of one pass of gradient descent."""

from dataclasses import replace
from typing import Any

from dataworth.games.gradient.game import RATES, gradient_game
from dataworth.games.gradient.network import check_model
from dataworth.games.metrics.metric import Metric
from dataworth.valuation.checks import check_is_model, check_ungrouped
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import GameMaker, Recipe, Setup
from dataworth.valuation.samplers import SAMPLING


def _check(model: Any, n_players: int, grouped: bool) -> None:
    check_is_model(model)
    check_model(model)
    check_ungrouped("gradient", grouped)


def _make(model: Any, metric: Metric, plan: Plan) -> Setup:
    game = gradient_game(model, metric, plan.learning_rate, plan.sampling.seed)
    classes = metric.problem.y if metric.problem.n_classes else None
    return Setup(game, notes=game.notes, classes=classes, shard_length=game.learner.shard_length)


def _sketch(model: Any, metric: Metric, plan: Plan) -> Setup:
    """Any rate costs the same, and giving one spares the search."""
    return _make(model, metric, replace(plan, learning_rate=RATES[-1]))


RECIPE = Recipe(GameMaker(_make, _sketch), SAMPLING, _check)
