"""The game in which the user's model is fitted on each coalition of rows."""

import time
from dataclasses import replace
from typing import Any

from dataworth.base.logs import logger
from dataworth.compute.engine import one_thread
from dataworth.games.learner import RowGame
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import Metric
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import GameMaker, Setup

ROWS_TIMED = 2000


def _make(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    n_rows = metric.problem.n_rows
    with one_thread():
        by_row = _checked_game(estimator, metric, plan, n_rows)
        ends = metric.baseline, by_row.worth_of_first(n_rows)
        setup = _setup(by_row, plan)
    for note in by_row.notes:
        logger.warning(note)
    return replace(setup, ends=ends, notes=by_row.notes)


def _sketch(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    with one_thread():
        by_row = _checked_game(estimator, metric, plan, min(metric.problem.n_rows, ROWS_TIMED))
        return _setup(by_row, plan)


def _setup(by_row: RowGame, plan: Plan) -> Setup:
    problem = by_row.metric.problem
    return Setup(
        by_row.of_groups(plan.members),
        pace=_measure_pace(by_row),
        classes=problem.y if problem.n_classes and plan.members is None else None,
        # A classifier's kernel can start from any prefix, but ridge updates row by row.
        restarts=bool(problem.n_classes),
    )


def _checked_game(estimator: Any, metric: Metric, plan: Plan, n_rows: int) -> RowGame:
    plain = plain_learner(estimator, metric, plan.sampling.seed)
    return row_game(plain, plain.check_fit(n_rows))


def _measure_pace(game: RowGame) -> float | None:
    """From one fit; None for a kernel, whose cost is known."""
    if game.carries_fit:
        return None
    n_rows, started = min(game.n_players, ROWS_TIMED), time.perf_counter()
    game.worth_of_first(n_rows)
    return (time.perf_counter() - started) / (game.cost(n_rows) - game.cost(n_rows - 1))


REFITTING = GameMaker(_make, _sketch)
