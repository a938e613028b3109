"""What one fitted model of trees says of adding each training row.

A row would draw each leaf that it falls in towards its label, the more so the fewer rows the leaf
holds. The validation rows in that leaf say whether that helps, and in boosting the later trees
undo some of it. This needs no further fit, so it has far less noise than a covariance over fits.
It is a guide only: the worths decide its weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from sklearn.pipeline import Pipeline

from dataworth.compute.simd.compiling import kernel
from dataworth.games.metrics.metric import Metric
from dataworth.games.metrics.predictions import Widened
from dataworth.games.metrics.traced import TracedMetric
from dataworth.models.adapters import final_step
from dataworth.models.known import Unsupported
from dataworth.models.libraries.adapter import BoostedModel
from dataworth.models.libraries.sklearn_trees import MeanOfTrees
from dataworth.models.recoding import RecodedClassifier
from dataworth.models.trees.convert import absent_and_stored, converter_of, to_ensemble
from dataworth.models.trees.descent import leaves_by_block, outputs_served, sum_by_leaf, sum_by_row
from dataworth.models.trees.ensemble import Ensemble
from dataworth.models.trees.from_sklearn import mean_of_trees
from dataworth.tables.alignment import as_table, stack_rows, take_rows

# The table is copied for each fit, so a larger one is left to the model's own predictions. Of a
# sparse table, only the stored cells count.
MAX_CELLS = 25_000_000
MAX_VALIDATION_ROWS = 20_000
# A ranking's scores are smoothed over this many bins, out of that many.
SMOOTHING, BINS = 4, 64
# Beside 1 for a row at even odds. A row that is sure in the end was less so for the first trees.
LEAST_CURVATURE = 0.1


def has_leaves(estimator: Any, metric: Metric) -> bool:
    n_cells = metric.problem.X.size + metric.problem.X_valid.size
    is_trees = converter_of(type(final_step(estimator)[1])) is not None
    return is_trees and n_cells <= MAX_CELLS


@dataclass(frozen=True)
class _Model:
    """A fitted model's trees, with the table as they read it. `serves` is by tree and output."""

    ensemble: Ensemble
    cells: Any
    serves: np.ndarray

    def blocks(self, rows: Any) -> Iterator[np.ndarray]:
        return leaves_by_block(self.ensemble.trees, self.cells[rows])

    def sums(self, leaves: np.ndarray) -> np.ndarray:
        return sum_by_row(leaves, self.ensemble.trees.outputs, self.serves)

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return self.ensemble.scores(self.ensemble.base + sums)


