"""Metrics that are sums over validation rows.

`outputs` has shape (blocks, validation rows, width, lanes): a block holds eight models. A width
of 1 is a regression's prediction, or the score or probability of the second of two classes.
"""

import numpy as np

from dataworth.compute.simd.compiling import inline, kernel
from dataworth.compute.simd.elementary import exp, log
from dataworth.compute.simd.lanes import (
    LANES,
    Lanes,
    absolute,
    load,
    maximum,
    minimum,
    spread,
    store,
    where,
)

# scikit-learn clips probabilities here before it takes their logarithm.
_EPSILON = float(np.finfo(np.float64).eps)


@inline
def _exp_to_zero(x: Lanes) -> Lanes:
    """Underflows where NumPy's does, so that impossible classes tie."""
    root = exp(x * 0.5)
    return root * root


@kernel
def to_probabilities(outputs: np.ndarray) -> None:
    """Logits become probabilities, in place."""
    width = outputs.shape[2]
    for first in range(0, outputs.size // LANES, width):
        top = load(outputs, first)
        if width == 1:
            store(outputs, first, 1 / (1 + exp(minimum(700.0, 0 - top))))
            continue
        for at in range(first + 1, first + width):
            top = maximum(top, load(outputs, at))
        total = spread(0.0)
        for at in range(first, first + width):
            total += exp(load(outputs, at) - top)
        # Through the logarithm, as naive Bayes does it: its AUC depends on what rounds to 1.
        normaliser = top + log(total)
        for at in range(first, first + width):
            store(outputs, at, _exp_to_zero(load(outputs, at) - normaliser))


@inline
def _count_two_classes(
    logits: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    predicted: np.ndarray,
    right: np.ndarray,
) -> None:
    """The four sums stay in registers."""
    zeros = ones = right_zeros = right_ones = spread(0.0)
    for row in range(len(y)):
        one = where(load(logits, row) > 0, row_weights[row], 0.0)
        zero, label = row_weights[row] - one, spread(y[row])
        zeros, ones = zeros + zero, ones + one
        right_zeros, right_ones = right_zeros + zero * (1 - label), right_ones + one * label
    store(predicted, 0, zeros)
    store(predicted, 1, ones)
    store(right, 0, right_zeros)
    store(right, 1, right_ones)


@kernel
def count_decisions(
    outputs: np.ndarray, y: np.ndarray, row_weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """By block, class and lane: the weight of rows predicted so, and of those rightly so."""
    n_blocks, n_rows, width, _ = outputs.shape
    predicted = np.zeros((n_blocks, n_classes, LANES))
    right = np.zeros((n_blocks, n_classes, LANES))
    for block in range(n_blocks):
        if width == 1:
            _count_two_classes(outputs[block], y, row_weights, predicted[block], right[block])
            continue
        for row in range(n_rows):
            first = (block * n_rows + row) * width
            top, choice = load(outputs, first), spread(0.0)
            for label in range(1, width):
                output = load(outputs, first + label)
                choice, top = where(output > top, label, choice), maximum(top, output)
            for label in range(n_classes):
                at = block * n_classes + label
                store(predicted, at, load(predicted, at) + (choice == label) * row_weights[row])
            at = block * n_classes + y[row]
            store(right, at, load(right, at) + (choice == y[row]) * row_weights[row])
    return predicted, right


@kernel
def mean_error(outputs: np.ndarray, targets: np.ndarray, squared: bool) -> np.ndarray:
    """The mean over rows, with `targets` of shape (rows, columns) for the last columns."""
    n_blocks, n_rows, width, _ = outputs.shape
    means = np.empty(n_blocks * LANES)
    for block in range(n_blocks):
        total = spread(0.0)
        for column in range(targets.shape[1]):
            first = block * n_rows * width + width - targets.shape[1] + column
            for row in range(n_rows):
                error = load(outputs, first + row * width) - targets[row, column]
                total += error * error if squared else absolute(error)
        store(means, block, total / n_rows)
    return means


@kernel
def log_likelihood(outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The mean over rows, from probabilities."""
    n_blocks, n_rows, width, _ = outputs.shape
    means = np.empty(n_blocks * LANES)
    for block in range(n_blocks):
        total = spread(0.0)
        for row in range(n_rows):
            chance = load(outputs, (block * n_rows + row) * width + min(y[row], width - 1))
            if width == 1 and y[row] == 0:
                chance = 1 - chance
            total += log(minimum(maximum(chance, _EPSILON), 1 - _EPSILON))
        store(means, block, total / n_rows)
    return means
