"""The penalised loss of eight subsets, with its gradient.

Weights lie column by column, with a column's classes side by side, and column 0 the intercept.
"""

import numpy as np

from dataworth.compute.simd.compiling import ZERO, helper, inline
from dataworth.compute.simd.elementary import exp, log, rough_exp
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
from dataworth.games.learners.kernels.logistic.rounded import (
    add_rounded_gradient,
    round_weights,
    rounded_logits,
)
from dataworth.games.learners.kernels.logistic.subsets import Subsets

# These rows stay in the cache between passes, and a product of their odds cannot overflow.
ROWS_A_PASS = 64


@helper
def evaluate(
    subsets: Subsets,
    n_rows: int,
    width: int,
    n_columns: int,
    weights: np.ndarray,
    gradient: np.ndarray,
    keep_curvatures: bool,
    rounding: bool,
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
    if rounding:
        round_weights(weights, n_columns, width, subsets.rounded)
    for start in range(0, n_rows, ROWS_A_PASS):
        stop = min(n_rows, start + ROWS_A_PASS)
        if not holds_any(subsets, start, stop):
            continue
        if rounding:
            rounded_logits(subsets.rounded, start, stop, n_columns, width, scratch)
        else:
            multiply(matrix, start, stop, ZERO, n_columns, width, weights, scratch)
        if width == 1:
            loss += _binary_loss(subsets, start, stop, keep_curvatures)
        else:
            loss += _multinomial_loss(subsets, start, stop, width, keep_curvatures, rounding)
        if rounding:
            add_rounded_gradient(subsets.rounded, start, stop, n_columns, width, scratch, gradient)
        else:
            add_transposed(matrix, start, stop, n_columns, width, scratch, gradient)
    return loss


@inline
def holds_any(subsets: Subsets, start: int, stop: int) -> bool:
    """Whether any lane holds any of these rows."""
    for row in range(start, stop):  # noqa: SIM110 (Numba has no generators)
        if subsets.members[row]:
            return True
    return False


@inline
def _binary_loss(subsets: Subsets, start: int, stop: int, keep_curvatures: bool) -> Lanes:
    """Turns the logits in `scratch` into the loss's slopes."""
    _, labels, members, _, class_weights, curvatures, scratch, row_weights, _ = subsets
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
    subsets: Subsets, start: int, stop: int, width: int, keep_curvatures: bool, rounding: bool
) -> Lanes:
    """Turns the logits in `scratch` into the loss's slopes.

    Each loop is short, so that the processor can work on several of its turns at once.
    """
    _, labels, _, _, class_weights, curvatures, scratch, _, _ = subsets
    loss, n_logits = spread(0.0), (stop - start) * width
    for row in range(start, stop):
        top, at = spread(IMPOSSIBLE), (row - start) * width
        for label in range(width):
            logit = where(load(class_weights, label), load(scratch, at + label), IMPOSSIBLE)
            store(scratch, at + label, logit)
            top = maximum(top, logit)
        loss += _weight(subsets, row) * (top - load(scratch, at + labels[row]))
        for label in range(width):
            # Any smaller, and products of their odds would be subnormal, which is slow.
            store(scratch, at + label, maximum(load(scratch, at + label) - top, -100.0))
    for at in range(n_logits):
        store(scratch, at, rough_exp(load(scratch, at)) if rounding else exp(load(scratch, at)))
    for row in range(start, stop):
        total, at = spread(0.0), (row - start) * width
        for label in range(width):
            total += load(scratch, at + label)
        store(scratch, n_logits + row - start, total)
    for row in range(start, stop):
        total = load(scratch, n_logits + row - start)
        loss += _weight(subsets, row) * log(total)
        store(scratch, n_logits + row - start, 1 / total)
    for row in range(start, stop):
        weight, at = _weight(subsets, row), (row - start) * width
        share = load(scratch, n_logits + row - start)
        for label in range(width):
            chance = where(load(class_weights, label), load(scratch, at + label) * share, 0.0)
            if keep_curvatures:
                curvatures[row * width + label] = largest(weight * chance * (1 - chance))
            store(scratch, at + label, weight * chance)
        store(scratch, at + labels[row], load(scratch, at + labels[row]) - weight)
    return loss


@inline
def _weight(subsets: Subsets, row: int) -> Lanes:
    of_class = load(subsets.class_weights, subsets.labels[row])
    weight = where(from_bits(subsets.members[row]), of_class, 0.0)
    return weight * subsets.row_weights[row] if len(subsets.row_weights) else weight
