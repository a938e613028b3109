"""Fits that also say how they predict the training rows, which is what pooled values read.

The worths come from the game itself. Only the fitted models are borrowed on their way through it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dataworth.games.learner import RowGame, longest_uninformed
from dataworth.games.learners.kernels.gaussian_bayes import GaussianBayesKernel
from dataworth.games.learners.kernels.linear import LinearLearner
from dataworth.games.learners.kernels.logistic.kernel import LogisticKernel
from dataworth.games.learners.kernels.logistic.span import SpanLearner
from dataworth.games.learners.kernels.multinomial_bayes import MultinomialBayesKernel
from dataworth.games.learners.kernels.ridge.kernel import RidgeKernel
from dataworth.games.learners.leaves import LeafReader, has_leaves
from dataworth.games.learners.refit import RefitLearner
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import SparseRows
from dataworth.models.adapters import final_step
from dataworth.models.known import Unsupported
from dataworth.tables.alignment import take_rows

# A matrix with more of its cells filled than this is multiplied faster as a dense one.
DENSE_SHARE = 0.05
ROWS_CHECKED = 16


class Fits(NamedTuple):
    """`outputs` is by subset and row: the probability of the row's label, or for a regression its
    target less the prediction, in standard deviations of the target. `pulls` are as `LeafReader`
    gives them, and have no columns unless the predictor `has_pulls`.
    """

    worths: np.ndarray
    outputs: np.ndarray
    pulls: np.ndarray


@dataclass(frozen=True)
class Predictor:
    """Fits subsets of `rows`, and predicts them all. `table` and `labels` are of those rows."""

    learner: Any
    metric: Metric
    rows: np.ndarray
    table: Any
    labels: np.ndarray
    has_pulls: bool = False

    @property
    def is_linear(self) -> bool:
        return True

    def among(self, chosen: np.ndarray) -> "Predictor":
        """The same model in a smaller game, which has only these rows."""
        table = take_rows(self.table, chosen)
        return replace(self, rows=self.rows[chosen], table=table, labels=self.labels[chosen])

    def seconds(self, size: int) -> float:
        """Estimated, for one subset of this size."""
        raise NotImplementedError

    def fit(self, subsets: np.ndarray, is_late: Callable[[], bool]) -> Fits:
        """Only of the first few subsets, if it grows late."""
        raise NotImplementedError

    def _worths(self, learner: Any, subsets: np.ndarray) -> np.ndarray:
        sizes = np.full((len(subsets), 1), subsets.shape[1])
        return RowGame(learner, self.metric).worths_of(self.rows[subsets], sizes)[:, 0]

    def _fill_gaps(self, outputs: np.ndarray, subsets: np.ndarray) -> np.ndarray:
        """Where no model predicted, a constant does: the subset's shares of classes, or mean."""
        labels, n_classes = self.labels, self.metric.problem.n_classes
        for at in np.flatnonzero(~np.isfinite(outputs.sum(axis=1))):
            known = labels[subsets[at]]
            if n_classes:
                outputs[at] = (np.bincount(known, minlength=n_classes) / len(known))[labels]
            else:
                outputs[at] = self._errors(known.mean())
        return outputs

    def _errors(self, predictions: Any) -> np.ndarray:
        return (self.labels - predictions) / (self.labels.std() or 1)


@dataclass(frozen=True)
class _WatchedLearner(RefitLearner):
    """Keeps each model that it has scored."""

    seen: list[Any] = field(default_factory=list)

    def observe_fitted(self, fitted: Any) -> np.ndarray:
        observed = super().observe_fitted(fitted)
        self.seen.append(fitted)
        return observed


@dataclass(frozen=True)
class RefitPredictor(Predictor):
    @property
    def is_linear(self) -> bool:
        bases = type(final_step(self.learner.estimator)[1]).__mro__
        return any(base.__module__.startswith("sklearn.linear_model") for base in bases)

    def seconds(self, size: int) -> float:
        costs, n_rows = self.learner.costs, len(self.rows)
        own = costs.of_worth(size) + 2e-4 + 2e-8 * n_rows
        if self.has_pulls:
            return own + costs.of_reading_leaves(size, n_rows + len(self.metric.problem.y_valid))
        return own + costs.of_predicting(size, n_rows)

    def fit(self, subsets: np.ndarray, is_late: Callable[[], bool]) -> Fits:
        watched, worths = _WatchedLearner(**vars(self.learner)), []
        outputs = np.full((len(subsets), len(self.rows)), np.nan, np.float32)
        pulls = np.zeros((len(subsets), len(self.rows) * self.has_pulls), np.float32)
        reader = LeafReader.of(self.table, self.labels, watched.metric) if self.has_pulls else None
        for at, subset in enumerate(subsets):
            worths.append(self._worths(watched, subset[None])[0])
            if watched.seen:
                with self.learner.lean():
                    predictions, pulls[at] = self._read(watched.seen.pop(), subset, reader)
                outputs[at] = self._outputs(predictions)
            if is_late():
                break
        done = slice(len(worths))
        return Fits(np.array(worths), self._fill_gaps(outputs[done], subsets), pulls[done])

    def _read(self, model: Any, subset: np.ndarray, reader: LeafReader | None) -> tuple[Any, Any]:
        """Predictions and pulls from the trees, if those match the model; else its predictions."""
        if reader:
            some = np.linspace(0, len(self.rows) - 1, ROWS_CHECKED).astype(int)
            expected = self._predictions(model, take_rows(self.table, some))
            # scikit-learn's boosted trees are read by private names, which a release may change.
            with suppress(Unsupported, AttributeError):
                predictions, pulls = reader.read(model, subset)
                if np.allclose(predictions[some], expected, rtol=1e-3, atol=1e-4):
                    return predictions, np.nan_to_num(pulls)
        return self._predictions(model, self.table), 0

    def _predictions(self, model: Any, table: Any) -> np.ndarray:
        try:
            return self.learner.predictions(model, table)
        except Exception:
            # A model may refuse a training row, such as one with a level that it never met. Its
            # worth stands, and what is lost of the predictions shows in the measured error.
            return np.full((table.shape[0], self.metric.problem.n_classes or 1), np.nan)

    def _outputs(self, predictions: np.ndarray) -> np.ndarray:
        if not self.metric.problem.n_classes:
            return self._errors(predictions[:, 0])
        return np.clip(predictions[np.arange(len(self.labels)), self.labels], 0, 1)


