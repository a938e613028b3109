"""Each valuation method, as a game and the estimator that runs on it."""

from dataclasses import replace
from typing import Any

import numpy as np

from dataworth.compute.engine import one_thread
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem
from dataworth.shapley.allocation import truncates
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.exact import enumerate_values
from dataworth.shapley.leave_one_out import leave_one_out
from dataworth.shapley.rounds import sample_values
from dataworth.valuation.forecast import measure_pace, warn_if_long
from dataworth.valuation.plan import Plan


def by_refitting(estimator: Any, metric: Metric, plan: Plan) -> Estimate:
    """TMC, Beta, exact and leave-one-out values."""
    plain = plain_learner(estimator, metric, plan.sampling.seed)
    with one_thread():
        plain.check_fit(metric.problem.n_rows)
        by_row = row_game(plain)
        ends = metric.baseline, by_row.worth_of_first(by_row.n_players)
        pace = measure_pace(by_row)
    game = by_row.of_groups(plan.members)
    if plan.engine is None:
        warn_if_long(game, plan, pace)
    engine = plan.engine_for(game.releases_gil)
    if plan.enumerates:
        return enumerate_values(game, plan.sampling.weights, engine)
    if plan.method == "loo":
        return leave_one_out(game, ends, engine)
    # Prefixes pay where a kernel carries the fit along them.
    subsets = not game.carries_fit and truncates(plan.sampling, game.n_players)
    sampling = replace(plan.sampling, ends=ends, subsets=subsets)
    return sample_values(game, sampling, replace(plan.stopping, pace=pace or 1), engine)


def by_gradient(
    model: Any, metric: Metric, learning_rate: float | None, plan: Plan
) -> tuple[Estimate, list[str]]:
    from dataworth.games.gradient.game import gradient_game

    game = gradient_game(model, metric, learning_rate, plan.sampling.seed)
    if plan.engine is None:
        warn_if_long(game, plan)
    sampling = plan.sampling
    if sampling.truncation == "tolerance":
        # The paper's Algorithm 2 has no V(D) to come close to, and runs whole permutations.
        sampling = replace(sampling, truncation="none")
    estimate = sample_values(game, sampling, plan.stopping, plan.engine_for(game.releases_gil))
    return estimate, list(game.notes)


def by_neighbours(estimator: Any, problem: Problem, plan: Plan) -> Estimate:
    from dataworth.valuation.knn import knn_values

    values, score = knn_values(estimator, problem, plan.engine_for(releases_gil=True))
    return Estimate(values, np.zeros(len(values)), baseline=0.0, score=score, n_fits=0)