@dataclass(frozen=True)
class LeafReader:
    """`table` and `labels` have the training rows, and then the metric's validation rows."""

    table: Any
    labels: np.ndarray
    n_training: int
    metric: Metric

    @classmethod
    def of(cls, table: Any, labels: np.ndarray, metric: Metric) -> "LeafReader":
        problem = metric.problem
        n_valid = getattr(metric, "n_traced", len(problem.y_valid))
        some = np.linspace(0, n_valid - 1, min(n_valid, MAX_VALIDATION_ROWS)).astype(int)
        stacked = stack_rows(table, take_rows(problem.X_valid, some))
        return cls(stacked, np.r_[labels, problem.y_valid[some]], len(labels), metric)

    def read(self, fitted: Any, subset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' predictions, as `RefitLearner.predictions` gives them, and their
        pulls on the worth, in no particular unit.
        """
        model = _read_model(fitted, self.table)
        # Of two classes, one says it all.
        last = slice(-1 if model.serves.shape[1] == 2 else 0, None)
        serves = np.ascontiguousarray(model.serves[:, last])
        of_leaves = self._stakes(fitted, model, subset, serves)
        parts = [
            (model.sums(leaves), sum_by_row(leaves, of_leaves, serves))
            for leaves in model.blocks(slice(self.n_training))
        ]
        sums, stakes = map(np.vstack, zip(*parts, strict=True))
        predictions = model.scores(sums)
        misses = self._misses(fitted, predictions, self.labels[: self.n_training])
        pulls = (misses[:, -stakes.shape[1] :] * stakes).sum(axis=1) / model.ensemble.n_trees
        if not isinstance(fitted, Widened):
            return predictions[:, None], pulls
        wide = np.zeros((self.n_training, len(fitted.classes_)))
        wide[:, fitted.known] = predictions
        return wide, pulls

    def _stakes(
        self, fitted: Any, model: _Model, subset: np.ndarray, serves: np.ndarray
    ) -> np.ndarray:
        """By leaf and output: what a miss of one in that leaf would do to the worth."""
        ensemble, last = model.ensemble, slice(-serves.shape[1], None)
        blocks = list(model.blocks(slice(self.n_training, None)))
        sums = np.vstack([model.sums(leaves) for leaves in blocks])
        predictions = model.scores(sums)
        misses = self._misses(fitted, predictions, self.labels[self.n_training :])
        slopes = _slopes(self.metric, sums[:, last], misses[:, last], predictions)
        stakes = sum_by_leaf(blocks, slopes, serves, len(ensemble.trees.nodes))

        step = 1 + len(subset) * ensemble.n_trees // MAX_CELLS
        members = np.hstack(list(model.blocks(subset[::step])))
        inertias = np.full((members.shape[1], stakes.shape[1]), float(step))
        is_boosted = ensemble.divisor == 1 and ensemble.n_trees > 1
        if is_boosted and isinstance(fitted, Widened):
            chances = model.scores(model.sums(members))
            inertias *= 4 * (chances * (1 - chances))[:, last] + LEAST_CURVATURE
        _settle(members, ensemble.trees.starts, serves, inertias, is_boosted, stakes)
        return stakes

    def _misses(self, fitted: Any, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if isinstance(fitted, Widened):
            return (labels[:, None] == fitted.known) - predictions
        return (labels - predictions)[:, None] / (self.labels.std() or 1)


def _read_model(fitted: Any, table: Any) -> _Model:
    is_classifier = isinstance(fitted, Widened)
    model = fitted.fitted if is_classifier else fitted
    while isinstance(model, Pipeline):
        model, table = model[-1], _transformed(model, table)
    if table.size > MAX_CELLS:
        raise Unsupported("its table is too large to copy for each fit", "drop some columns")
    if isinstance(model, BoostedModel | RecodedClassifier):
        model = model.booster_ if isinstance(model, BoostedModel) else model.estimator_
    rows, stored = absent_and_stored(model, table) if sparse.issparse(table) else (table, None)
    is_mean = isinstance(model, MeanOfTrees)
    ensemble = mean_of_trees(model.estimators_, rows) if is_mean else to_ensemble(model, rows)
    if ensemble is None or (ensemble.scores(ensemble.base[None]).ndim > 1) != is_classifier:
        raise Unsupported("its trees do not predict what it does", "use another objective")
    if stored is not None and len(ensemble.trees.sides):
        raise Unsupported("it splits a sparse table on categories", "give a dense table")
    cells = ensemble.cells if stored is None else stored
    return _Model(ensemble, cells, outputs_served(ensemble.trees))


@kernel
def _settle(
    members: np.ndarray,
    starts: np.ndarray,
    serves: np.ndarray,
    inertias: np.ndarray,
    is_boosted: bool,
    stakes: np.ndarray,
) -> None:
    """Turn each leaf's sum of slopes into its stake, in place. `members` is by tree and fitted row.

    A leaf gives way to a new row as far as its fitted rows' inertia lets it. In boosting, later
    trees then undo what that did to the fitted rows, so those rows' slopes are carried back from
    the last tree to the first.
    """
    carried, held = np.zeros(members.shape[1]), np.empty(len(stakes))
    for output in range(stakes.shape[1]):
        carried[:] = 0.0
        for tree in range(len(members) - 1, -1, -1):
            if not serves[tree, output]:
                continue
            held[starts[tree] : starts[tree + 1]] = 1.0
            for row, leaf in enumerate(members[tree]):
                stakes[leaf, output] += carried[row]
                held[leaf] += inertias[row, output]
            for node in range(starts[tree], starts[tree + 1]):
                stakes[node, output] *= 1 / held[node]
            if is_boosted:
                for row, leaf in enumerate(members[tree]):
                    carried[row] -= stakes[leaf, output] * inertias[row, output]


def _transformed(pipeline: Pipeline, table: Any) -> Any:
    try:
        return as_table(pipeline[:-1].transform(table)) if len(pipeline) > 1 else table
    except Exception as error:
        raise Unsupported("it refuses some training rows", "have it accept new levels") from error


def _slopes(
    metric: Metric, sums: np.ndarray, misses: np.ndarray, predictions: np.ndarray
) -> np.ndarray:
    """Roughly, how the metric changes with each validation row's sums."""
    if not metric.problem.n_classes:
        return np.sign(misses) if "absolute" in metric.name else misses
    is_member = misses + predictions[:, -sums.shape[1] :] > 0.5
    if isinstance(metric, TracedMetric):
        # The label's own sum, against those of the other classes by their probabilities.
        against = np.where(is_member, 0, misses) / (
            np.abs(misses).max(axis=1, keepdims=True) + 1e-9
        )
        return 2.0 * is_member - 1 if sums.shape[1] == 1 else is_member + against
    if "roc_auc" in metric.name or "average_precision" in metric.name:
        return np.column_stack(list(map(_ranking_slopes, sums.T, is_member.T)))
    if metric.formula and metric.formula.response == "prediction":
        # Only a decision that is in doubt can change.
        return np.sign(misses) * np.abs(misses) * (1 - np.abs(misses))
    return misses


def _ranking_slopes(scores: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """A row's score matters as far as rows of the other side lie close to it."""
    bins = ((scores - scores.min()) * ((BINS - 1) / (np.ptp(scores) or 1))).astype(np.intp)
    members, others = (
        gaussian_filter1d(np.bincount(bins, side, BINS), SMOOTHING)
        for side in (is_member, ~is_member)
    )
    return np.where(is_member, others[bins], -members[bins]) / len(scores)
