"""A cleaned copy: the cut is chosen on validation rows, and judged on test rows."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.utils import _safe_indexing

from dataworth.base.errors import InputError
from dataworth.cleaning.inputs import numbers_of
from dataworth.cleaning.refits import best_first, fit_seconds, make_learner, naming_test_rows
from dataworth.compute.engine import Arrays, Engine, count_shards, local_engine
from dataworth.games.learners.refit import RefitLearner
from dataworth.games.metrics.fast import fast_formula
from dataworth.games.metrics.metric import Metric
from dataworth.models.presets import make_model, only_task
from dataworth.shapley.accounts import N_REPLICATES, jackknife_stderr
from dataworth.tables.alignment import row_index
from dataworth.tables.task import infer_task

BY_SUSPICION, BY_VALUE = "the most suspicious", "the lowest in value"
# Cuts are tried at these multiples of the expected wrong labels, and of the negative values.
MULTIPLES = {BY_SUSPICION: (0.5, 0.75, 1.0, 1.25, 1.5), BY_VALUE: (0.25, 0.5, 0.75, 1.0)}


@dataclass(frozen=True)
class Gain:
    """A score with all rows and with those kept. `low` and `high` bound the gain at 95%."""

    before: float
    after: float
    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class Cut:
    """`keep` is indexed like X. `tried` has each cut that the validation rows chose among.

    `valid` is flattered by that choice. `test` is not, and is None without test rows.
    """

    keep: pd.Series
    order: str
    metric: str
    valid: Gain
    test: Gain | None
    tried: pd.DataFrame


@dataclass(frozen=True)
class CutShard:
    removals: tuple[np.ndarray, ...]

    def run(self, job: tuple[RefitLearner, list[Metric]]) -> Arrays:
        """`scores` is (removals, held-out sets, 1 + jackknife replicates)."""
        learner, metrics = job
        problem, scores = learner.metric.problem, []
        for removed in self.removals:
            rows = np.delete(np.arange(problem.n_rows), removed)
            model, labels = copy.deepcopy(learner.estimator), problem.labels(problem.y[rows])
            with warnings.catch_warnings(action="ignore"):
                try:
                    model.fit(_safe_indexing(problem.X, rows), labels)
                    scores.append([_jackknifed_scores(model, metric) for metric in metrics])
                except ValueError as error:
                    # A cut that leaves the model too little is no candidate. All rows must fit.
                    if not len(removed):
                        raise learner.cannot_fit(error) from error
                    scores.append([np.full(1 + N_REPLICATES, np.nan) for _ in metrics])
        return {"scores": np.array(scores)}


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
    metric: Any = None,
    max_share: float = 0.4,
    task: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: Engine | None = None,
) -> Cut:
    """Decide which training rows to drop, if any.

    Rows go in order of `chance_wrong` (from `find_suspects`) or of `values`; give either or both.
    The cut whose validation gain has the highest lower bound wins, if that bound is above zero.
    No cut takes more than `max_share` of the rows, or a whole class.
    """
    if (chance_wrong is None and values is None) or not 0 <= max_share < 1:
        raise InputError("Give chance_wrong or values, and a max_share from 0 to below 1.")
    if isinstance(model, str) and not sparse.issparse(X):
        # One encoder for both held-out sets, or one fitted model could not serve them.
        task = task or only_task(model) or infer_task(y)
        model = make_model(model, task, None, X_valid, seed, X)
    learner = make_learner(model, X, y, X_valid, y_valid, metric, task, seed)
    problem, metrics = learner.metric.problem, [learner.metric]
    if X_test is not None:
        with naming_test_rows():
            metrics.append(make_learner(model, X, y, X_test, y_test, metric, task, seed).metric)

    cuts = [("", np.array([], dtype=np.int32))]
    for order, removed in _candidates(X, chance_wrong, values, max_share, seed):
        if not problem.n_classes or np.isin(problem.y, np.delete(problem.y, removed)).all():
            cuts.append((order, removed))
    size = -(-len(cuts) // count_shards(len(cuts) * fit_seconds(learner)))
    removals = tuple(removed for _, removed in cuts)
    shards = [CutShard(removals[at : at + size]) for at in range(0, len(cuts), size)]
    results = (engine or local_engine(n_jobs)).run_shards((learner, metrics), shards)
    scores = np.concatenate([result["scores"] for result in results])

    on_valid = [_gain(scores[0, 0], after) for after in scores[:, 0]]
    tried = pd.DataFrame(on_valid).assign(
        order=[order for order, _ in cuts], removed=list(map(len, removals))
    )
    # Not the largest gain: values were made on these rows, and a deep cut learns them by heart.
    chosen = int(tried["low"].fillna(0).argmax())
    keep = pd.Series(True, row_index(X, problem.n_rows), name="keep")
    keep.iloc[removals[chosen]] = False
    on_test = None if X_test is None else _gain(scores[0, 1], scores[chosen, 1])
    return Cut(keep, cuts[chosen][0], learner.metric.name, on_valid[chosen], on_test, tried)


def _candidates(
    X: Any, chance_wrong: Any, values: Any, max_share: float, seed: int
) -> list[tuple[str, np.ndarray]]:
    rankings = {}
    if chance_wrong is not None:
        chances = numbers_of(chance_wrong, X, "chance_wrong")
        rankings[BY_SUSPICION] = chances, chances.sum()
    if values is not None:
        harm = -numbers_of(values, X, "values")
        rankings[BY_VALUE] = harm, (harm > 0).sum()
    cuts = []
    for name, (badness, n_bad) in rankings.items():
        order = best_first(badness, np.random.default_rng(seed))
        sizes = np.round(n_bad * np.array(MULTIPLES[name])).clip(max=max_share * len(order))
        cuts += [(name, order[:size]) for size in np.unique(sizes.astype(int)) if size]
    return cuts


def _jackknifed_scores(model: Any, metric: Metric) -> np.ndarray:
    """The score on all held-out rows, and then without each group of them in turn."""
    problem = metric.problem
    known = np.unique(problem.y) if problem.n_classes else None
    observed = metric.observe(model, known)
    scores = [metric.score_observed([observed])]
    # Dealt out in order of label, so that each group has its share of a rare class.
    groups = np.argsort(np.argsort(problem.y_valid, kind="stable")) % N_REPLICATES
    for group in range(N_REPLICATES):
        rows = np.flatnonzero(groups != group)
        fewer = replace(
            problem, X_valid=_safe_indexing(problem.X_valid, rows), y_valid=problem.y_valid[rows]
        )
        if np.ptp(fewer.y_valid) == 0:
            scores.append(np.array([np.nan]))
        elif metric.formula is None:
            scores.append(replace(metric, problem=fewer).observe(model, known)[None])
        else:
            rebound = replace(metric, problem=fewer, formula=fast_formula(metric.name, fewer))
            scores.append(rebound.score_observed([observed[rows]]))
    return np.concatenate(scores)


def _gain(before: np.ndarray, after: np.ndarray) -> Gain:
    """Both models meet the same rows, so the error is that of the paired difference."""
    gains = after - before
    margin = stats.t.ppf(0.975, N_REPLICATES - 1) * jackknife_stderr(gains[1:])
    return Gain(*map(float, (before[0], after[0], gains[0], gains[0] - margin, gains[0] + margin)))
