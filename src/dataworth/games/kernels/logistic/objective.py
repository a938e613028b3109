"""The penalised loss of eight nested subsets, with its gradient.

Weights lie column by column, with a column's classes side by side, and column 0 the intercept.
"""

from typing import NamedTuple

import numpy as np

from dataworth.games.kernels.linear import IMPOSSIBLE
from dataworth.games.lanes import (
    Lanes,
    absolute,
    exp,
    helper,
    inline,
    lane,
    load,
    log,
    maximum,
    spread,
    store,
    where,
)

# The logarithm is taken of a product over this many rows, which cannot overflow.
ROWS_A_LOGARITHM = 64


class Subsets(NamedTuple):
    """One ordering's rows, with columns numbered as they first appear, and the lanes' prefixes.

    `sizes`, `penalty` and each class of `class_weights` hold one vector. A class weight is 0 where
    the class is absent. `curvatures` is kept for the preconditioner; `scratch` is work space.
    """

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    sizes: np.ndarray
    penalty: np.ndarray
    class_weights: np.ndarray
    curvatures: np.ndarray
    scratch: np.ndarray


@helper
def evaluate(
    subsets: Subsets,
    n_rows: int,
    width: int,
    n_weights: int,
    weights: np.ndarray,
    gradient: np.ndarray,
    watched: int,
) -> Lanes:
    """Return the loss and fill the gradient. Curvatures are kept for the lane `watched`, if any."""
    penalty, loss = load(subsets.penalty, 0), spread(0.0)
    for at in range(width):
        store(gradient, at, 0.0)
    for at in range(width, n_weights):
        weight = load(weights, at)
        store(gradient, at, penalty * weight)
        loss += weight * weight
    loss *= 0.5 * penalty
    for start in range(0, n_rows, ROWS_A_LOGARITHM):
        stop = min(n_rows, start + ROWS_A_LOGARITHM)
        if width == 1:
            loss += _add_binary(subsets, start, stop, weights, gradient, watched)
        else:
            loss += _add_multinomial(subsets, start, stop, width, weights, gradient, watched)
    return loss


@inline
def _add_binary(
    subsets: Subsets, start: int, stop: int, weights: np.ndarray, gradient: np.ndarray, watched: int
) -> Lanes:
    """In three passes over the rows, so that no long chain of dependent steps stalls one."""
    starts, columns, values, labels, sizes, _, class_weights, curvatures, scratch = subsets
    for row in range(start, stop):
        logit = spread(0.0)
        for cell in range(starts[row], starts[row + 1]):
            logit += values[cell] * load(weights, columns[cell])
        store(scratch, row - start, logit)
    size, loss = load(sizes, 0), spread(0.0)
    negatives = positives = spread(1.0)
    for row in range(start, stop):
        label, inside = labels[row], size > row
        sign, weight = 1.0 - 2 * label, where(inside, load(class_weights, label), 0.0)
        against = sign * load(scratch, row - start)
        odds = exp(0 - absolute(against))
        wrong = where(against > 0, 1.0, odds) / (1 + odds)
        store(scratch, row - start, sign * weight * wrong)
        loss += weight * maximum(against, 0.0)
        odds = where(inside, odds, 0.0)
        negatives += negatives * odds * (1 - label)
        positives += positives * odds * label
        if watched >= 0:
            curvatures[row] = lane(weight * wrong * (1 - wrong), watched)
    for row in range(start, stop):
        residual = load(scratch, row - start)
        for cell in range(starts[row], starts[row + 1]):
            store(gradient, columns[cell], load(gradient, columns[cell]) + values[cell] * residual)
    return loss + load(class_weights, 0) * log(negatives) + load(class_weights, 1) * log(positives)


@inline
def _add_multinomial(
    subsets: Subsets,
    start: int,
    stop: int,
    width: int,
    weights: np.ndarray,
    gradient: np.ndarray,
    watched: int,
) -> Lanes:
    starts, columns, values, labels, sizes, _, class_weights, curvatures, scratch = subsets
    size, loss = load(sizes, 0), spread(0.0)
    for row in range(start, stop):
        top = spread(IMPOSSIBLE)
        for label in range(width):
            logit = where(load(class_weights, label), 0.0, IMPOSSIBLE)
            for cell in range(starts[row], starts[row + 1]):
                logit += values[cell] * load(weights, columns[cell] * width + label)
            store(scratch, label, logit)
            top = maximum(top, logit)
        shortfall, total = top - load(scratch, labels[row]), spread(0.0)
        for label in range(width):
            odds = exp(load(scratch, label) - top)
            store(scratch, label, odds)
            total += odds
        weight, share = where(size > row, load(class_weights, labels[row]), 0.0), 1 / total
        loss += weight * (shortfall + log(total))
        for label in range(width):
            chance = where(load(class_weights, label), load(scratch, label) * share, 0.0)
            if watched >= 0:
                curvatures[row * width + label] = lane(weight * chance * (1 - chance), watched)
            residual = weight * (chance - np.float64(label == labels[row]))
            for cell in range(starts[row], starts[row + 1]):
                at = columns[cell] * width + label
                store(gradient, at, load(gradient, at) + values[cell] * residual)
    return loss
