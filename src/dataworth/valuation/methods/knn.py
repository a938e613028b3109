"""KNN Shapley: a closed form, for a worth of its own."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from dataworth.compute.engine import Engine
from dataworth.games.metrics.metric import Metric
from dataworth.shapley.estimate import Estimate
from dataworth.valuation.checks import check_ungrouped
from dataworth.valuation.knn import check_knn, checked_neighbours, knn_values
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import GameMaker, Recipe, Sampler, Setup


def _check(model: Any, n_players: int, grouped: bool) -> None:
    check_knn(model, not (hasattr(model, "__sklearn_tags__") and is_regressor(model)))
    check_ungrouped("knn", grouped)


def _make(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    game = checked_neighbours(estimator, metric.problem)
    return Setup(game, notes=game.notes)


def _estimate(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    values, score = knn_values(setup.game, engine)
    return Estimate(values, np.zeros(len(values)), baseline=0.0, score=score, n_fits=0)


def _forecast(setup: Setup, plan: Plan) -> float:
    return setup.game.seconds()


RECIPE = Recipe(
    GameMaker(_make, _make), Sampler(_estimate, _forecast), _check, metric="knn_vote_share"
)
