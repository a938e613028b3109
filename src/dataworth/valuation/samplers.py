"""The samplers that several methods share, each with its forecast."""

from dataclasses import replace

from dataworth.compute.engine import Engine
from dataworth.shapley.allocation import FEW_PLAYERS_PILOT, MIN_WHOLE, truncates
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.exact import enumerate_values
from dataworth.shapley.rounds import sample_values
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Sampler, Setup

# About what precision 0.1 takes, beyond the whole permutations; most are on few rows.
FITS_A_PLAYER, USUAL_DEPTH = 500, 50


def _enumerate(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    return enumerate_values(setup.game, plan.sampling.weights, engine)


def _enumeration_seconds(setup: Setup, plan: Plan) -> float:
    n_players = setup.game.n_players
    return 2**n_players * setup.game.cost(n_players) / n_players


def _sample(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    game, sampling = setup.game, replace(plan.sampling, ends=setup.ends)
    if setup.ends is None and sampling.truncation == "tolerance":
        # A random game has no V(D) to come close to, and runs whole permutations.
        sampling = replace(sampling, truncation="none")
    # Prefixes pay where a fit is carried along them.
    sampling = replace(
        sampling, subsets=not game.carries_fit and truncates(sampling, game.n_players)
    )
    return sample_values(game, sampling, replace(plan.stopping, pace=setup.pace or 1), engine)


def _sampling_seconds(setup: Setup, plan: Plan) -> float:
    game, n_players, stopping = setup.game, setup.game.n_players, plan.stopping
    whole, depth = game.cost(n_players), min(n_players, USUAL_DEPTH)
    n_fits = FITS_A_PLAYER * n_players * (0.1 / max(stopping.precision, 1e-9)) ** 2
    n_fits = min(n_fits, stopping.fit_limit(n_players))
    return min(MIN_WHOLE, n_fits / n_players) * whole + n_fits * game.cost(depth) / depth


ENUMERATING = Sampler(_enumerate, _enumeration_seconds)
SAMPLING = Sampler(_sample, _sampling_seconds)


def _cheaper(plan: Plan) -> Sampler:
    """A few groups have fewer coalitions than the first round of sampling would fit."""
    if plan.members is None or plan.sampling.truncation != "random" or not plan.stopping.precision:
        return SAMPLING
    n_groups = len(plan.members)
    budget = min(FEW_PLAYERS_PILOT * n_groups, plan.stopping.fit_limit(n_groups))
    return ENUMERATING if 2**n_groups <= budget else SAMPLING


SAMPLING_UNLESS_FEW = Sampler(
    lambda setup, plan, engine: _cheaper(plan).estimate(setup, plan, engine),
    lambda setup, plan: _cheaper(plan).forecast(setup, plan),
)
