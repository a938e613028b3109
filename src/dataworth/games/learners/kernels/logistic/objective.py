"""The penalised loss of eight subsets, with its gradient.

Weights lie column by column, with a column's classes side by side, and column 0 the intercept.
"""

from typing import Any

import numpy as np

from dataworth.compute.simd.compiling import helper, inline
from dataworth.compute.simd.elementary import exp, log
from dataworth.compute.simd.lanes import (
    Lanes,
    absolute,
    from_bits,
    largest,
    load,
    maximum,
    spread,
    store,
    where,
)
from dataworth.compute.simd.products import add_transposed, multiply
from dataworth.games.learners.kernels.linear import IMPOSSIBLE
from dataworth.games.learners.kernels.logistic.subsets import Subsets

# These rows stay in the cache between passes, and a product of their odds cannot overflow.
ROWS_A_PASS = 64
# Numba would compile a function once more for a literal.
FIRST: Any = np.int64(0)


@helper
def evaluate(
    subsets: Subsets,
    n_rows: int,
    width: int,
    n_columns: int,
    weights: np.ndarray,
    gradient: np.ndarray,
    keep_curvatures: bool,
) -> Lanes:
    """Return the loss and fill the gradient. A row's curvature is kept from its stiffest lane."""
    matrix, scratch = subsets.matrix, subsets.scratch
    penalty, loss = load(subsets.penalty, 0), spread(0.0)
    for at in range(width):
        store(gradient, at, 0.0)
    for at in range(width, n_columns * width):
        weight = load(weights, at)
        store(gradient, at, penalty * weight)
        loss += weight * weight
    loss *= 0.5 * penalty
    for start in range(0, n_rows, ROWS_A_PASS):
        stop = min(n_rows, start + ROWS_A_PASS)
        multiply(matrix, start, stop, FIRST, n_columns, width, weights, scratch)
        if width == 1:
            loss += _binary_loss(subsets, start, stop, keep_curvatures)
        else:
            loss += _multinomial_loss(subsets, start, stop, width, keep_curvatures)
        add_transposed(matrix, start, stop, n_columns, width, scratch, gradient)
    return loss


@inline
def _binary_loss(subsets: Subsets, start: int, stop: int, keep_curvatures: bool) -> Lanes:
    """Turns the logits in `scratch` into the loss's slopes."""
    _, labels, members, _, class_weights, curvatures, scratch, row_weights = subsets
    loss, weighted = spread(0.0), len(row_weights) > 0
    negatives = positives = spread(1.0)
    for row in range(start, stop):
        label, inside = labels[row], from_bits(members[row])
        sign, weight = 1.0 - 2 * label, where(inside, load(class_weights, label), 0.0)
        if weighted:
            weight *= row_weights[row]
        against = sign * load(scratch, row - start)
        odds = exp(0 - absolute(against))
        wrong = where(against > 0, 1.0, odds) / (1 + odds)
        store(scratch, row - start, sign * weight * wrong)
        loss += weight * maximum(against, 0.0)
        if weighted:
            loss += weight * log(1 + odds)
        else:
            # Rows that weigh alike share one logarithm, of their product.
            odds = where(inside, odds, 0.0)
            negatives += negatives * odds * (1 - label)
            positives += positives * odds * label
        if keep_curvatures:
            curvatures[row] = largest(weight * wrong * (1 - wrong))
    return loss + load(class_weights, 0) * log(negatives) + load(class_weights, 1) * log(positives)


@inline
def _multinomial_loss(
    subsets: Subsets, start: int, stop: int, width: int, keep_curvatures: bool
) -> Lanes:
    """Turns the logits in `scratch` into the loss's slopes."""
    _, labels, members, _, class_weights, curvatures, scratch, row_weights = subsets
    loss = spread(0.0)
    for row in range(start, stop):
        top, at = spread(IMPOSSIBLE), (row - start) * width
        for label in range(width):
            logit = where(load(class_weights, label), load(scratch, at + label), IMPOSSIBLE)
            store(scratch, at + label, logit)
            top = maximum(top, logit)
        shortfall, total = top - load(scratch, at + labels[row]), spread(0.0)
        for label in range(width):
            # Any smaller, and products of these would be subnormal, which is slow.
            odds = exp(maximum(load(scratch, at + label) - top, -100.0))
            store(scratch, at + label, odds)
            total += odds
        weight = where(from_bits(members[row]), load(class_weights, labels[row]), 0.0)
        if len(row_weights):
            weight *= row_weights[row]
        loss += weight * (shortfall + log(total))
        share = 1 / total
        for label in range(width):
            chance = where(load(class_weights, label), load(scratch, at + label) * share, 0.0)
            if keep_curvatures:
                curvatures[row * width + label] = largest(weight * chance * (1 - chance))
            store(scratch, at + label, weight * (chance - np.float64(label == labels[row])))
    return loss
