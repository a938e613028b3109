"""The eight subsets of an ordering's rows that are fitted together, one a lane."""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.compiling import helper
from dataworth.compute.simd.lanes import (
    LANES,
    from_bits,
    load,
    maximum,
    minimum,
    spread,
    store,
    where,
)
from dataworth.compute.simd.products import Matrix
from dataworth.games.learners.kernels.logistic.rounded import Rounded, round_rows
from dataworth.games.problem import SparseRows


class Subsets(NamedTuple):
    """An ordering's rows, with columns numbered as they first appear and 0 for the intercept.

    `members` has a byte a row, with a bit for each lane that holds the row. `penalty` and each
    class of `class_weights` are one vector; an absent class weighs 0. `curvatures` is kept for the
    preconditioner, and `scratch` is work space. `row_weights` is empty if all rows weigh 1.
    `rounded` has the same rows in float32.
    """

    matrix: Matrix
    labels: np.ndarray
    members: np.ndarray
    penalty: np.ndarray
    class_weights: np.ndarray
    curvatures: np.ndarray
    scratch: np.ndarray
    row_weights: np.ndarray
    rounded: Rounded


class Numbering(NamedTuple):
    """Each column's own number or -1, the reverse, and how many numbers each prefix uses."""

    local: np.ndarray
    original: np.ndarray
    n_seen: np.ndarray


class Census(NamedTuple):
    """By lane: the rows of each class, and each column's non-zero cells with their range.

    `classes` has each class's number of rows, and then each class's weight. A row that weighs
    nothing adds no cells.
    """

    classes: np.ndarray
    cells: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


@helper
def gather(
    source: SparseRows,
    labels: np.ndarray,
    row_weights: np.ndarray,
    order: np.ndarray,
    subsets: Subsets,
    numbering: Numbering,
) -> None:
    """Copy an ordering's rows, numbering columns as they appear: few rows have few weights."""
    starts, columns, values = source
    own_starts, own_columns, own_values, dense = subsets.matrix
    local, original, n_seen = numbering
    n_columns = 1
    for at in range(len(order)):
        row = order[at]
        if dense and at % LANES == 0:
            for place in range(len(local)):
                store(own_values, own_starts[at // LANES] // LANES + place, 0.0)
        to = own_starts[at // LANES] + np.uint64(at % LANES) if dense else own_starts[at]
        for cell in range(starts[row], starts[row + 1]):
            column = columns[cell]
            if local[column] < 0:
                local[column], original[n_columns] = n_columns, column
                n_columns += 1
            if dense:
                own_values[to + np.uint64(local[column] * LANES)] = values[cell]
            else:
                own_columns[to], own_values[to] = local[column], values[cell]
                to += np.uint64(1)
        if dense:
            own_starts[at // LANES + 1] = own_starts[at // LANES] + np.uint64(n_columns * LANES)
        else:
            own_starts[at + 1] = to
        subsets.labels[at], n_seen[at] = labels[row], n_columns
        if len(row_weights):
            subsets.row_weights[at] = row_weights[row]
    if len(subsets.rounded.cells):
        round_rows(subsets.matrix, len(order), subsets.rounded)


@helper
def carry_last_lane(vectors: np.ndarray, n_kept: int, count: int, fresh: float) -> None:
    """Start all lanes where the last one ended, and the vectors after `n_kept` afresh."""
    for at in range(count):
        store(vectors, at, vectors[at * LANES + LANES - 1] if at < n_kept else fresh)


@helper
def count_rows(
    source: SparseRows,
    order: np.ndarray,
    start: int,
    stop: int,
    subsets: Subsets,
    numbering: Numbering,
    census: Census,
) -> None:
    """Count rows from `start`; every lane holds those before, which the last lane has counted."""
    starts, columns, values = source
    classes, cells, lowest, highest = census
    n_classes, n_columns = len(classes) // (2 * LANES), numbering.n_seen[stop - 1]
    n_kept = numbering.n_seen[start - 1] if start else 0
    carry_last_lane(classes, 2 * n_classes if start else 0, 2 * n_classes, 0.0)
    for vectors, fresh in ((cells, 0.0), (lowest, np.inf), (highest, -np.inf)):
        carry_last_lane(vectors, n_kept, n_columns, fresh)
    for at in range(start, stop):
        row, label, inside = order[at], subsets.labels[at], from_bits(subsets.members[at])
        store(classes, label, load(classes, label) + inside)
        weight = subsets.row_weights[at] if len(subsets.row_weights) else 1.0
        if not weight or not subsets.members[at]:
            continue
        store(classes, n_classes + label, load(classes, n_classes + label) + inside * weight)
        for cell in range(starts[row], starts[row + 1]):
            column, value = numbering.local[columns[cell]], values[cell]
            store(cells, column, load(cells, column) + inside)
            store(lowest, column, minimum(load(lowest, column), where(inside, value, np.inf)))
            store(highest, column, maximum(load(highest, column), where(inside, value, -np.inf)))


@helper
def weigh_classes(subsets: Subsets, census: Census, given: np.ndarray, penalty: float) -> None:
    """No `given` weights mean balanced ones, which follow each subset's own counts."""
    n_classes = len(census.classes) // (2 * LANES)
    size = n_present = spread(0.0)
    for label in range(n_classes):
        size += load(census.classes, n_classes + label)
        n_present += load(census.classes, label) > 0
    for label in range(n_classes):
        count = load(census.classes, n_classes + label)
        weight = spread(given[label]) if len(given) else size / (n_present * count)
        store(subsets.class_weights, label, where(count, weight, 0.0))
    # scikit-learn fits two classes with one set of weights. Two opposite sets, each half as
    # large, are the same model under twice the penalty.
    store(
        subsets.penalty, 0, where((n_present == 2) * (n_present < n_classes), 2 * penalty, penalty)
    )


@helper
def clear_constant_columns(census: Census, n_columns: int, width: int, weights: np.ndarray) -> None:
    """A column that a subset holds constant weighs exactly nothing at the optimum.

    What the search leaves in it would break ties in a ranking, so the intercept takes it over.
    """
    _, cells, lowest, highest = census
    size = load(cells, 0)  # or none, without an intercept
    for column in range(1, n_columns):
        level, count = load(lowest, column), load(cells, column)
        repeats_intercept = (count == size) * (level == load(highest, column))
        for label in range(width):
            weight = load(weights, column * width + label)
            store(
                weights, label, load(weights, label) + weight * where(repeats_intercept, level, 0.0)
            )
            store(
                weights,
                column * width + label,
                where(repeats_intercept + (count == 0), 0.0, weight),
            )
