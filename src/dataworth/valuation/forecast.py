"""Warn of a long valuation at once, since even its first round takes a while."""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from dataworth.base.errors import FitError, InputError
from dataworth.base.logs import logger
from dataworth.base.words import describe_duration
from dataworth.compute.engine import one_thread
from dataworth.games.learner import RowGame
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import Metric
from dataworth.shapley.allocation import MIN_WHOLE
from dataworth.shapley.game import Game
from dataworth.valuation.plan import Plan

LONG_RUN_SECONDS = 120
ROWS_TIMED = 2000
# About what precision 0.1 takes, beyond the whole permutations; most are on few rows.
FITS_A_PLAYER, USUAL_DEPTH = 500, 50


def forecast(estimator: Any, metric: Metric, plan: Plan) -> None:
    """Warn before anything else is set up, for a caller whose engine is slow to start."""
    if plan.method == "gradient":
        from dataworth.games.gradient.game import RATES, gradient_game

        warn_if_long(gradient_game(estimator, metric, RATES[-1], plan.sampling.seed), plan)
    elif plan.method != "knn":
        plain = plain_learner(estimator, metric, plan.sampling.seed)
        # A model that cannot be fitted is refused, in better words, by the fit on all rows.
        with suppress(InputError, FitError), one_thread():
            plain.check_fit(min(metric.problem.n_rows, ROWS_TIMED))
            by_row = row_game(plain)
            warn_if_long(by_row.of_groups(plan.members), plan, measure_pace(by_row))


def measure_pace(game: RowGame) -> float | None:
    """Real seconds a nominal second, from one fit; None for a kernel, whose cost is known."""
    if game.carries_fit:
        return None
    n_rows, started = min(game.n_players, ROWS_TIMED), time.perf_counter()
    game.worth_of_first(n_rows)
    return (time.perf_counter() - started) / (game.cost(n_rows) - game.cost(n_rows - 1))


def warn_if_long(game: Game, plan: Plan, pace: float | None = None) -> None:
    seconds = min(_nominal_seconds(game, plan) * (pace or 1), plan.stopping.max_seconds or np.inf)
    if seconds > LONG_RUN_SECONDS:
        logger.warning(
            "Method %r will take roughly %s on one core. Faster: %smore workers, a looser "
            "precision, groups as the players, or method 'knn'.",
            plan.method,
            describe_duration(seconds),
            "a logistic, ridge or naive Bayes model, " if pace else "",
        )


def _nominal_seconds(game: Game, plan: Plan) -> float:
    n_players, stopping = game.n_players, plan.stopping
    whole, depth = game.cost(n_players), min(n_players, USUAL_DEPTH)
    if plan.enumerates:
        return 2**n_players * whole / n_players
    if plan.method == "loo":
        return n_players * (whole - game.cost(n_players - 1))
    n_fits = FITS_A_PLAYER * n_players * (0.1 / max(stopping.precision, 1e-9)) ** 2
    n_fits = min(n_fits, stopping.fit_limit(n_players))
    return min(MIN_WHOLE, n_fits / n_players) * whole + n_fits * game.cost(depth) / depth
