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
# Vectors that a group of five classes may read past the end of an array.
SPARE = 4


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
    _, _, _, labels, sizes, _, class_weights, curvatures, scratch = subsets
    for first in range(0, width, 5):
        _five_logits(subsets, start, stop, width, first, weights)
    size, loss = load(sizes, 0), spread(0.0)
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
        weight, share = where(size > row, load(class_weights, labels[row]), 0.0), 1 / total
        loss += weight * (shortfall + log(total))
        for label in range(width):
            chance = where(load(class_weights, label), load(scratch, at + label) * share, 0.0)
            if watched >= 0:
                curvatures[row * width + label] = lane(weight * chance * (1 - chance), watched)
            store(scratch, at + label, weight * (chance - np.float64(label == labels[row])))
    for first in range(0, width, 5):
        _five_gradients(subsets, start, stop, width, first, gradient)
    return loss


# Five classes at a time stay in registers, and their weights in the nearest cache.
@inline
def _five_logits(
    subsets: Subsets, start: int, stop: int, width: int, first: int, weights: np.ndarray
) -> None:
    starts, columns, values, _, _, _, _, _, scratch = subsets
    # A last, short group reads past its classes, into the next column or the spare room.
    for row in range(start, stop):
        a = b = c = d = e = spread(0.0)
        for cell in range(starts[row], starts[row + 1]):
            value, at = values[cell], columns[cell] * width + first
            a += value * load(weights, at)
            b += value * load(weights, at + 1)
            c += value * load(weights, at + 2)
            d += value * load(weights, at + 3)
            e += value * load(weights, at + 4)
        for offset, logit in enumerate((a, b, c, d, e)):
            if first + offset < width:
                store(scratch, (row - start) * width + first + offset, logit)


@inline
def _five_gradients(
    subsets: Subsets, start: int, stop: int, width: int, first: int, gradient: np.ndarray
) -> None:
    starts, columns, values, _, _, _, _, _, scratch = subsets
    for row in range(start, stop):
        at = (row - start) * width + first
        a, b, c = load(scratch, at), load(scratch, at + 1), load(scratch, at + 2)
        d, e = load(scratch, at + 3), load(scratch, at + 4)
        for cell in range(starts[row], starts[row + 1]):
            value, at = values[cell], columns[cell] * width + first
            for offset, residual in enumerate((a, b, c, d, e)):
                if first + offset < width:
                    store(gradient, at + offset, load(gradient, at + offset) + value * residual)
