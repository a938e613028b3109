"""Each valuation method, as a game and the estimator that runs on it."""

import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dataworth.errors import InputError
from dataworth.games.choose import fastest_learner
from dataworth.games.generic import GenericLearner
from dataworth.games.learner import GroupGame, RowGame
from dataworth.games.metrics.metric import Metric
from dataworth.games.presets import seeded
from dataworth.games.problem import Problem
from dataworth.shapley.allocation import FEW_PLAYERS_PILOT, MIN_WHOLE
from dataworth.shapley.engine import Engine, describe_duration, local_engine, logger, one_thread
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.exact import enumerate_values
from dataworth.shapley.game import Game
from dataworth.shapley.leave_one_out import leave_one_out
from dataworth.shapley.permutations import Sampling
from dataworth.shapley.rounds import sample_values
from dataworth.shapley.stopping import Stopping

LONG_RUN_SECONDS = 120
# About what precision 0.1 takes, beyond the whole permutations; most are on few rows.
FITS_A_PLAYER, USUAL_DEPTH = 500, 50


@dataclass(frozen=True)
class Plan:
    """How to estimate, and where."""

    method: str
    sampling: Sampling
    stopping: Stopping
    engine: Engine | None
    n_jobs: int | None

    def engine_for(self, releases_gil: bool) -> Engine:
        return self.engine or local_engine(self.n_jobs, threads=releases_gil)


def by_refitting(
    estimator: Any, metric: Metric, members: tuple[np.ndarray, ...] | None, plan: Plan
) -> Estimate:
    """TMC, Beta, exact and leave-one-out values, of rows or of the groups in `members`."""
    estimator = _scoring_each_class(seeded(estimator, plan.sampling.seed))
    plain = GenericLearner(estimator, metric, metric.problem.is_numeric())
    with one_thread():
        _check_all_rows_fit(plain)
        by_row = RowGame(fastest_learner(plain), metric)
        ends = metric.baseline, _worth_of_all(by_row)
        has_kernel = not isinstance(by_row.learner, GenericLearner)
        pace = 1.0 if has_kernel else _pace(by_row)
    game: Game = by_row if members is None else GroupGame(by_row, members)
    if members is not None and _enumerating_is_cheaper(len(members), plan):
        plan = replace(plan, method="exact")
    _warn_of_a_long_run(game, pace, has_kernel, plan)
    engine = plan.engine_for(releases_gil=has_kernel and metric.formula is not None)
    if plan.method == "exact":
        return enumerate_values(game, plan.sampling.weights, engine)
    if plan.method == "loo":
        return leave_one_out(game, ends, engine)
    return sample_values(
        game, replace(plan.sampling, ends=ends), replace(plan.stopping, pace=pace), engine
    )


def by_gradient(
    model: Any, metric: Metric, learning_rate: float | None, plan: Plan
) -> tuple[Estimate, list[str]]:
    from dataworth.games.gradient.game import gradient_game

    game = gradient_game(model, metric.problem, metric, learning_rate, plan.sampling.seed)
    _warn_of_a_long_run(game, 1.0, True, plan)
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


def _scoring_each_class(estimator: Any) -> Any:
    """An SVM can report a score for each pair of classes, which metrics would take for classes."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if shapes := [key for key in params if key.endswith("decision_function_shape")]:
        estimator.set_params(**dict.fromkeys(shapes, "ovr"))
    return estimator


def _enumerating_is_cheaper(n_groups: int, plan: Plan) -> bool:
    """A few groups have fewer coalitions than the first round of sampling would fit."""
    by_default = plan.sampling.truncation == "random" and plan.stopping.precision > 0
    budget = min(FEW_PLAYERS_PILOT * n_groups, plan.stopping.fit_limit(n_groups))
    return plan.method in ("tmc", "beta") and by_default and 2**n_groups <= budget


def _check_all_rows_fit(plain: GenericLearner) -> None:
    """The one fit with all of the estimator's own checks."""
    try:
        with warnings.catch_warnings(action="ignore"):
            plain.observe(np.arange(plain.metric.problem.n_rows))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        raise InputError(
            f"{type(plain.estimator).__name__} cannot be fitted and scored on the whole data "
            f"({cause}): fix that first."
        ) from error


def _pace(game: RowGame) -> float:
    """Real seconds a nominal second, from one warm fit. Only forecasts and `max_seconds` use it."""
    n_rows, started = game.n_players, time.perf_counter()
    _worth_of_all(game)
    return (time.perf_counter() - started) / (game.cost(n_rows) - game.cost(n_rows - 1))


def _worth_of_all(game: RowGame) -> float:
    everybody = np.arange(game.n_players, dtype=np.int32)[None]
    return float(game.worths_of(everybody, np.array([[game.n_players]]))[0, 0])


def _warn_of_a_long_run(game: Game, pace: float, has_kernel: bool, plan: Plan) -> None:
    """Said at once, since even the first round of a long run takes a while."""
    n_players, stopping = game.n_players, plan.stopping
    whole, depth = game.cost(n_players), min(n_players, USUAL_DEPTH)
    if plan.method == "exact":
        nominal = 2**n_players * whole / n_players
    elif plan.method == "loo":
        nominal = n_players * (whole - game.cost(n_players - 1))
    else:
        n_fits = FITS_A_PLAYER * n_players * (0.1 / max(stopping.precision, 1e-9)) ** 2
        n_fits = min(n_fits, stopping.fit_limit(n_players))
        nominal = min(MIN_WHOLE, n_fits / n_players) * whole + n_fits * game.cost(depth) / depth
    seconds = min(nominal * pace, stopping.max_seconds or np.inf)
    if seconds > LONG_RUN_SECONDS:
        model = "" if has_kernel else "a logistic, ridge or naive Bayes model, "
        logger.warning(
            "Method %r will take roughly %s on one core. Faster: %smore workers, a looser "
            "precision, groups as the players, or method 'knn'.",
            plan.method,
            describe_duration(seconds),
            model,
        )
