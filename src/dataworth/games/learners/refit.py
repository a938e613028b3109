"""Any estimator, fitted afresh on each subset."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from joblib import parallel_config
from sklearn.pipeline import Pipeline

from dataworth.base.errors import FitError, InputError
from dataworth.games.metrics.metric import Metric
from dataworth.models.presets import seeded

SMALL_SUBSET = 20
MODELS_A_BATCH = 32


@contextmanager
def _lean(finite: bool) -> Iterator[None]:
    """Skip the checks that the fit on all rows has passed, and keep to the worker's one core."""
    with (
        sklearn.config_context(assume_finite=finite, skip_parameter_validation=True),
        parallel_config(backend="sequential"),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


@dataclass(frozen=True)
class RefitLearner:
    """`estimator` is unfitted and seeded. `finite` says that no cell is missing or infinite."""

    estimator: Any
    metric: Metric
    finite: bool

    carries_fit = False
    releases_gil = False

    def cost(self, depth: int) -> float:
        steps = self.estimator if isinstance(self.estimator, Pipeline) else [self.estimator]
        final = steps[-1]
        members = getattr(final, "n_estimators", None) or 1
        if "MLP" in type(final).__name__ or "Boosting" in type(final).__name__:
            members = max(members, 40)
        cells = self.metric.problem.n_columns * (depth / 2 + len(self.metric.problem.y_valid) / 10)
        return depth * members * (6e-4 * len(steps) + 2e-8 * min(cells, 1e3 * depth))

    def scores(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        orderings, places = np.nonzero(sizes)
        scores = []
        with _lean(self.finite):
            for at in range(0, len(orderings), MODELS_A_BATCH):
                batch = zip(orderings[at : at + MODELS_A_BATCH], places[at:], strict=False)
                # In the rows' own order, so that the worth depends on the subset alone.
                scores.append(self._scores([np.sort(rows[i, : sizes[i, j]]) for i, j in batch]))
        return np.concatenate(scores)

    def _scores(self, subsets: list[np.ndarray]) -> np.ndarray:
        observed = {}
        for at, subset in enumerate(subsets):
            try:
                observed[at] = self.observe(subset)
            except Exception as error:
                if not self._is_small(subset):
                    raise FitError(
                        f"The model failed on a subset of {len(subset)} "
                        f"rows, which is large enough to fit: {error}"
                    ) from error
        scores = np.full(len(subsets), np.nan)
        if observed:
            scores[list(observed)] = self.metric.score_observed(list(observed.values()))
        return scores

    def observe(self, subset: np.ndarray) -> np.ndarray:
        """Fit on a subset, and take what the metric needs. A failure is raised, never scored."""
        problem = self.metric.problem
        X = (
            problem.X.iloc[subset]
            if isinstance(problem.X, pd.DataFrame | pd.Series)
            else problem.X[subset]
        )
        codes = problem.y[subset]
        # A copy of the unfitted estimator is a clone, without scikit-learn's introspection.
        model = copy.deepcopy(self.estimator)
        model.fit(X, problem.labels(codes))
        observed = self.metric.observe(model, np.unique(codes) if problem.n_classes else None)
        if not np.isfinite(observed).all():
            raise ValueError("its predictions or its score are not finite")
        return observed

    def check_fit(self, n_rows: int) -> None:
        """A fit on the first rows, with all of the estimator's own checks."""
        try:
            with warnings.catch_warnings(action="ignore"):
                self.observe(np.arange(n_rows))
        except Exception as error:
            raise self.cannot_fit(error) from error

    def cannot_fit(self, error: Exception) -> InputError:
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        return InputError(
            f"{type(self.estimator).__name__} cannot be fitted and scored on the whole data "
            f"({cause}): fix that first."
        )

    def _is_small(self, subset: np.ndarray) -> bool:
        problem = self.metric.problem
        rarest = len(subset)
        if problem.n_classes:
            counts = np.bincount(problem.y[subset], minlength=problem.n_classes)
            rarest = counts[np.unique(problem.y)].min()
        return rarest < max(SMALL_SUBSET, problem.n_columns)


def plain_learner(estimator: Any, metric: Metric, seed: int) -> RefitLearner:
    estimator = seeded(estimator, seed)
    # An SVM can report a score for each pair of classes, which metrics would take for classes.
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if shapes := [key for key in params if key.endswith("decision_function_shape")]:
        estimator.set_params(**dict.fromkeys(shapes, "ovr"))
    return RefitLearner(estimator, metric, metric.problem.is_numeric())
