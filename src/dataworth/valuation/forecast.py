"""Warn of a long valuation at once, since even its first round takes a while."""

from contextlib import suppress
from typing import Any

import numpy as np

from dataworth.base.errors import FitError, InputError
from dataworth.base.logs import logger
from dataworth.base.words import describe_duration
from dataworth.games.metrics.metric import Metric
from dataworth.valuation.methods.auto import settled
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Setup, recipe_for

LONG_RUN_SECONDS = 120


def forecast(estimator: Any, metric: Metric, plan: Plan) -> None:
    """Warn before anything else is set up, for a caller whose engine is slow to start."""
    # A model that cannot be fitted is refused, in better words, by the fit on all rows.
    with suppress(InputError, FitError):
        setup = recipe_for(plan.method).game.sketch(estimator, metric, plan)
        warn_if_long(setup, settled(setup, plan))


def warn_if_long(setup: Setup, plan: Plan) -> None:
    seconds = recipe_for(plan.method).sampler.forecast(setup, plan) * (setup.pace or 1)
    seconds = min(seconds, plan.stopping.max_seconds or np.inf)
    if seconds > LONG_RUN_SECONDS:
        warning = f"Method {plan.method!r} will take roughly {describe_duration(seconds)}"
        logger.warning(
            " ".join([*plan.reasons, f"{warning} on one core. Faster: {_faster(plan)}."])
        )


def _faster(plan: Plan) -> str:
    if plan.method == "pooled":
        return "more workers, or a limit in max_fits or max_seconds"
    if plan.members is not None:
        return "more workers, or a looser precision"
    pooled = "" if plan.stopping.until else "method 'pooled', "
    return f"{pooled}more workers, a looser precision, or groups as the players"
