"""The default: `tmc` where that is quick enough, and `pooled` elsewhere.

The choice rests on the cost model alone, so it is the same on every machine.
"""

from dataclasses import replace

import numpy as np

from dataworth.base.words import describe_duration
from dataworth.games.learner import RowGame
from dataworth.shapley.stopping import Stopping
from dataworth.valuation.checks import check_refittable
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Recipe, Sampler, Setup, recipe_for
from dataworth.valuation.refitting import REFITTING

# Where a limit stops `tmc` at a larger error than this, its values would be mostly noise.
ROUGHEST_TMC = 0.5
# So few rows have little to pool. Under a limit that makes it quick, `tmc` keeps them.
FEW_ROWS = 200


def settled(setup: Setup, plan: Plan) -> Plan:
    """The plan, with the method that will run in the place of `auto`."""
    if plan.method != "auto":
        return plan
    stopping = plan.stopping
    # Groups, payouts and the paper's truncation are all requests for unbiased or plain sampling.
    poolable = isinstance(setup.game, RowGame) and stopping.until is None
    if not poolable or plan.sampling.truncation != "random":
        return replace(plan, method="tmc")
    # Where `tmc` reaches the usual precision in time, it is the quicker way to a tighter one.
    unlimited = _tmc_seconds(setup, plan, Stopping(max(stopping.precision, Stopping.precision)))
    if unlimited <= plan.seconds or _is_quick_and_worthwhile(setup, plan):
        return replace(plan, method="tmc")
    note = (
        "Method 'auto' chose pooled values, because unbiased ones (method 'tmc') would take "
        f"about {describe_duration(unlimited)} on one core."
    )
    return replace(plan, method="pooled", reasons=(note,))


def _is_quick_and_worthwhile(setup: Setup, plan: Plan) -> bool:
    """Whether the user's limit makes `tmc` quick, and leaves it time to come to something."""
    seconds = min(_tmc_seconds(setup, plan, plan.stopping), plan.stopping.max_seconds or np.inf)
    rough = _tmc_seconds(setup, plan, Stopping(ROUGHEST_TMC))
    return seconds <= plan.seconds and (setup.game.n_players <= FEW_ROWS or rough <= seconds)


def _tmc_seconds(setup: Setup, plan: Plan, stopping: Stopping) -> float:
    return recipe_for("tmc").sampler.forecast(setup, replace(plan, stopping=stopping))


def _chosen(setup: Setup, plan: Plan) -> Sampler:
    return recipe_for(settled(setup, plan).method).sampler


RECIPE = Recipe(
    REFITTING,
    Sampler(
        lambda setup, plan, engine: _chosen(setup, plan).estimate(setup, plan, engine),
        lambda setup, plan: _chosen(setup, plan).forecast(setup, plan),
    ),
    check_refittable,
)
