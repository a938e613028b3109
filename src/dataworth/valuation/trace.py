"""`dataworth.trace`: which training rows pushed a prediction towards its label, or away."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.checks import check_choice, check_number
from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.compute.engine import Engine
from dataworth.games.metrics.traced import traced_metric
from dataworth.games.preparing import prepare
from dataworth.games.problem import Problem
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.tables.alignment import as_table, in_columns_of, row_index, stack_rows, take_rows
from dataworth.tables.labelling import as_labels, check_labels
from dataworth.tables.task import check_task
from dataworth.valuation.checks import check_limits
from dataworth.valuation.methods.auto import settled
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import recipe_for
from dataworth.valuation.result import ValueResult
from dataworth.valuation.running import as_result, start

TRACING_METHODS = ("auto", "tmc", "pooled", "exact", "loo")
TRACE_SECONDS = 45.0
# Training rows stand in for validation rows: so many to fit a preset's encoder on, and so many to
# check a fast path on.
ROWS_TO_ENCODE, ROWS_TO_CHECK = 2000, 50


def trace(
    model: Any,
    X: Any,
    y: Any,
    rows: Any,
    labels: Any,
    *,
    method: str = "auto",
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    precision: float = 0.1,
    max_fits: int | None = None,
    max_seconds: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    task: str | None = None,
    engine: Engine | None = None,
) -> ValueResult:
    """Share out among the training rows what the model predicts for one row, or for a few.

    A training row with a positive value pushed the prediction towards the label, and one with a
    negative value pushed it away. For classes, the values add up to the log-odds that the model
    gives the label, less the label's log-odds among the training rows. For numbers, they add up to
    how much nearer the label the model comes than the training rows' mean does. With several rows,
    both are means over them.

    Parameters
    ----------
    model : estimator or preset name
        As in `value`. It is refitted on subsets, so it need not be fitted.
    X : table
        The training rows.
    y : array-like
        Their labels.
    rows : table, Series, dict or flat array
        The rows whose predictions are traced, or just one. They may all have the same label.
    labels : array-like, or one label
        The label of each. To ask why the model predicts some class, give that class.
    method : {"auto", "tmc", "pooled", "exact", "loo"}
        "auto" takes "tmc" if that needs under a minute, and otherwise "pooled" for about as long.
    sample_weight : array-like, optional
        One weight for each training row.
    fit_params : dict, optional
        Passed whole to each fit.
    precision : float
        Stop when the error is this share of the values' size.
    max_fits : int, optional
        Stop after this many fits, in place of that minute.
    max_seconds : float, optional
        Stop after this long. The result then depends on the clock.
    seed : int
        Decides the subsets, and any `random_state` that the model leaves unset.
    n_jobs : int, optional
        Workers, as in scikit-learn. The result does not depend on it.
    task : {"classification", "regression"}, optional
        Needed only where neither the model nor the labels settle it.
    engine : Engine, optional
        Where the fits run, in place of joblib.

    Returns
    -------
    ValueResult
        A value for each training row. `score` is the model's log-odds of the label, or its
        negated absolute error, and `baseline` is the same with no model.

    Examples
    --------
    The fourth row has the wrong label, and is what holds the prediction at 0.5 back from class 0.

    >>> import dataworth
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [0.5], [7], [8], [9]], [0, 0, 0, 1, 1, 1, 1]
    >>> found = dataworth.trace(LogisticRegression(), X, y, [0.5], 0, method="exact")
    >>> int(found.values.idxmin())
    3
    """
    started = time.time()
    check_choice("method", method, TRACING_METHODS)
    check_number("precision", precision, zero=True)
    check_number("seed", seed, whole=True, zero=True)
    check_task(task)
    check_limits(None, max_fits, max_seconds, n_jobs)
    table, labels, n_traced = _with_stand_ins(X, y, rows, labels)
    estimator, problem = prepare(
        model, X, y, table, labels, task, seed, sample_weight=sample_weight, fit_params=fit_params
    )
    _check_known(problem, n_traced)
    kept = np.arange(min(n_traced + ROWS_TO_CHECK, len(labels)))
    problem = replace(
        problem, X_valid=take_rows(problem.X_valid, kept), y_valid=problem.y_valid[kept]
    )

    recipe, metric = recipe_for(method), traced_metric(estimator, problem, n_traced)
    recipe.check(estimator, problem.n_rows, False)
    stopping = Stopping(precision, max_fits=max_fits, max_seconds=max_seconds, started=started)
    sampling = Sampling(int(seed), identities=problem.identities)
    plan = Plan(method, sampling, stopping, seconds=TRACE_SECONDS, is_trace=True)
    setup = recipe.game.make(estimator, metric, plan)
    plan = settled(setup, plan)
    workers = start(setup, plan, n_jobs, engine)
    estimate = recipe_for(plan.method).sampler.estimate(setup, plan, workers)
    players = row_index(X, problem.n_rows)
    return as_result(estimate, setup, plan, players, metric.name, log=engine is None)


def _with_stand_ins(X: Any, y: Any, rows: Any, labels: Any) -> tuple[Any, np.ndarray, int]:
    """The traced rows and some training rows as one table, with its labels; and how many lead."""
    training, y = as_table(X), as_labels(y, "y", X)
    if training.shape[0] != len(y):
        raise InputError(f"X has {training.shape[0]} rows but {len(y)} labels.")
    traced = _like(training, rows)
    if not (n_traced := traced.shape[0]):
        raise InputError("There are no rows to trace: give at least one.")
    if pd.api.types.is_scalar(labels):
        labels = [labels] * n_traced
    labels = as_labels(labels, "labels", traced)
    if len(labels) != n_traced:
        raise InputError(f"There are {n_traced} rows to trace but {len(labels)} labels.")
    check_labels({"y": y, "labels": labels}, "classification")
    spread = np.random.default_rng(0).permutation(len(y))[:ROWS_TO_ENCODE]
    others = np.r_[spread, np.flatnonzero(y != y[spread[:1]])[:1]]
    return stack_rows(traced, take_rows(training, others)), np.r_[labels, y[others]], n_traced


def _like(X: Any, rows: Any) -> Any:
    """`rows` as a table in the form of X, even if they are one row as a Series, dict or list."""
    if isinstance(rows, Mapping | pd.Series) and X.ndim == 2:
        rows = pd.DataFrame([dict(rows)])
    if isinstance(rows, list | tuple) and isinstance(X, pd.DataFrame):
        # Beside one cell of text, NumPy would make text of all.
        rows = np.array(rows, object)
    rows = as_table([rows] if isinstance(rows, str) else rows)
    if rows.ndim == X.ndim - 1:
        rows = rows[None]
    rows = in_columns_of(X, rows, "rows")
    if not isinstance(X, pd.DataFrame):
        return rows
    if not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(rows, columns=X.columns)
    return pd.DataFrame({name: _typed(rows[name], X[name].dtype) for name in X})


def _typed(cells: pd.Series, dtype: Any) -> pd.Series:
    """A category that no training row has is missing, as it would be to a fitted model."""
    if isinstance(dtype, pd.CategoricalDtype):
        return cells.astype(object).where(cells.isin(dtype.categories)).astype(dtype)
    try:
        if dtype.kind in "mM":
            return cells.astype(dtype)
        if dtype.kind in "biuf" and cells.dtype.kind == "O":
            return pd.to_numeric(cells)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The column {cells.name!r} is of type {dtype} in X, but holds "
            f"{quoted(cells.unique(), 3)} in rows: give it the same type in both."
        ) from error
    return cells.infer_objects()


def _check_known(problem: Problem, n_traced: int) -> None:
    unknown = np.setdiff1d(problem.y_valid[:n_traced], problem.y)
    if problem.n_classes and len(unknown):
        known = quoted(problem.labels(np.unique(problem.y)).tolist())
        raise InputError(
            f"No training row has the label {quoted(problem.labels(unknown).tolist())}: "
            f"give one of {known}."
        )
