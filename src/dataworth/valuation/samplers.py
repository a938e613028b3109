"""The samplers that several methods share, each with its forecast."""

from dataclasses import replace

import numpy as np

from dataworth.compute.engine import Engine
from dataworth.games.learners.kernels.logistic.removals import removals_of
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.exact import MAX_ENUMERATED, enumerate_values
from dataworth.shapley.forecast import expected_work, only_totals_can_be_had, usual_fits
from dataworth.shapley.rounds import FEW_PLAYERS_PILOT, sample_values
from dataworth.shapley.sampling import Job, Sampling
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Sampler, Setup

# How much noisier marginals are under a metric that moves in steps.
STEPS_NOISE = 1.8


def _enumerate(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    return enumerate_values(setup.game, plan.sampling.weights, engine)


def _enumeration_seconds(setup: Setup, plan: Plan) -> float:
    n_players = setup.game.n_players
    return 2**n_players * setup.game.cost(n_players) / n_players


def _sampling(setup: Setup, plan: Plan) -> Sampling:
    game, sampling = setup.game, plan.sampling
    if setup.ends is None and sampling.truncation == "tolerance":
        # A random game has no V(D) to come close to, and runs whole permutations.
        sampling = replace(sampling, truncation="none")
    # Prefixes pay where a fit is carried along them.
    subsets = not game.carries_fit and sampling.truncates(game.n_players)
    # Where the limit on fits is what will end the run, they are what is scarce.
    by_fits = subsets and (plan.stopping.max_fits or np.inf) < usual_fits(
        Job(game, sampling), plan.stopping.precision
    )
    mirrored = subsets and only_totals_can_be_had(
        Job(game, replace(sampling, subsets=True)), plan.stopping
    )
    return replace(
        sampling,
        by_fits=by_fits,
        mirrored=mirrored,
        ends=setup.ends,
        classes=setup.classes,
        subsets=subsets,
        restarts=setup.restarts,
        shard_length=setup.shard_length,
        removals=removals_of(game),
    )


def _sample(setup: Setup, plan: Plan, engine: Engine) -> Estimate:
    stopping = replace(plan.stopping, pace=setup.pace or 1)
    return sample_values(setup.game, _sampling(setup, plan), stopping, engine)


def _sampling_seconds(setup: Setup, plan: Plan) -> float:
    sampling, stopping = _sampling(setup, plan), plan.stopping
    if setup.steps and not sampling.subsets:
        stopping = replace(stopping, precision=stopping.precision / STEPS_NOISE)
    return expected_work(setup.game, sampling, stopping)[1]


ENUMERATING = Sampler(_enumerate, _enumeration_seconds)
SAMPLING = Sampler(_sample, _sampling_seconds)


def _cheaper(setup: Setup, plan: Plan) -> Sampler:
    """A few groups have fewer coalitions than sampling would fit."""
    if plan.members is None or plan.sampling.truncation != "random" or not plan.stopping.precision:
        return SAMPLING
    n_groups = len(plan.members)
    if n_groups > MAX_ENUMERATED:
        return SAMPLING
    usual = expected_work(setup.game, _sampling(setup, plan), plan.stopping)[0]
    budget = min(max(FEW_PLAYERS_PILOT * n_groups, usual), plan.stopping.fit_limit(n_groups))
    if 2**n_groups > budget:
        return SAMPLING
    # Enumeration cannot stop half way, so it must end well within a limit on time.
    seconds = _enumeration_seconds(setup, plan) * (setup.pace or 1)
    return ENUMERATING if 3 * seconds < (plan.stopping.max_seconds or np.inf) else SAMPLING


SAMPLING_UNLESS_FEW = Sampler(
    lambda setup, plan, engine: _cheaper(setup, plan).estimate(setup, plan, engine),
    lambda setup, plan: _cheaper(setup, plan).forecast(setup, plan),
)


def enumerates(sampler: Sampler, setup: Setup, plan: Plan) -> bool:
    return (_cheaper(setup, plan) if sampler is SAMPLING_UNLESS_FEW else sampler) is ENUMERATING
