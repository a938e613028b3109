"""Beta Shapley (Kwon and Zou, 2022): Shapley's game, with other weights on the sizes."""

from dataworth.shapley.weights import Beta, Shapley, Weights
from dataworth.valuation.checks import check_refittable
from dataworth.valuation.recipe import Recipe
from dataworth.valuation.refitting import REFITTING
from dataworth.valuation.samplers import SAMPLING_UNLESS_FEW


def _weights(beta: tuple[float, float]) -> Weights:
    return Shapley() if tuple(beta) == (1, 1) else Beta(*map(float, beta))


RECIPE = Recipe(REFITTING, SAMPLING_UNLESS_FEW, check_refittable, weights=_weights)
