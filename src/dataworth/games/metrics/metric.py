"""A metric, bound to the validation rows: a kernel where there is one, any scorer otherwise."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from dataworth.base.errors import InputError
from dataworth.compute.simd.lanes import LANES
from dataworth.games.metrics.baseline import best_constant
from dataworth.games.metrics.fast import OVERLAPS, Formula, fast_formula, gap_formula
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.metrics.predictions import Constant, Logits, Widened
from dataworth.games.metrics.sums import to_probabilities
from dataworth.games.problem import Problem

REGRESSION_SCORERS = ("r2", "explained_variance", "error", "deviance", "pinball")
OF_DECISION_FUNCTION = ("average_precision", "top_k_accuracy")


@dataclass(frozen=True)
class Metric:
    """`baseline` is the score of the best constant prediction, and the floor if `floored`.

    `needs_model` says that the scorer may read more of a model than its predictions.
    """

    name: str
    problem: Problem
    formula: Formula | None
    scorer: Callable[..., float] | None
    needs_model: bool = False
    baseline: float = np.nan
    floored: bool = False

    @property
    def extra_seconds(self) -> float:
        """Estimated seconds that a score costs beyond a formula's time."""
        return 0 if self.formula else 1e-3

    def observe(self, fitted: Any, known: np.ndarray | None = None) -> np.ndarray:
        """What `score_observed` needs of a fitted estimator, which has met the classes `known`.

        One that is `Widened` already knows which it has met.
        """
        problem = self.problem
        if problem.classes is not None:
            if isinstance(fitted, Widened):
                known = np.searchsorted(problem.classes, fitted.classes_[fitted.known])
                fitted = fitted.fitted
            fitted = Widened(fitted, problem.classes, np.asarray(known))
        if self.formula is None:
            assert self.scorer is not None
            return np.array(
                float(self.scorer(fitted, problem.X_valid, problem.labels(problem.y_valid)))
            )
        if problem.classes is None:
            return np.asarray(fitted.predict(problem.X_valid), np.float64).reshape(
                len(problem.y_valid), 1
            )
        return fitted.outputs(problem.X_valid, self.formula.response)

    def score_observed(self, observed: list[np.ndarray]) -> np.ndarray:
        if self.formula is None:
            return np.array(observed)
        if self.formula.by_rank:
            observed = list(map(_told_apart, observed))
        return self.formula.compute(_in_lanes(np.array(observed)))[: len(observed)]

    def score_logits(self, logits: np.ndarray) -> np.ndarray:
        """Score models from their logits or regression outputs, of shape (models, rows, width)."""
        return self.score_lanes(_in_lanes(logits), len(logits))

    def score_lanes(self, logits: np.ndarray, n_models: int) -> np.ndarray:
        """The same from logits of shape (blocks, rows, width, lanes), which it may overwrite."""
        if self.formula is None:
            by_model = np.moveaxis(logits, -1, 1).reshape(-1, *logits.shape[1:3])[:n_models]
            with warnings.catch_warnings(action="ignore"):
                return np.array([self._ask_scorer(one) for one in by_model])
        response = self.formula.response
        if response == "probability" or (response == "ranking" and logits.shape[2] > 1):
            to_probabilities(logits)
        return self.formula.compute(logits)[:n_models]

    def _ask_scorer(self, logits: np.ndarray) -> float:
        """NaN for predictions that it refuses, such as negative ones for a logarithm."""
        model = Logits(logits, self.problem.classes)
        try:
            return float(self.observe(model, np.arange(self.problem.n_classes)))
        except ValueError:
            return np.nan


def _told_apart(outputs: np.ndarray) -> np.ndarray:
    """Ranks, where two outputs differ in their last bit alone, which the formulas use as a mark.

    Sums over trees often do, and scikit-learn does not take them as tied.
    """
    ordered = np.sort(np.asarray(outputs, np.float64), axis=0).view(np.int64)
    if not (np.abs(np.diff(ordered, axis=0)) == 1).any():
        return outputs
    ranks = [np.unique(column, return_inverse=True)[1] for column in outputs.T]
    return np.column_stack(ranks).astype(np.float64)


def _in_lanes(outputs: np.ndarray) -> np.ndarray:
    n_full, n_over = divmod(len(outputs), LANES)
    lanes = np.zeros((n_full + bool(n_over), *outputs.shape[1:], LANES))
    by_model = np.moveaxis(lanes, -1, 1)
    by_model[:n_full] = outputs[: n_full * LANES].reshape(n_full, LANES, *outputs.shape[1:])
    by_model[n_full:, :n_over] = outputs[n_full * LANES :]
    return lanes


def make_metric(metric: Any, problem: Problem) -> Metric:
    """From a scikit-learn scorer's name, a scorer, a `GroupGap`, or None for the default."""
    if metric is None:
        metric = "roc_auc" if problem.n_classes else "r2"
    if isinstance(metric, GroupGap):
        bound = Metric("group_gap", problem, gap_formula(metric, problem), None)
    elif callable(metric):
        name = getattr(metric, "__name__", None) or repr(metric)
        bound = Metric(name, problem, None, metric, needs_model=True)
    else:
        check_metric_name(metric, problem.n_classes)
        if formula := fast_formula(metric, problem):
            bound = Metric(metric, problem, formula, None)
        else:
            needs_model = metric in OF_DECISION_FUNCTION
            bound = Metric(metric, problem, None, get_scorer(metric), needs_model)
    baseline = _best_constant(bound)
    # A loss, which is negated, has no lower bound. Brier's score is the exception.
    is_loss = (baseline < 0 and "brier" not in bound.name) or "log_loss" in bound.name
    return replace(bound, baseline=baseline, floored=is_loss or not problem.n_classes)


def check_metric_name(name: Any, n_classes: int) -> None:
    """Whether a scorer name suits the task; a regression has no classes."""
    if name not in get_scorer_names():
        nearest = get_close_matches(str(name), get_scorer_names(), n=1, cutoff=0.3) or ["roc_auc"]
        raise InputError(
            f"Unknown metric {name!r}: use a scikit-learn scorer, such as {nearest[0]!r}."
        )
    for_regression = any(word in name for word in REGRESSION_SCORERS)
    if for_regression and n_classes:
        raise InputError(f"The metric {name!r} is for regression: use 'roc_auc' or 'accuracy'.")
    if not for_regression and not n_classes:
        raise InputError(
            f"The metric {name!r} is for classes, and this is a regression: "
            "use 'r2' or 'neg_mean_squared_error'."
        )
    if name in OVERLAPS and n_classes > 2:
        raise InputError(f"The metric {name!r} is for two classes: use '{name}_macro'.")


def _best_constant(metric: Metric) -> float:
    problem = metric.problem

    def score(constant: Constant) -> float:
        observed = metric.observe(constant, np.arange(problem.n_classes))
        return float(metric.score_observed([observed])[0])

    # Every metric of classes that has a name is at its best for their shares.
    search = metric.needs_model if problem.n_classes else metric.formula is None
    try:
        with warnings.catch_warnings(action="ignore"):
            return best_constant(score, problem, search)
    except Exception as error:
        raise InputError(
            f"The metric {metric.name!r} cannot score a constant prediction ({error}): "
            "give a scorer that is called as scorer(estimator, X, y) and suits these labels."
        ) from error
