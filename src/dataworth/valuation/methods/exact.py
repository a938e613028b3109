"""Shapley values from every coalition."""

from typing import Any

from dataworth.shapley.exact import check_enumerable
from dataworth.valuation.checks import check_refittable
from dataworth.valuation.recipe import Recipe
from dataworth.valuation.refitting import REFITTING
from dataworth.valuation.samplers import ENUMERATING


def _check(model: Any, n_players: int, grouped: bool) -> None:
    check_refittable(model, n_players, grouped)
    check_enumerable(n_players)


RECIPE = Recipe(REFITTING, ENUMERATING, _check)
