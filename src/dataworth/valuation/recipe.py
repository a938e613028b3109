"""What a valuation method is made of: a game, a sampler and weights."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from dataworth.base.checks import check_choice
from dataworth.base.methods import METHODS
from dataworth.compute.engine import Engine
from dataworth.games.metrics.metric import Metric
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.weights import Shapley, Weights
from dataworth.valuation.plan import Plan


@dataclass(frozen=True)
class Setup:
    """A game that is ready to be sampled.

    `ends` are the worths of nobody and of everybody, unless the game is random. `pace` is real
    seconds an estimated second, where it was measured. `notes` go into the result.
    `classes`, `restarts` and `shard_length` are as in `Sampling`. `steps` says that the metric
    counts decisions.
    """

    game: Any
    ends: tuple[float, float] | None = None
    pace: float | None = None
    notes: tuple[str, ...] = ()
    classes: np.ndarray | None = None
    restarts: bool = False
    steps: bool = False
    shard_length: float = 1.0


class GameMaker(NamedTuple):
    """`sketch` makes a game at once, and only for its costs. `make` may fit all rows."""

    make: Callable[[Any, Metric, Plan], Setup]
    sketch: Callable[[Any, Metric, Plan], Setup]


class Sampler(NamedTuple):
    """`forecast` gives the estimated seconds that `estimate` will take on one core."""

    estimate: Callable[[Setup, Plan, Engine], Estimate]
    forecast: Callable[[Setup, Plan], float]


def shapley_weights(beta: tuple[float, float]) -> Weights:
    return Shapley()


@dataclass(frozen=True)
class Recipe:
    """`check(model, n_players, grouped)` refuses what the method cannot value, before any work.

    `weights` is handed the user's `beta`. `metric` names a worth that the method always uses.
    """

    game: GameMaker
    sampler: Sampler
    check: Callable[[Any, int, bool], None]
    weights: Callable[[tuple[float, float]], Weights] = shapley_weights
    metric: str | None = None


def recipe_for(method: str) -> Recipe:
    check_choice("method", method, tuple(METHODS))
    return import_module(f"dataworth.valuation.methods.{method}").RECIPE
