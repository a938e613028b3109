"""The game in which the user's model is fitted on each coalition of rows."""

import time
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.logs import logger
from dataworth.compute.engine import one_thread
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import FEW_ROWS, plain_learner
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import GameMaker, Setup

ROWS_TIMED = 2000


def _make(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    setup = _setup(estimator, metric, plan, np.arange(metric.problem.n_rows))
    for note in setup.notes:
        logger.warning(note)
    return setup


def _sketch(estimator: Any, metric: Metric, plan: Plan) -> Setup:
    return _setup(estimator, metric, plan, _sample_of_rows(metric.problem))


def _sample_of_rows(problem: Problem) -> np.ndarray:
    """Spread over the table, which may be sorted, and with some rows of even the rarest class."""
    if problem.n_rows <= ROWS_TIMED:
        return np.arange(problem.n_rows)
    rows = np.flatnonzero(problem.weights_or_ones())
    chosen = np.zeros(len(rows), bool)
    chosen[np.linspace(0, len(rows) - 1, ROWS_TIMED).astype(int)] = True
    if problem.n_classes:
        places = pd.Series(rows).groupby(problem.y[rows]).cumcount().to_numpy()
        chosen |= places < min(FEW_ROWS, ROWS_TIMED / problem.n_classes)
    return rows[chosen]


def _setup(estimator: Any, metric: Metric, plan: Plan, rows: np.ndarray) -> Setup:
    """The model is checked, scored and timed on these rows."""
    problem, plain = metric.problem, plain_learner(estimator, metric, plan.sampling.seed)
    n_rows = len(rows)
    with one_thread():
        by_row = row_game(plain, plain.check_rows(rows))
        started = time.perf_counter()
        score = float(by_row.worths_of(rows[None], np.array([[n_rows]]))[0, 0])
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
