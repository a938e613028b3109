"""Which candidate rows to get, and what they gain over as many random ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.checks import check_number
from dataworth.base.errors import InputError
from dataworth.cleaning.inputs import check_unique_index, labels_of, stack_rows
from dataworth.cleaning.refits import METRIC, VALID, Fitting, Labelled, Refits, built, make_refits
from dataworth.cleaning.strategies import (
    AT_RANDOM,
    UNSURE,
    UNSURE_OF_AMOUNT,
    WITH_LABELS,
    Offer,
    Strategy,
    StrategyShard,
    order_by,
)
from dataworth.cleaning.suspects import FEWEST_ROWS, find_suspects
from dataworth.compute.engine import Engine, local_engine, one_thread
from dataworth.games.problem import Problem
from dataworth.tables.alignment import as_table, count_rows, row_index, take_rows
from dataworth.tables.labelling import as_labels, as_weights, check_labels

USUAL_SHARE = 0.2
RANDOM_DRAWS = 3
MOST_ROWS_TO_JUDGE_BY = 5000  # of the training rows, and of the validation rows


@dataclass(frozen=True)
class Trial:
    """Results of `Refits.scores`: without new rows, with `n` random ones, and with those chosen."""

    n: int
    without: np.ndarray
    at_random: np.ndarray
    chosen: np.ndarray


@dataclass(frozen=True)
class Choice:
    """`order` has the positions of all candidates, and its first `n` are chosen."""

    order: np.ndarray
    n: int
    strategy: Strategy
    metric: str
    trial: Trial | None


def choose_candidates(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    candidates: Any,
    y_candidates: Any = None,
    n: int | None = None,
    *,
    metric: Any = None,
    task: str | None = None,
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: Engine | None = None,
) -> pd.Index:
    """Choose the candidate rows that would help the model most, if added to its training rows.

    Without their labels, these are the rows that the model is least sure of. With labels, it
    prefers rows that the model gets wrong and whose labels look right. Two such choices and a
    random one are then tried, by refitting, and the best on the validation rows is returned.

    Parameters
    ----------
    model : estimator or str
        As in `value`.
    X, y : table and array-like
        The rows that you have, and their labels.
    X_valid, y_valid : table and array-like
        The rows on which the model should do well.
    candidates : table
        The rows that you could get, with the columns of `X`.
    y_candidates : array-like, optional
        Their labels, if you can see them before you choose.
    n : int, optional
        How many to choose. By default, a fifth of the candidates.
    metric, task, fit_params, seed, n_jobs, engine : optional
        As in `value`.
    sample_weight : array-like, optional
        One for each row of `X`. Each candidate gets their mean.

    Returns
    -------
    pandas.Index
        The index labels of the `n` rows, the best first. They are row numbers if `candidates`
        has no index.

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> pool = X[300:]
    >>> chosen = dataworth.choose_candidates(
    ...     "logistic", X[:100], y[:100], X[100:300], y[100:300], pool, n=20
    ... )
    >>> pool.loc[chosen].shape
    (20, 30)
    """
    check_unique_index(candidates, "candidates")
    choice = make_choice(
        model,
        (X, y),
        (X_valid, y_valid),
        (None, None),
        (candidates, y_candidates),
        n,
        Fitting(metric, task, seed, sample_weight, fit_params),
        engine or local_engine(n_jobs),
    )
    return row_index(candidates, len(choice.order))[choice.order[: choice.n]]


def make_choice(
    model: Any,
    train: Labelled,
    valid: Labelled,
    test: Labelled,
    pool: Labelled,
    n: int | None,
    fitting: Fitting,
    engine: Engine,
) -> Choice:
    """With test rows, a choice without labels gets a trial too: see `_rehearse`."""
    X, y, fitting = _stacked(train, pool, fitting)
    n_own = count_rows(train[0])
    own, offered = np.split(np.arange(len(y)), [n_own])
    n = _how_many(n, len(offered))
    refits = make_refits(built(model, *train, valid[0], fitting), X, y, valid, test, fitting)
    metric = refits.learner.metric
    _check_spelling(metric.problem, n_own)
    with one_thread():
        fitted = refits.learner.check_fit(n_own).fitted
        offer = _offer(refits, fitted, own, offered, n)
    if pool[1] is not None:
        offer = replace(offer, trust=_trust(X, offer, valid[0], fitting.seed))
        strategy, order, trial = _try(WITH_LABELS, offer, fitted, fitting.seed, engine)
        return Choice(order, n, strategy, metric.name, trial)
    strategy = UNSURE if metric.problem.n_classes else UNSURE_OF_AMOUNT
    with one_thread(), refits.learner.lean():
        order = order_by(strategy, offer, np.random.default_rng(fitting.seed))
    rehearsal = None if test[0] is None else _rehearse(strategy, offer, fitting.seed, engine)
    return Choice(order, n, strategy, metric.name, rehearsal)


def _check_spelling(problem: Problem, n_own: int) -> None:
    known = np.append(problem.y[:n_own], problem.y_valid)
    if problem.n_classes and not np.isin(problem.y[n_own:], known).any():
        raise InputError("y and y_candidates have no label in common: spell them alike.")


def _how_many(n: int | None, n_offered: int) -> int:
    if n is None:
        return max(1, round(USUAL_SHARE * n_offered))
    check_number("n", n, whole=True)
    if n > n_offered:
        raise InputError(f"n is {n:,}, but there are {n_offered:,} candidates: ask for no more.")
    return int(n)


def _stacked(train: Labelled, pool: Labelled, fitting: Fitting) -> tuple[Any, pd.Series, Fitting]:
    """The training rows and then the candidates, as one table that the model can be fitted on."""
    labels, weights = (
        labels_of(train[1], train[0], "y"),
        as_weights(fitting.sample_weight, train[0]),
    )
    X = stack_rows(train[0], pool[0], "candidates")
    n_offered = count_rows(X) - len(labels)
    if pool[1] is None:
        # Stand-ins, which no fit reads.
        theirs = labels.iloc[np.zeros(n_offered, int)]
    else:
        theirs = labels_of(pool[1], pool[0], "y_candidates")
        plain = {"y": as_labels(labels, "y"), "y_candidates": as_labels(theirs, "y_candidates")}
        check_labels(plain, "classification")
    if weights is not None:
        weights = np.append(weights, np.full(n_offered, weights.mean()))
    return (
        X,
        pd.concat([labels, theirs], ignore_index=True),
        fitting._replace(sample_weight=weights),
    )


def _offer(refits: Refits, fitted: Any, own: np.ndarray, offered: np.ndarray, n: int) -> Offer:
    table = take_rows(refits.learner.metric.problem.X, offered)
    try:
        predicted = refits.learner.predictions(fitted, table)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        raise InputError(
            f"The model cannot predict the candidates ({cause}): give rows like those of X."
        ) from error
    return Offer(refits, own, offered, n, predicted, trust=np.ones(len(offered)))


def _trust(X: Any, offer: Offer, X_valid: Any, seed: int) -> np.ndarray:
    """The chance that each candidate's label is right, where `find_suspects` can judge it."""
    problem, rng = offer.refits.learner.metric.problem, np.random.default_rng(seed)
    own = rng.permutation(offer.own)[:MOST_ROWS_TO_JUDGE_BY]
    valid = rng.permutation(len(problem.y_valid))[:MOST_ROWS_TO_JUDGE_BY]
    rows = np.append(offer.offered, own)
    if sparse.issparse(X) or X.ndim > 2 or len(rows) + len(valid) < FEWEST_ROWS:
        return offer.trust
    suspects = find_suspects(
        pd.DataFrame(take_rows(X, rows)).reset_index(drop=True),
        problem.y[rows],
        take_rows(as_table(X_valid), valid),
        problem.y_valid[valid],
        providers=np.isin(rows, offer.offered),
        task="classification" if problem.n_classes else "regression",
        seed=seed,
    )
    return 1 - suspects["chance_wrong"].sort_index().to_numpy()[: len(offer.offered)]


