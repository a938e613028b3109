"""Exact Shapley values for a nearest-neighbour classifier (Jia and others, 2019).

V(S) is the mean over validation rows of the number of right labels among the k nearest rows of
S, divided by k. Rows at the same distance are taken in a uniformly random order, and V is the
expectation: copies of a row get equal values, and the order of the rows changes nothing.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import check_array

from dataworth.base.errors import InputError
from dataworth.compute.engine import Engine
from dataworth.compute.jit import compiled
from dataworth.games.problem import Problem
from dataworth.models.known import AllowList, Unsupported, anything, check_settings

DISTANCES_AT_ONCE = 2**23
DISTANCES_PER_SHARD = 2**24  # about half a second
MAX_SHARDS = 16  # each returns, and may store, one number a training row
ROWS_CHECKED, QUERIES_CHECKED = 2000, 32
# `check_knn` has refused the values that no closed form serves.
SETTINGS: AllowList = dict.fromkeys(
    ("algorithm", "leaf_size", "metric", "metric_params", "n_jobs", "n_neighbors", "p", "weights"),
    anything,
)


@dataclass(frozen=True)
class Neighbours:
    """With a fitted `model`, the distances are its own, and `notes` say why."""

    problem: Problem
    k: int
    metric: Any
    metric_params: dict[str, Any]
    model: KNeighborsClassifier | None = None
    notes: tuple[str, ...] = ()

    releases_gil = True

    def seconds(self) -> float:
        """Estimated, for all validation rows."""
        n_distances = len(self.problem.y) * len(self.problem.y_valid)
        return n_distances * (0.5 / DISTANCES_PER_SHARD + 1e-10 * self.problem.n_columns)

    def distances(self, rows: slice) -> np.ndarray:
        """Numbers that rise with the distance, (these validation rows, training rows)."""
        X, queries = self.problem.X, self.problem.X_valid[rows]
        if self.model is not None:
            nearest_first, order = self.model.kneighbors(queries, X.shape[0])
            return np.take_along_axis(nearest_first, np.argsort(order), axis=1)
        if self.metric == "euclidean" and not (sparse.issparse(X) or sparse.issparse(queries)):
            return _squared_distances(queries, X)
        return pairwise_distances(queries, X, metric=self.metric, **self.metric_params)


@dataclass(frozen=True)
class KnnShard:
    """The values summed over the validation rows start..stop."""

    start: int
    stop: int

    def run(self, job: Neighbours) -> dict[str, np.ndarray]:
        y, y_valid = job.problem.y, job.problem.y_valid
        total = np.zeros(len(y))
        block = max(1, min(32, DISTANCES_AT_ONCE // len(y)))
        for start in range(self.start, self.stop, block):
            rows = slice(start, min(start + block, self.stop))
            for distances, label in zip(job.distances(rows), y_valid[rows], strict=True):
                order = np.argsort(distances)
                _add_values(total, order, distances[order], (y == label)[order], job.k)
        return {"total": total}


def knn_values(job: Neighbours, engine: Engine) -> tuple[np.ndarray, float]:
    """Each training row's value, and V of all the rows. V of no rows is 0."""
    problem = job.problem
    n_rows, n_valid = len(problem.y), len(problem.y_valid)
    n_shards = min(MAX_SHARDS, n_valid, -(-n_rows * n_valid // DISTANCES_PER_SHARD))
    shards = [
        KnnShard(n_valid * index // n_shards, n_valid * (index + 1) // n_shards)
        for index in range(n_shards)
    ]
    values = np.zeros(n_rows)
    for result in engine.run_shards(job, shards):
        values += result["total"]
    values /= n_valid
    return values, float(values.sum())


def check_knn(estimator: Any, is_classification: bool) -> None:
    """Refuses what the closed form does not cover."""
    if not is_classification:
        raise InputError("Method 'knn' values classification only; use 'tmc' for a regression.")
    if type(estimator) is not KNeighborsClassifier:
        raise InputError(
            f"Method 'knn' needs a KNeighborsClassifier (the preset 'knn'), not "
            f"{type(estimator).__name__}; use 'tmc', which takes any model, or that preset."
        )
    if estimator.weights not in ("uniform", None):
        raise InputError("Method 'knn' needs weights='uniform'; set that, or use method 'tmc'.")
    if estimator.n_neighbors is None:
        raise InputError("Method 'knn' needs a number for n_neighbors, not None.")
    if estimator.metric == "precomputed":
        raise InputError("Method 'knn' needs the rows' features, not precomputed distances.")


def checked_neighbours(estimator: KNeighborsClassifier, problem: Problem) -> Neighbours:
    check_knn(estimator, problem.classes is not None)
    try:
        X, X_valid = (
            check_array(matrix, accept_sparse="csr", dtype=np.float64, order="C")
            for matrix in (problem.X, problem.X_valid)
        )
        # Fitting on one row has scikit-learn check the settings and resolve the metric.
        probe = clone(estimator).set_params(algorithm="brute").fit(X[:1], [0])
        metric, params = probe.effective_metric_, probe.effective_metric_params_
        pairwise_distances(X_valid[:1], X[:1], metric=metric, **params)
    except (TypeError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Method 'knn' cannot measure distances here: {reason}") from error
    checked = Problem(X, problem.y, X_valid, problem.y_valid, problem.classes)
    job = Neighbours(checked, estimator.n_neighbors, metric, params)
    try:
        check_settings(estimator, SETTINGS)
        _check_against_model(job, estimator)
    except Unsupported as reason:
        note = f"The model is asked for each distance, as {reason.cause}. For speed, {reason.fix}."
        return replace(job, model=clone(estimator).fit(X, problem.y), notes=(note,))
    return job


def _check_against_model(job: Neighbours, estimator: KNeighborsClassifier) -> None:
    """The rows that the model finds nearest must be as near as the nearest by our distances."""
    X, y = job.problem.X[:ROWS_CHECKED], job.problem.y[:ROWS_CHECKED]
    few, k = slice(QUERIES_CHECKED), min(job.k, len(y))
    ours = replace(job, problem=replace(job.problem, X=X, y=y)).distances(few)
    found = clone(estimator).fit(X, y).kneighbors(job.problem.X_valid[few], k, False)
    theirs = np.sort(np.take_along_axis(ours, found, axis=1))
    if not np.allclose(theirs, np.sort(ours)[:, :k], rtol=1e-6, atol=1e-12 * np.median(ours)):
        raise Unsupported("its neighbours are not the nearest rows", "centre and scale the columns")


@partial(compiled, fastmath={"reassoc", "contract"})
def _squared_distances(queries: np.ndarray, X: np.ndarray) -> np.ndarray:
    # From differences: expanding the square into a matrix product rounds away the distances
    # between rows that lie far from the origin, and can split a tie between two copies.
    squares = np.empty((len(queries), len(X)))
    for row in range(len(X)):
        for query in range(len(queries)):
            total = 0.0
            for column in range(X.shape[1]):
                total += (queries[query, column] - X[row, column]) ** 2
            squares[query, row] = total
    return squares


@partial(compiled, error_model="numpy")
def _add_values(
    total: np.ndarray, order: np.ndarray, distances: np.ndarray, right: np.ndarray, k: int
) -> None:
    """Adds one validation row's values. `distances` and `right` run from near to far.

    With w(r) = 1 / max(k, r), a right label at rank r earns w(r), and every row pays
    w(r - 1) - w(r) for each right label at a farther rank r, which it may displace.
    Within a tie, both are averaged over the ranks that the tie takes up.
    """
    displaced = 0.0
    stop = len(order)
    while stop > 0:
        start = stop - 1
        last_weight = 1.0 / max(k, stop)
        weight, n_right, displaced_in_tie = last_weight, int(right[start]), 0.0
        while start > 0 and distances[start - 1] == distances[start]:
            weight += 1.0 / max(k, start)
            start -= 1
            n_right += right[start]
        size = stop - start
        if size > 1:
            weight /= size
            displaced_in_tie = (weight - last_weight) / (size - 1)
        for rank in range(start, stop):
            others_right = n_right - right[rank]
            total[order[rank]] += right[rank] * weight - others_right * displaced_in_tie - displaced
        displaced += n_right / size * (1.0 / max(k, start) - last_weight)
        stop = start
