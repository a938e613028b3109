"""Banzhaf values: Shapley's game, in which every coalition counts alike."""

from dataworth.shapley.weights import Banzhaf
from dataworth.valuation.checks import check_refittable
from dataworth.valuation.recipe import Recipe
from dataworth.valuation.refitting import REFITTING
from dataworth.valuation.samplers import SAMPLING_UNLESS_FEW

RECIPE = Recipe(REFITTING, SAMPLING_UNLESS_FEW, check_refittable, weights=lambda beta: Banzhaf())