def _try(
    strategies: tuple[Strategy, ...], offer: Offer, fitted: Any, seed: int, engine: Engine
) -> tuple[Strategy, np.ndarray, Trial]:
    """Refits with each strategy's rows and with random ones. `fitted` is the model without any."""
    tried = [*strategies, *[AT_RANDOM] * RANDOM_DRAWS]
    shards = [StrategyShard(strategy, (seed, at)) for at, strategy in enumerate(tried)]
    results = list(engine.run_shards(offer, shards))
    scores = np.array([result["scores"] for result in results])
    at_random = scores[len(strategies) :].mean(axis=0)
    best = int(scores[: len(strategies), VALID, METRIC, 0].argmax())
    # A rehearsal judges its one strategy, however it fares.
    if len(strategies) > 1 and scores[best, VALID, METRIC, 0] < at_random[VALID, METRIC, 0]:
        best = len(strategies)
    with one_thread(), offer.refits.learner.lean():
        without = offer.refits.scores(fitted)
    return tried[best], results[best]["order"], Trial(offer.n, without, at_random, scores[best])


def _rehearse(strategy: Strategy, offer: Offer, seed: int, engine: Engine) -> Trial | None:
    """Rows without labels cannot be fitted, so part of the training rows plays the candidates."""
    learner, n_rows = offer.refits.learner, len(offer.own)
    share = np.clip(len(offer.offered) / (n_rows + len(offer.offered)), 1 / 3, 2 / 3)
    offered, own = np.split(np.random.default_rng(seed).permutation(n_rows), [int(share * n_rows)])
    n = max(1, round(offer.n * len(offered) / len(offer.offered)))
    own = np.sort(own)
    with one_thread(), learner.lean():
        try:
            fitted = learner.fit(own)
            smaller = _offer(offer.refits, fitted, own, offered, n)
        except Exception as error:
            learner.excuse(own, error)
            return None
    return _try((strategy,), smaller, fitted, seed, engine)[2]
