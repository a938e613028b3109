"""Pooled values of a game of rows, within a budget."""

import time
from dataclasses import dataclass, replace

import numpy as np

from dataworth.compute.engine import Engine
from dataworth.games.learners.predicting import Predictor
from dataworth.shapley.accounts import N_REPLICATES
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.keys import seed_key, shuffled
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.valuation.pooled.blend import total_variances
from dataworth.valuation.pooled.budget import Allowance
from dataworth.valuation.pooled.rounds import Pooling, batch_costs, make_job
from dataworth.valuation.pooled.shard import BATCH

# The measure of the error grows noisy with the root of the rows. Where a game of this many rows,
# given this share of the budget, measures it better, that game is played first.
PANEL_ROWS, PANEL_SHARE, PANEL_FITS = 1000, 0.1, 8000
# About the fits a row that an error of 0.1 takes.
FITS_A_ROW = 40
FOURFOLD = 4


@dataclass(frozen=True)
class PooledEstimate(Estimate):
    """`next_error` is the error that is expected of `FOURFOLD` times the fits."""

    next_error: float = np.inf


def pool_values(
    predictor: Predictor,
    ends: tuple[float, float],
    sampling: Sampling,
    stopping: Stopping,
    engine: Engine,
    seconds: float,
) -> PooledEstimate:
    """`seconds` is the budget, by the cost model, unless `stopping` has a limit of its own."""
    started, budget = stopping.started or time.time(), budget_of(stopping, seconds)
    deadline = stopping.max_seconds and started + stopping.max_seconds
    gain, seed = ends[1] - ends[0], sampling.seed
    panel = _play_panel(predictor, gain, seed, stopping, budget, engine)
    bias, n_spent = None, 0
    if panel and panel.blended:
        bias, n_spent = panel.blended.bias, panel.evidence.n_fits
        budget = Allowance(budget.fits - n_spent, budget.seconds - panel.drawn @ panel.costs)
    mean = gain / len(predictor.rows)
    run = Pooling(make_job(predictor, seed), mean, stopping, budget, deadline, bias)
    run.run(engine)
    return PooledEstimate(
        values=run.values(),
        stderr=np.sqrt(run.variances()),
        baseline=ends[0],
        score=ends[1],
        n_fits=n_spent + run.evidence.n_fits,
        n_failures=run.evidence.n_failures + (panel.evidence.n_failures if panel else 0),
        converged=run.converged,
        replicates=None if sampling.accounts is None else _replicates(run, sampling.accounts),
        history=tuple(replace(step, n_fits=step.n_fits + n_spent) for step in run.history),
        error=run.error(),
        next_error=run.error(FOURFOLD),
    )


def budget_of(stopping: Stopping, seconds: float) -> Allowance:
    limited = stopping.max_fits is not None or stopping.max_seconds is not None
    return Allowance(stopping.max_fits or np.inf, np.inf if limited else seconds)


def expected_work(predictor: Predictor, stopping: Stopping, seconds: float) -> tuple[float, float]:
    """The fits and the estimated seconds of a run, leaving `max_seconds` aside."""
    costs, budget = batch_costs(predictor) / BATCH, budget_of(stopping, seconds)
    shares = np.ones(len(costs)) if np.isinf(budget.seconds) else 1 / np.sqrt(costs)
    a_fit = float(np.average(costs, weights=shares))
    needed = FITS_A_ROW * len(predictor.rows) * (0.1 / max(stopping.precision, 1e-9)) ** 2
    n_fits = min(needed, budget.fits, budget.seconds / a_fit)
    return n_fits, n_fits * a_fit


def _play_panel(
    predictor: Predictor,
    gain: float,
    seed: int,
    stopping: Stopping,
    budget: Allowance,
    engine: Engine,
) -> Pooling | None:
    """A game of a few of the rows, if it would show what the features miss better than all do."""
    n_rows = len(predictor.rows)
    if n_rows < 10 * PANEL_ROWS:
        return None
    order = shuffled(predictor.metric.problem.identities[predictor.rows], seed_key(seed, "panel"))
    small = predictor.among(np.sort(order[:PANEL_ROWS]))
    seconds = min(budget.seconds, (stopping.max_seconds or np.inf) / stopping.pace)
    own = Allowance(min(PANEL_SHARE * budget.fits, PANEL_FITS), PANEL_SHARE * seconds)
    n_small = min(own.fits, BATCH * own.seconds / batch_costs(small).mean())
    n_whole = min(budget.fits, BATCH * seconds / np.median(batch_costs(predictor)))
    if n_small < PANEL_ROWS or n_small / np.sqrt(PANEL_ROWS) < n_whole / np.sqrt(n_rows):
        return None
    deadline = stopping.max_seconds and time.time() + 2 * PANEL_SHARE * stopping.max_seconds
    job, unending = make_job(small, seed, stream=1), replace(stopping, precision=0)
    panel = Pooling(job, gain / PANEL_ROWS, unending, own, deadline)
    panel.run(replace(engine, on_round=lambda progress: None))
    return panel


def _replicates(run: Pooling, accounts: np.ndarray) -> np.ndarray:
    """Stand-ins for a jackknife: independent draws around the totals, with exactly their errors."""
    totals, variances = np.bincount(accounts, run.values()), run.variances()
    if run.blended is None or not np.isfinite(variances).all():
        return np.full((N_REPLICATES, len(totals)), np.nan)
    draws = np.random.default_rng(0).normal(size=(N_REPLICATES, len(totals)))
    draws = (draws - draws.mean(axis=0)) / draws.std(axis=0) / np.sqrt(N_REPLICATES - 1)
    return totals + draws * np.sqrt(total_variances(run.blended, variances, accounts))
