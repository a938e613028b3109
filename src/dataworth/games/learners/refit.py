"""Any estimator, fitted afresh on each subset."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sklearn
from joblib import parallel_config

from dataworth.base.errors import FitError, InputError
from dataworth.games.learners.costs.model import Costs, model_costs
from dataworth.games.metrics.metric import Metric
from dataworth.games.metrics.predictions import Widened
from dataworth.models.adapters import final_step, fit_model, parts_of, unfitted
from dataworth.models.interrupts import interruptible
from dataworth.models.libraries.adapter import Trainer
from dataworth.tables.alignment import take_rows

# A model may need this many rows of a class, or one for each column up to the second number.
FEW_ROWS, MOST_ROWS_NEEDED = 20, 100
# Settings that say how many rows a model needs.
ROW_COUNTS = ("n_neighbors", "n_components", "n_clusters")
MODELS_A_BATCH = 32


class Reference(NamedTuple):
    """The user's own model, fitted on these rows."""

    rows: np.ndarray
    fitted: Any


@dataclass(frozen=True)
class RefitLearner:
    """`estimator` is a result of `unfitted`. `finite` says that no cell is missing or infinite.

    A `trainer` fits in the estimator's place, and the problem's tables are then in its form.
    `config` is scikit-learn's, which a worker process would not inherit.
    """

    estimator: Any
    metric: Metric
    finite: bool
    costs: Costs
    trainer: Trainer | None = None
    config: dict[str, Any] = field(default_factory=sklearn.get_config)

    carries_fit = False
    releases_gil = False

    def cost(self, depth: int) -> float:
        return self.costs.of_prefixes(depth)

    @contextmanager
    def lean(self) -> Iterator[None]:
        """For many fits: skip the checks that the fit on all rows has passed."""
        unchecked = {"assume_finite": self.finite, "skip_parameter_validation": True}
        with self._as_in_the_caller(), sklearn.config_context(**unchecked):
            yield

    @contextmanager
    def _as_in_the_caller(self) -> Iterator[None]:
        with (
            sklearn.config_context(**self.config),
            parallel_config(backend="sequential"),
            warnings.catch_warnings(action="ignore"),
            interruptible(),
        ):
            yield

    def scores(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        orderings, places = np.nonzero(sizes)
        scores = []
        with self.lean():
            for at in range(0, len(orderings), MODELS_A_BATCH):
                batch = zip(orderings[at : at + MODELS_A_BATCH], places[at:], strict=False)
                # In the rows' own order, so that the worth depends on the subset alone.
                scores.append(self._scores([np.sort(rows[i, : sizes[i, j]]) for i, j in batch]))
        return np.concatenate(scores)

    def _scores(self, subsets: list[np.ndarray]) -> np.ndarray:
        observed = {}
        for at, subset in enumerate(subsets):
            try:
                observed[at] = self.observe_fitted(self.fit(subset))
            except Exception as error:
                self.excuse(subset, error)
        scores = np.full(len(subsets), np.nan)
        if observed:
            scores[list(observed)] = self.metric.score_observed(list(observed.values()))
        return scores

    def fit(self, subset: np.ndarray) -> Any:
        """The model of these rows. A classifier is `Widened` to all of the problem's classes.

        If it fails on a large subset that holds a few stray rows of some classes, as a stratified
        split does, it is fitted without those: a constant would misjudge all the other rows.
        """
        try:
            return self._fit(subset)
        except Exception:
            problem = self.metric.problem
            if not problem.n_classes or self._is_small(subset):
                raise
            counts = problem.class_counts(subset)[problem.y[subset]]
            if counts.min() >= self._rows_needed():
                raise
        return self.fit(subset[counts > counts.min()])

    def _fit(self, subset: np.ndarray) -> Any:
        problem = self.metric.problem
        X, codes = take_rows(problem.X, subset), problem.y[subset]
        y, weights = problem.labels(codes), problem.weights_of(subset)
        if self.trainer:
            model = self.trainer.fit(X, y, weights)
        else:
            classes = problem.training_classes
            model = fit_model(self.estimator, X, y, weights, problem.fit_params, classes)
        if problem.classes is None:
            return model
        return Widened(model, problem.classes, np.unique(codes))

    def observe_fitted(self, fitted: Any) -> np.ndarray:
        """What the metric needs of a result of `fit`. A failure is raised, never scored."""
        observed = self.metric.observe(fitted)
        if not np.isfinite(observed).all():
            raise ValueError("its predictions or its score are not finite")
        return observed

    def predictions(self, fitted: Any, X: Any = None) -> np.ndarray:
        """Of shape (rows, classes) or (rows, 1), by default for the validation rows."""
        X = self.metric.problem.X_valid if X is None else X
        if isinstance(fitted, Widened):
            return np.asarray(fitted.outputs(X, "probability"), np.float64)
        return np.asarray(fitted.predict(X), np.float64).reshape(-1, 1)

    def check_fit(self, n_rows: int) -> Reference:
        """A fit on the first rows, with all of the estimator's own checks."""
        return self.check_rows(np.arange(n_rows))

    def check_rows(self, rows: np.ndarray) -> Reference:
        try:
            with self._as_in_the_caller():
                fitted = self._fit(rows)
                self.observe_fitted(fitted)
        except Exception as error:
            raise self.cannot_fit(error) from error
        return Reference(rows, fitted)

    def cannot_fit(self, error: Exception) -> InputError:
        name = type(final_step(self.estimator)[1]).__name__
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        return InputError(
            f"{name} cannot be fitted and scored on the whole data ({cause}): fix that first."
        )

    def excuse(self, subset: np.ndarray, error: Exception) -> None:
        """Raise a failure on a subset that is large enough to fit."""
        if not self._is_small(subset):
            raise FitError(
                f"The model failed on a subset of {len(subset)} "
                f"rows, which is large enough to fit: {error}"
            ) from error

    def _is_small(self, subset: np.ndarray) -> bool:
        """Whether it has too few rows, or too few of all classes but one."""
        problem = self.metric.problem
        asked = [getattr(part, name, 0) for part in parts_of(self.estimator) for name in ROW_COUNTS]
        if any(isinstance(count, int) and len(subset) <= count for count in asked):
            return True
        if problem.n_classes:
            return bool(np.sort(problem.class_counts(subset))[-2] < self._rows_needed())
        return len(subset) < self._rows_needed() or problem.is_constant(subset)

    def _rows_needed(self) -> int:
        return max(FEW_ROWS, min(self.metric.problem.n_columns + 1, MOST_ROWS_NEEDED))


def plain_learner(estimator: Any, metric: Metric, seed: int) -> RefitLearner:
    estimator = unfitted(estimator, seed)
    costs = model_costs(estimator, metric)
    return RefitLearner(estimator, metric, metric.problem.is_numeric(), costs)
