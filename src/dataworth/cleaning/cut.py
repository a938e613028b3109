"""A cleaned copy: the cut is chosen on validation rows, and judged on test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.cleaning.inputs import numbers_of
from dataworth.cleaning.refits import (
    LOG_LOSS,
    NO_SCORES,
    TEST,
    VALID,
    Fitting,
    Gain,
    Refits,
    best_first,
    built,
    fit_seconds,
    gain_of,
    make_refits,
    measured_gain,
)
from dataworth.compute.engine import Arrays, Engine, count_shards, local_engine
from dataworth.games.problem import Problem
from dataworth.tables.alignment import count_rows, row_index

BY_SUSPICION, BY_VALUE = "the most suspicious", "the lowest in value"
# Cuts are tried at these multiples of the expected wrong labels, and of the negative values.
MULTIPLES = {BY_SUSPICION: (0.5, 0.75, 1.0, 1.25, 1.5), BY_VALUE: (0.1, 0.25, 0.5, 1.0)}
# Pooled values are drawn towards their mean, so a harmful row may still be above zero.
FEWEST_HARMFUL = 0.05
# Values were made on the validation rows, so those flatter a cut by value, by up to about the width
# of its interval. Such a cut must clear an interval this many times as wide.
DOUBT_OF_VALUES = 2


@dataclass(frozen=True)
class Cut:
    """Which training rows to keep, and what dropping the others gains.

    Attributes
    ----------
    keep : pandas.Series of bool
        Indexed like the training rows.
    order : str
        Which rows went first, in words. It is empty if none is dropped.
    metric : str
        The name of the score in `valid` and `test`.
    valid : Gain
        On the validation rows. They chose the cut, so this flatters it.
    test : Gain or None
        On the test rows, which had no say. None without them.
    tried : pandas.DataFrame
        Each cut, starting with none: its `order`, the rows `removed`, the fields of its validation
        `Gain`, its validation `log_loss`, and whether it `keeps_probabilities`.
    valid_log_loss, test_log_loss : Gain or None
        The same for the log loss. None for a model that gives no probabilities.

    Examples
    --------
    >>> import numpy as np
    >>> import dataworth
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> wrong = np.arange(285) % 4 == 0
    >>> data = X[::2], y[::2] ^ wrong, X[1::2], y[1::2]
    >>> cut = dataworth.choose_cut("logistic", *data, chance_wrong=wrong)
    >>> cut.order, cut.valid.low > 0, cut.valid_log_loss.gain > 0, cut.test
    ('the most suspicious', True, True, None)
    """

    keep: pd.Series
    order: str
    metric: str
    valid: Gain
    test: Gain | None
    tried: pd.DataFrame
    valid_log_loss: Gain | None
    test_log_loss: Gain | None


@dataclass(frozen=True)
class CutShard:
    removals: tuple[np.ndarray, ...]

    def run(self, refits: Refits) -> Arrays:
        return {"scores": np.array([_scores_without(rows, refits) for rows in self.removals])}


def _scores_without(removed: np.ndarray, refits: Refits) -> np.ndarray:
    learner, n_rows = refits.learner, refits.learner.metric.problem.n_rows
    if not len(removed):
        return refits.scores_of_first(n_rows)
    rows = np.delete(np.arange(n_rows), removed)
    with learner.lean():
        try:
            return refits.scores(learner.fit(rows))
        except Exception:
            # A cut that the model cannot be fitted after is no candidate.
            return NO_SCORES


def choose_cut(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    chance_wrong: Any = None,
    values: Any = None,
    spared: Any = None,
    metric: Any = None,
    max_share: float = 0.4,
    task: str | None = None,
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: Engine | None = None,
) -> Cut:
    """Decide which training rows to drop, if any.

    The model is refitted for up to nine cuts. Of those that do not make its probabilities worse,
    the one whose validation gain has the highest 95% lower bound wins, if that is above zero.
    For a cut by value both intervals are doubled, since the values were made on the same rows.

    Parameters
    ----------
    model : estimator or str
        As in `value`.
    X, y : table and array-like
        The training rows and their labels.
    X_valid, y_valid : table and array-like
        The rows that choose the cut.
    X_test, y_test : table and array-like, optional
        The rows that judge it.
    chance_wrong : array-like, optional
        From `find_suspects`. The most suspicious rows go first.
    values : array-like or ValueResult, optional
        From `value`, by any method. The lowest go first. Give this, `chance_wrong` or both.
    spared : array-like of bool, optional
        Rows that no cut may take, such as those whose labels someone has checked.
    metric : str or callable, optional
        As in `value`: AUC for classes and R² for amounts, by default.
    max_share : float, default 0.4
        No cut takes more than this share of the rows. None takes a whole class.
    task, sample_weight, fit_params, seed, n_jobs, engine : optional
        As in `value`.

    Returns
    -------
    Cut
        The rows to keep, with the gain in the metric and in log loss.

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> y[:160:2] ^= 1
    >>> data = X[::2], y[::2], X[1::2], y[1::2]
    >>> suspects = dataworth.find_suspects(*data)
    >>> cut = dataworth.choose_cut("logistic", *data, chance_wrong=suspects.chance_wrong)
    >>> bool(cut.keep.sum() < 285), cut.valid.gain > 0.01
    (True, True)
    """
    if (chance_wrong is None and values is None) or not 0 <= max_share < 1:
        raise InputError("Give chance_wrong or values, and a max_share from 0 to below 1.")
    fitting = Fitting(metric, task, seed, sample_weight, fit_params)
    model = built(model, X, y, X_valid, fitting)
    refits = make_refits(model, X, y, (X_valid, y_valid), (X_test, y_test), fitting)
    problem = refits.learner.metric.problem
    cuts = [("", np.array([], dtype=np.int32))]
    proposed = _proposals(X, chance_wrong, values, spared, max_share, seed)
    cuts += [(order, removed) for order, removed in proposed if _keeps_classes(problem, removed)]
    orders, removals = zip(*cuts, strict=True)

    size = -(-len(cuts) // count_shards(len(cuts) * fit_seconds(refits.learner)))
    shards = [CutShard(removals[at : at + size]) for at in range(0, len(cuts), size)]
    results = (engine or local_engine(n_jobs)).run_shards(refits, shards)
    scores = np.concatenate([result["scores"] for result in results])

    tried = _compare(scores, orders).assign(removed=list(map(len, removals)))
    chosen = int(_sure_gain(tried, orders).where(tried["keeps_probabilities"]).fillna(0).argmax())
    keep = pd.Series(True, row_index(X, problem.n_rows), name="keep")
    keep.iloc[removals[chosen]] = False
    both = scores[0], scores[chosen]
    return Cut(
        keep,
        orders[chosen],
        refits.learner.metric.name,
        gain_of(*both, VALID),
        measured_gain(*both, TEST),
        tried,
        measured_gain(*both, VALID, LOG_LOSS),
        measured_gain(*both, TEST, LOG_LOSS),
    )


def _compare(scores: np.ndarray, orders: tuple[str, ...]) -> pd.DataFrame:
    """Each cut against none, on the validation rows."""
    tried = pd.DataFrame([gain_of(scores[0], after, VALID) for after in scores])
    losses = pd.DataFrame([gain_of(scores[0], after, VALID, LOG_LOSS) for after in scores])
    # A fall of the log loss that luck could explain might be a rise on other rows.
    is_worse = _sure_gain(losses, orders).fillna(losses["gain"]) < 0
    return tried.assign(order=orders, log_loss=losses["after"], keeps_probabilities=~is_worse)


def _sure_gain(gains: pd.DataFrame, orders: tuple[str, ...]) -> pd.Series:
    doubt = np.where(np.array(orders) == BY_VALUE, DOUBT_OF_VALUES, 1)
    return gains["gain"] - doubt * (gains["gain"] - gains["low"])


def _keeps_classes(problem: Problem, removed: np.ndarray) -> bool:
    return not problem.n_classes or bool(np.isin(problem.y, np.delete(problem.y, removed)).all())


def _proposals(
    X: Any, chance_wrong: Any, values: Any, spared: Any, max_share: float, seed: int
) -> list[tuple[str, np.ndarray]]:
    rankings = {}
    may_go = (
        np.ones(count_rows(X), bool) if spared is None else numbers_of(spared, X, "spared") == 0
    )
    if chance_wrong is not None:
        chances = numbers_of(chance_wrong, X, "chance_wrong")
        rankings[BY_SUSPICION] = chances, chances[may_go].sum()
    if values is not None:
        harm = -numbers_of(values, X, "values")
        rankings[BY_VALUE] = harm, max((harm[may_go] > 0).sum(), FEWEST_HARMFUL * len(harm))
    cuts = []
    for name, (badness, n_bad) in rankings.items():
        order = best_first(badness, np.random.default_rng(seed))
        sizes = np.round(n_bad * np.array(MULTIPLES[name])).clip(max=max_share * len(order))
        order = order[may_go[order]]
        sizes = np.unique(sizes.astype(int).clip(max=len(order)))
        cuts += [(name, order[:size]) for size in sizes if size]
    return cuts