@dataclass(frozen=True)
class _WatchedScorer:
    """Keeps the weights that it has scored."""

    scorer: Any
    seen: list[np.ndarray] = field(default_factory=list)

    def score(self, weights: np.ndarray) -> np.ndarray:
        self.seen.append(weights)
        return self.scorer.score(weights)


class LinearPredictor(Predictor):
    """`table` has the kernel's features, in float32."""

    def seconds(self, size: int) -> float:
        learner, n_rows, width = self.learner, len(self.rows), self.learner.kernel.shape[0]
        cells = self.table.nnz * 10 if sparse.issparse(self.table) else self.table.size
        predicting = width * (1.2e-10 * cells + 4e-9 * n_rows) + 1.5e-8 * n_rows
        return 1e-4 + predicting + learner.cost(1) + _lone_fit_seconds(learner, size)

    def fit(self, subsets: np.ndarray, is_late: Callable[[], bool]) -> Fits:
        watched = _WatchedScorer(self.learner.scorer)
        worths = self._worths(replace(self.learner, scorer=watched), subsets)
        outputs = np.full((len(subsets), len(self.rows)), np.nan, np.float32)
        if watched.seen:
            problem, fitted = self.metric.problem, np.ones(len(subsets), bool)
            if problem.n_classes or problem.weights is not None:
                fitted = longest_uninformed(problem, self.rows[subsets]) < subsets.shape[1]
            with np.errstate(all="ignore"):
                outputs[fitted] = self._outputs(np.concatenate(watched.seen))
        return Fits(
            worths, self._fill_gaps(outputs, subsets), np.zeros((len(worths), 0), np.float32)
        )

    def _outputs(self, weights: np.ndarray) -> np.ndarray:
        if weights.shape[1] > 1:
            return np.array([self._of_many_classes(model) for model in weights])
        slopes, intercepts = weights[:, 0, :-1].astype(np.float32), weights[:, 0, -1:]
        logits = np.ascontiguousarray(slopes @ self.table.T)
        if not self.metric.problem.n_classes:
            return self._errors(logits + intercepts)
        logits += intercepts.astype(np.float32)
        logits *= (1 - 2 * self.labels).astype(np.float32)
        return 1 / (1 + np.exp(logits, out=logits))

    def _of_many_classes(self, weights: np.ndarray) -> np.ndarray:
        weights = weights.astype(np.float32)
        logits = np.ascontiguousarray(weights[:, :-1] @ self.table.T) + weights[:, -1:]
        odds = np.exp(logits - logits.max(axis=0), out=logits)
        return odds[self.labels, np.arange(len(self.labels))] / odds.sum(axis=0)


def _lone_fit_seconds(learner: LinearLearner, size: int) -> float:
    """A fit from nothing. One along an ordering starts from the fit before it."""
    kernel, cells = learner.kernel, learner.cells_a_row
    a_step = kernel.cost(size, cells) - kernel.cost(size - 1, cells)
    if not isinstance(kernel, LogisticKernel):
        return a_step * size / 4
    # On a wide table most of a step's price is its preconditioner, which a lone fit does without.
    return min(30 * a_step, kernel.shape[0] * (1e-4 + size * (2e-6 + 1.5e-8 * cells)))


def predictor_for(game: RowGame) -> Predictor:
    learner, problem = game.learner, game.metric.problem
    rows = np.arange(problem.n_rows, dtype=np.int32)
    if isinstance(learner, SpanLearner):
        learner = learner.primal
    if isinstance(learner, LinearLearner):
        return LinearPredictor(learner, game.metric, rows, _features(learner), problem.y)
    assert isinstance(learner, RefitLearner)
    table, has_pulls = learner.metric.problem.X, has_leaves(learner.estimator, game.metric)
    return RefitPredictor(learner, game.metric, rows, table, problem.y, has_pulls)


def _features(learner: LinearLearner) -> Any:
    """The training rows as the kernel's weights read them, without the intercept."""
    kernel, n_features = learner.kernel, learner.kernel.shape[1] - 1
    match kernel:
        case GaussianBayesKernel():
            return np.hstack([kernel.X, kernel.X**2], dtype=np.float32)
        case LogisticKernel():
            return _from_rows(kernel.training.rows, n_features)
        case RidgeKernel():
            return _from_rows(kernel.rows, n_features)
        case MultinomialBayesKernel():
            return _from_rows(kernel.matrix, n_features)
    raise TypeError(f"The features of {type(kernel).__name__} are not known.")


def _from_rows(rows: SparseRows, n_features: int) -> Any:
    parts = rows.values.astype(np.float32), rows.columns.view(np.int32), rows.starts.view(np.int64)
    matrix = sparse.csr_matrix(parts, shape=(len(rows.starts) - 1, n_features + 1))
    if matrix.nnz > DENSE_SHARE * matrix.shape[0] * matrix.shape[1]:
        return np.ascontiguousarray(matrix.toarray()[:, :-1])
    return matrix[:, :-1]
