"""`dataworth.value`: what each training row, or each group of rows, is worth to a model."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from dataworth.base.checks import check_choice, check_number
from dataworth.base.errors import InputError
from dataworth.compute.engine import Engine
from dataworth.games.identities import group_identities
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.shapley.accounts import N_REPLICATES, jackknife_stderr
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.sampling import Sampling, Truncation
from dataworth.shapley.stopping import Stopping
from dataworth.tables.alignment import Labelling, label_rows, row_index
from dataworth.tables.task import check_task
from dataworth.valuation.checks import MAX_ACCOUNTS, check_limits, check_totals
from dataworth.valuation.methods.auto import settled
from dataworth.valuation.owning import beside_owned, free_players, only_free
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import recipe_for
from dataworth.valuation.redraws import estimate_and_redraw, make_redrawing
from dataworth.valuation.result import Totals, ValueResult
from dataworth.valuation.running import as_result, start


def value(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    *,
    method: str = "auto",
    metric: Any = None,
    groups: Any = None,
    ids: Any = None,
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    precision: float = 0.1,
    truncation: Truncation = "random",
    tolerance: float = 0.01,
    beta: tuple[float, float] = (4, 1),
    learning_rate: float | None = None,
    max_fits: int | None = None,
    max_seconds: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    task: str | None = None,
    accounts: Any = None,
    until: Callable[[Totals], bool] | None = None,
    wait_for_rows: bool = True,
    owned: Any = None,
    redraws: bool = False,
    engine: Engine | None = None,
) -> ValueResult:
    """Value each training row by what it adds to a model's score on validation rows.

    Parameters
    ----------
    model : estimator, torch module or preset name
        An estimator sees exactly the data given, and is refitted on each subset. A preset, such
        as ``"logistic"``, brings the table encoder with it. A module is for ``"gradient"``.
    X : table
        The training rows.
    y : array-like
        Their labels.
    X_valid : table
        The validation rows, which must not be training rows.
    y_valid : array-like
        Their labels.
    method : str
        "tmc" samples Shapley values without bias. "pooled" estimates them in far fewer fits, with
        a bias that it measures. "auto" takes "tmc" if that needs under about ten minutes, and
        otherwise "pooled". The others are "exact", "gradient", "beta", "banzhaf", "loo" and "knn".
    metric : str, scorer or GroupGap, optional
        A scikit-learn scorer or its name. The default is "roc_auc" for classes, "r2" for numbers.
    groups : array-like, optional
        One label for each training row. The groups are then valued in place of the rows.
    ids : array-like, optional
        One id for each training row. A row meets the same random draws whenever it has the same
        id, so a rerun on a changed table has nearly the same noise. The default is a frame's
        index if that is named or is not of numbers, and otherwise the row's inputs.
    sample_weight : array-like, optional
        One weight for each training row, which is cut to each subset.
    fit_params : dict, optional
        Passed whole to each fit, such as an `eval_set` to stop early by.
    precision : float
        Stop when the error is this share of the values' size. 0 runs until a limit stops it.
    truncation : {"random", "tolerance", "none"}
        How large subsets are spared. "tolerance" is the paper's rule, which is biased.
    tolerance : float
        For "tolerance": how close to the full score counts as equal, as a share of it.
    beta : pair of float
        For "beta": the parameters of its weights. (1, 1) is Shapley.
    learning_rate : float, optional
        For "gradient". By default it is searched for.
    max_fits : int, optional
        Stop after this many fits. For "pooled", it replaces the budget of about ten minutes.
    max_seconds : float, optional
        Stop after this long, which also replaces that budget. The result then depends on the clock.
    seed : int
        Decides the subsets, and any `random_state` that the model leaves unset.
    n_jobs : int, optional
        Workers, as in scikit-learn. The result does not depend on it.
    task : {"classification", "regression"}, optional
        Needed only where neither the model nor the labels settle it.
    accounts : array-like, optional
        One label for each training row. `totals` then has the values summed by label, with errors.
    until : callable, optional
        A further condition for stopping, which is given those totals.
    wait_for_rows : bool
        If False, stop once `until` holds, unless `precision` is then quickly reached too.
    owned : array-like of bool, optional
        Marks training rows that are in every subset. Only the others are valued.
    redraws : bool
        With `accounts`: also estimate what other validation rows would change in the totals.
    engine : Engine, optional
        Where the fits run, in place of joblib.

    Returns
    -------
    ValueResult
        A value and a standard error for each row or group. Its `method` is the one that ran.

    Examples
    --------
    The fourth row has the wrong label, and is worth least.

    >>> import dataworth
    >>> X, y = [[0], [1], [2], [0.5], [7], [8], [9]], [0, 0, 0, 1, 1, 1, 1]
    >>> X_valid, y_valid = [[0.2], [1.5], [6], [8.5]], [0, 0, 1, 1]
    >>> result = dataworth.value("logistic", X, y, X_valid, y_valid)
    >>> result.method, int(result.values.idxmin())
    ('tmc', 3)
    """
    started = time.time()
    _check_options(precision, truncation, tolerance, beta, seed, task)
    check_limits(learning_rate, max_fits, max_seconds, n_jobs)
    recipe = recipe_for(method)
    check_totals(method, accounts is not None, until, redraws)
    owners, called = (groups, "groups") if accounts is None else (accounts, "accounts")
    providers = None if owners is None else label_rows(owners, X, called).codes
    estimator, problem = prepare(
        model,
        X,
        y,
        X_valid,
        y_valid,
        task,
        seed,
        providers=providers,
        sample_weight=sample_weight,
        fit_params=fit_params,
        ids=ids,
    )
    index = row_index(X, problem.n_rows)
    grouping = None if groups is None else label_rows(groups, X, "groups")
    ledger = None if accounts is None else _accounts_of_players(accounts, X, grouping)
    players = index if grouping is None else grouping.names
    identities = problem.identities if grouping is None else group_identities(grouping.names)
    if (free := free_players(owned, X, grouping, method)) is not None:
        players, ledger = players[free], None if ledger is None else only_free(ledger, free)
        identities = identities[free]
    recipe.check(estimator, len(players), grouping is not None)

    codes = None if ledger is None else ledger.codes
    weights = recipe.weights(beta)
    sampling = Sampling(
        int(seed), truncation, weights, tolerance, accounts=codes, identities=identities
    )
    enough = (lambda estimate: until(_totals(estimate, ledger))) if until and ledger else None
    stopping = Stopping(
        precision,
        max_fits=max_fits,
        max_seconds=max_seconds,
        until=enough,
        waits=wait_for_rows or until is None,
        started=started,
    )
    members = None if grouping is None else grouping.members()
    plan = Plan(method, sampling, stopping, members, learning_rate)

    scorer = make_metric(metric, problem)
    setup = beside_owned(recipe.game.make(estimator, scorer, plan), free)
    plan = settled(setup, plan)
    workers = start(setup, plan, n_jobs, engine)
    if redraws:
        redrawing = partial(make_redrawing, estimator, metric, problem, plan, free)
        estimate, moves = estimate_and_redraw(setup, plan, workers, redrawing)
    else:
        estimate, moves = recipe_for(plan.method).sampler.estimate(setup, plan, workers), None
    totals = None if ledger is None else replace(_totals(estimate, ledger), redraws=moves)
    return as_result(estimate, setup, plan, players, scorer.name, totals, log=engine is None)


def _check_options(
    precision: float, truncation: str, tolerance: float, beta: Any, seed: int, task: str | None
) -> None:
    check_number("precision", precision, zero=True)
    check_choice("truncation", truncation, get_args(Truncation))
    check_number("tolerance", tolerance, zero=True)
    check_number("seed", seed, whole=True, zero=True)
    check_task(task)
    if np.shape(beta) != (2,):
        raise InputError(f"beta is {beta!r}: give two numbers above 0, such as (4, 1).")
    for parameter in beta:
        check_number("A parameter of beta", parameter)


def _accounts_of_players(accounts: Any, X: Any, grouping: Labelling | None) -> Labelling:
    codes, names = label_rows(accounts, X, "accounts")
    if len(names) > MAX_ACCOUNTS:
        raise InputError(
            f"There are {len(names):,} accounts: merge them into at most {MAX_ACCOUNTS:,}."
        )
    if grouping is None:
        return Labelling(codes, names)
    of_groups = np.zeros(len(grouping.names), codes.dtype)
    of_groups[grouping.codes] = codes
    if (of_groups[grouping.codes] != codes).any():
        raise InputError("A group has rows in several accounts: give each group one account.")
    return Labelling(of_groups, names)


def _totals(estimate: Estimate, ledger: Labelling) -> Totals:
    totals = np.bincount(ledger.codes, estimate.values)
    replicates = estimate.replicates
    if replicates is None:
        replicates = np.tile(totals, (N_REPLICATES, 1))
    stderr = np.nan_to_num(jackknife_stderr(replicates), nan=np.inf)
    names = ledger.names
    return Totals(
        pd.Series(totals, names),
        pd.Series(stderr, names),
        pd.DataFrame(replicates, columns=names),
        converged=estimate.converged or estimate.condition_met,
    )
