"""The game in which the user's model is fitted on each coalition of rows."""

import time
from typing import Any

from dataworth.base.logs import logger
from dataworth.compute.engine import one_thread
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import Metric
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import GameMaker, Setup

ROWS_TIMED = 2000


def _make(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    setup = _setup(estimator, metric, plan, metric.problem.n_rows)
    for note in setup.notes:
        logger.warning(note)
    return setup


def _sketch(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    return _setup(estimator, metric, plan, min(metric.problem.n_rows, ROWS_TIMED))


def _setup(estimator: Any, metric: Metric, plan: Plan, n_rows: int) -> Setup:
    """The model is checked, scored and timed on the first `n_rows`."""
    problem, plain = metric.problem, plain_learner(estimator, metric, plan.sampling.seed)
    with one_thread():
        by_row = row_game(plain, plain.check_fit(n_rows))
        started = time.perf_counter()
        score = by_row.worth_of_first(n_rows)
        seconds = time.perf_counter() - started
    a_fit = by_row.cost(n_rows) - by_row.cost(n_rows - 1)
    of_decisions = metric.formula is not None and metric.formula.response == "prediction"
    return Setup(
        by_row.of_groups(plan.members),
        ends=(metric.baseline, score),
        # A kernel's cost is known.
        pace=None if by_row.carries_fit else seconds / a_fit,
        notes=by_row.notes,
        classes=problem.y if problem.n_classes and plan.members is None else None,
        # A classifier's kernel can start from any prefix, but ridge updates row by row.
        restarts=bool(problem.n_classes),
        steps=bool(problem.n_classes) and of_decisions,
    )


REFITTING = GameMaker(_make, _sketch)
