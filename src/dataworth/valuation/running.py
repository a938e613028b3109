"""From a game that is set up to a result. `value` and `trace` differ only in what comes before."""

import logging
from dataclasses import astuple

import pandas as pd

from dataworth.base.logs import logger
from dataworth.compute.engine import Engine, local_engine
from dataworth.shapley.estimate import Estimate
from dataworth.valuation.cautions import cautions_about
from dataworth.valuation.forecast import warn_if_long
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Setup, recipe_for
from dataworth.valuation.result import Totals, ValueResult


def start(setup: Setup, plan: Plan, n_jobs: int | None, engine: Engine | None) -> Engine:
    """The engine to run on. A caller who brings one has given its own warning of a long wait."""
    if engine is not None:
        return engine.for_method(plan.method) if engine.for_method else engine
    warn_if_long(setup, plan)
    return local_engine(n_jobs, threads=setup.game.releases_gil)


def as_result(
    estimate: Estimate,
    setup: Setup,
    plan: Plan,
    players: pd.Index,
    metric: str,
    totals: Totals | None = None,
    log: bool = True,
) -> ValueResult:
    cautions, method = cautions_about(estimate, metric, plan.is_trace), plan.method
    for caution in cautions if log else ():
        # With no precision asked for, running into the limit is the plan.
        logger.log(logging.WARNING if plan.stopping.precision else logging.INFO, caution)
    rounds = [astuple(progress)[:3] for progress in estimate.history]
    return ValueResult(
        values=pd.Series(estimate.values, players, name=method),
        stderr=pd.Series(estimate.stderr, players, name=f"{method}_stderr"),
        score=float(estimate.score),
        baseline=float(estimate.baseline),
        converged=estimate.converged,
        n_fits=estimate.n_fits,
        precision=estimate.precision,
        method=method,
        metric=recipe_for(method).metric or metric,
        n_failures=estimate.n_failures,
        notes=[*cautions, *plan.reasons, *setup.notes],
        history=pd.DataFrame(rounds, columns=["round", "n_fits", "precision"]),
        totals=totals,
    )
