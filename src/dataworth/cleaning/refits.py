"""The user's model, fitted on chosen rows and scored on held-out rows, with error bars."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from dataworth.base.errors import InputError
from dataworth.games.learners.refit import RefitLearner, plain_learner
from dataworth.games.metrics.fast import fast_formula
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.metrics.metric import Metric, make_metric
from dataworth.games.preparing import prepare
from dataworth.models.presets import make_model, only_task
from dataworth.shapley.accounts import jackknife_stderr
from dataworth.tables.alignment import as_table, in_columns_of, take_rows
from dataworth.tables.labelling import label_column
from dataworth.tables.task import check_task, infer_task

Labelled = tuple[Any, Any]  # a table and its labels

N_GROUPS = 32  # of held-out rows, for the jackknife
# The first two axes of `Refits.scores`.
VALID, TEST = 0, 1
METRIC, LOG_LOSS = 0, 1
NO_SCORES = np.full((2, 2, 1 + N_GROUPS), np.nan)


@dataclass(frozen=True)
class Gain:
    """A score before and after a change of the training rows.

    Attributes
    ----------
    before, after : float
        The two models' scores, on the same held-out rows.
    gain : float
        How much better the second is: the rise of a score, or the fall of a log loss.
    low, high : float
        The 95% interval of `gain`, from a paired jackknife over the held-out rows.

    Examples
    --------
    >>> import dataworth
    >>> gain = dataworth.Gain(before=0.880, after=0.892, gain=0.012, low=0.006, high=0.018)
    >>> gain.low > 0  # the change is shown to help
    True
    """

    before: float
    after: float
    gain: float
    low: float
    high: float


class Fitting(NamedTuple):
    """How the user wants the model fitted and scored, as in `dataworth.value`."""

    metric: Any = None
    task: str | None = None
    seed: int = 0
    sample_weight: Any = None
    fit_params: dict[str, Any] | None = None


def make_learner(
    model: Any, X: Any, y: Any, X_held: Any, y_held: Any, fitting: Fitting, held_out: str = "valid"
) -> RefitLearner:
    """It reads models, labels and metrics exactly as `dataworth.value` does."""
    if isinstance(fitting.metric, GroupGap):
        raise InputError(
            "Cleaning needs a score where higher is better, and a GroupGap is not one."
        )
    check_task(fitting.task)
    estimator, problem = prepare(
        *(model, X, y, X_held, y_held, fitting.task, fitting.seed),
        held_out=held_out,
        sample_weight=fitting.sample_weight,
        fit_params=fitting.fit_params,
    )
    return plain_learner(estimator, make_metric(fitting.metric, problem), fitting.seed)


def built(model: Any, X: Any, y: Any, X_valid: Any, fitting: Fitting) -> Any:
    """A preset with its encoder fixed, so that one fitted model serves any rows."""
    if not isinstance(model, str) or sparse.issparse(X):
        return model
    check_task(fitting.task)
    task = fitting.task or only_task(model) or infer_task(label_column(y, "y", X))
    X = as_table(X)
    return make_model(
        model, task, None, in_columns_of(X, as_table(X_valid), "X_valid"), fitting.seed, X
    )


@dataclass(frozen=True)
class Refits:
    """`metrics` has the user's metric on the validation rows, and on any test rows."""

    learner: RefitLearner
    metrics: tuple[Metric, ...]

    def scores(self, fitted: Any) -> np.ndarray:
        """Like `NO_SCORES`: on all held-out rows, then without each group of them in turn.

        The log loss is negated, and missing for a model that gives no probabilities.
        """
        scores = NO_SCORES.copy()
        for by_measure, metric in zip(scores, self.metrics, strict=False):
            by_measure[METRIC] = _jackknifed(fitted, metric)
            if metric.problem.n_classes and hasattr(fitted, "predict_proba"):
                log_loss = make_metric("neg_log_loss", metric.problem)
                by_measure[LOG_LOSS] = _jackknifed(fitted, log_loss)
        return scores

    def scores_of_first(self, n_rows: int) -> np.ndarray:
        """With all of the model's own checks, so that a bad model is refused in plain words."""
        fitted = self.learner.check_fit(n_rows).fitted
        with self.learner.lean():
            return self.scores(fitted)


def make_refits(
    model: Any, X: Any, y: Any, valid: Labelled, test: Labelled, fitting: Fitting
) -> Refits:
    """`model` is a result of `built`. The test rows may be (None, None)."""
    learner = make_learner(model, X, y, *valid, fitting)
    if test[0] is None:
        return Refits(learner, (learner.metric,))
    on_test = make_learner(model, X, y, *test, fitting, "test").metric
    return Refits(learner, (learner.metric, on_test))


def _jackknifed(fitted: Any, metric: Metric) -> np.ndarray:
    problem, observed = metric.problem, metric.observe(fitted)
    scores = [metric.score_observed([observed])]
    # Dealt out in order of label, so that each group has its share of a rare class.
    groups = np.argsort(np.argsort(problem.y_valid, kind="stable")) % N_GROUPS
    for group in range(N_GROUPS):
        rows = np.flatnonzero(groups != group)
        fewer = replace(problem, y_valid=problem.y_valid[rows])
        if np.ptp(fewer.y_valid) == 0:
            scores.append(np.array([np.nan]))
        elif metric.formula is None:
            fewer = replace(fewer, X_valid=take_rows(problem.X_valid, rows))
            scores.append(replace(metric, problem=fewer).observe(fitted)[None])
        else:
            rebound = replace(metric, problem=fewer, formula=fast_formula(metric.name, fewer))
            scores.append(rebound.score_observed([observed[rows]]))
    return np.concatenate(scores)


def gain_of(before: np.ndarray, after: np.ndarray, held_out: int, measure: int = METRIC) -> Gain:
    """From two results of `Refits.scores`. The error is that of the paired difference."""
    before, after = before[held_out, measure], after[held_out, measure]
    gains, sign = after - before, -1 if measure == LOG_LOSS else 1
    margin = stats.t.ppf(0.975, N_GROUPS - 1) * jackknife_stderr(gains[1:])
    figures = sign * before[0], sign * after[0], gains[0], gains[0] - margin, gains[0] + margin
    return Gain(*map(float, figures))


def measured_gain(
    before: np.ndarray, after: np.ndarray, held_out: int, measure: int = METRIC
) -> Gain | None:
    """None if there are no such rows, or if the model has no such measure."""
    unknown = np.isnan(before[held_out, measure, 0])
    return None if unknown else gain_of(before, after, held_out, measure)


def fit_seconds(learner: RefitLearner) -> float:
    """Estimated, for one fit on all rows. It never comes from the clock, so runs repeat."""
    return learner.costs.of_worth(learner.metric.problem.n_rows)


def best_first(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ties are broken at random, or a file sorted by label would decide them."""
    return np.lexsort((rng.random(len(values)), -values)).astype(np.int32)
