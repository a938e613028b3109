"""What one fitted model of trees says of adding each training row.

A row would draw each leaf that it falls in towards its label, the more so the fewer rows the leaf
holds. The validation rows in that leaf say whether that helps. This needs no further fit, so it
has far less noise than a covariance over fits. It is a guide only: the worths decide its weight.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from sklearn.pipeline import Pipeline

from dataworth.compute.simd.compiling import inline, kernel
from dataworth.games.metrics.metric import Metric
from dataworth.games.metrics.predictions import Widened
from dataworth.games.metrics.traced import TracedMetric
from dataworth.models.adapters import final_step
from dataworth.models.known import Unsupported
from dataworth.models.libraries.adapter import BoostedModel
from dataworth.models.libraries.sklearn_trees import Trees as MeanOfTrees
from dataworth.models.recoding import RecodedClassifier
from dataworth.models.trees.convert import converter_of, to_ensemble
from dataworth.models.trees.ensemble import Ensemble
from dataworth.models.trees.from_sklearn import mean_of_trees
from dataworth.models.trees.nodes import Trees, goes_left

# The table is copied for each fit, so a larger one is left to the model's own predictions.
MAX_CELLS = 25_000_000
# A ranking's scores are smoothed over this many bins, out of that many.
SMOOTHING, BINS = 4, 64


def has_leaves(estimator: Any, metric: Metric) -> bool:
    problem = metric.problem
    n_cells = (problem.n_rows + len(problem.y_valid)) * problem.n_columns
    is_trees = converter_of(type(final_step(estimator)[1])) is not None
    return is_trees and n_cells <= MAX_CELLS


@dataclass(frozen=True)
class LeafReader:
    """`table` and `labels` have the training rows, and then the metric's validation rows."""

    table: Any
    labels: np.ndarray
    metric: Metric

    def read(self, fitted: Any, subset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For all rows, predictions as `RefitLearner.predictions` gives them; and the training
        rows' pulls on the worth, in no particular unit.
        """
        ensemble, n_rows = self._ensemble(fitted), len(self.labels)
        n_training = n_rows - len(self.metric.problem.y_valid)
        columns = np.ascontiguousarray(ensemble.cells.T)
        slopes, members = np.zeros((n_rows, len(ensemble.base))), np.zeros(n_rows)
        members[subset] = 1
        # First the validation rows alone, whose predictions give the slopes.
        sums = _descend(ensemble.trees, columns, n_training, members, slopes)[0][n_training:]
        predictions = ensemble.scores(ensemble.base + sums)
        misses = self._misses(fitted, predictions, self.labels[n_training:])[:, -sums.shape[1] :]
        slopes[n_training:] = _slopes(self.metric, sums, misses, predictions)
        sums, stakes = _descend(ensemble.trees, columns, 0, members, slopes)
        predictions = ensemble.scores(ensemble.base + sums)
        misses = self._misses(fitted, predictions, self.labels)[:, -sums.shape[1] :]
        pulls = (misses * stakes).sum(axis=1)[:n_training] / ensemble.n_trees
        if not isinstance(fitted, Widened):
            return predictions[:, None], pulls
        wide = np.zeros((n_rows, len(fitted.classes_)))
        wide[:, fitted.known] = predictions
        return wide, pulls

    def _misses(self, fitted: Any, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if isinstance(fitted, Widened):
            return (labels[:, None] == fitted.known) - predictions
        return (labels - predictions)[:, None] / (self.labels.std() or 1)

    def _ensemble(self, fitted: Any) -> Ensemble:
        model, table = fitted.fitted if isinstance(fitted, Widened) else fitted, self.table
        while isinstance(model, Pipeline):
            model, table = model[-1], model[:-1].transform(table) if len(model) > 1 else table
        if isinstance(model, MeanOfTrees):
            return mean_of_trees(model.estimators_, table)
        if isinstance(model, BoostedModel):
            model = model.booster_
        elif isinstance(model, RecodedClassifier):
            model = model.estimator_
        if np.prod(table.shape) <= MAX_CELLS:
            table = table.toarray() if sparse.issparse(table) else table
            if ensemble := to_ensemble(model, table):
                return ensemble
        raise Unsupported("its table is too large to copy for each fit", "give it fewer columns")


def _slopes(
    metric: Metric, sums: np.ndarray, misses: np.ndarray, predictions: np.ndarray
) -> np.ndarray:
    """Roughly, how the metric changes with each validation row's sums."""
    counted = np.arange(len(sums))[:, None] < getattr(metric, "n_traced", len(sums))
    if not metric.problem.n_classes:
        return (np.sign(misses) if "absolute" in metric.name else misses) * counted
    is_member = misses + predictions[:, -sums.shape[1] :] > 0.5
    if isinstance(metric, TracedMetric):
        doubts = (np.abs(misses) * (1 - np.abs(misses))).max(axis=1, keepdims=True)
        return (is_member - 1 / predictions.shape[1]) * np.sqrt(doubts + 0.01) * counted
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


@inline
def _split(
    node: Any, sides: np.ndarray, cells: np.ndarray, rows: np.ndarray, spare: np.ndarray
) -> int:
    """Put the rows that go left first, without a branch that depends on the row."""
    n_left = n_right = np.uint64(0)
    for row in rows:
        left = np.uint64(goes_left(node, sides, cells[row]))
        rows[n_left] = spare[n_right] = row
        n_left += left
        n_right += np.uint64(1) - left
    for at in range(n_right):
        rows[n_left + np.uint64(at)] = spare[at]
    return np.int64(n_left)  # type: ignore[return-value]


@kernel
def _descend(
    trees: Trees, columns: np.ndarray, first: int, members: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Send the rows from `first` on down each tree together.

    Returns each row's sum of leaves, and of stakes: a leaf's slopes over its fitted rows plus one.
    """
    n_rows, n_outputs = slopes.shape
    sums, stakes = np.zeros((n_rows, n_outputs)), np.zeros((n_rows, n_outputs))
    rows, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    spans = np.zeros((len(trees.nodes), 2), np.int64)
    serves = np.empty(n_outputs, np.bool_)
    for tree in range(len(trees.starts) - 1):
        root, end = trees.starts[tree], trees.starts[tree + 1]
        for output in range(n_outputs):
            serves[output] = trees.outputs[root:end, output].any()
        for row in range(first, n_rows):
            rows[row] = row
        spans[root, 0], spans[root, 1] = first, n_rows
        for at in range(root, end):
            node, start, stop = trees.nodes[at], spans[at, 0], spans[at, 1]
            here = rows[start:stop]
            if node.left >= 0:
                middle = start + _split(node, trees.sides, columns[node.column], here, spare)
                spans[node.left, 0], spans[node.left, 1] = start, middle
                spans[node.right, 0], spans[node.right, 1] = middle, stop
                continue
            for output in range(n_outputs):
                if not serves[output]:
                    continue
                slope, count = 0.0, 1.0
                for row in here:
                    slope, count = slope + slopes[row, output], count + members[row]
                leaf, stake = trees.outputs[at, output], slope / count
                for row in here:
                    sums[row, output] += leaf
                    stakes[row, output] += stake
    return sums, stakes
