"""Metrics of how the rows are ranked: areas under the ROC and precision-recall curves."""

import numpy as np

from dataworth.compute.simd.compiling import ZERO, helper, kernel
from dataworth.compute.simd.lanes import (
    LANES,
    Lanes,
    bits_and,
    bits_or,
    empty_lanes,
    load,
    maximum,
    minimum,
    shift_left,
    spread,
    store,
    where,
)
from dataworth.compute.simd.sorting import sort

_LARGEST = float(np.finfo(np.float64).max)


@helper
def _area(keys: np.ndarray, count: int, n_positives: int, of_precision: bool) -> Lanes:
    """From sorted keys whose last bit marks the positives. In the ROC, a tied pair counts half."""
    positives = total = previous = spread(0.0)
    positives_below = negatives_below = spread(0.0)
    for at in range(count):
        key = load(keys, at)
        # Moved to the lowest bit of the exponent, the mark is a positive number.
        positive = shift_left(bits_and(key, 1), 52) > 0
        score = bits_and(key, ~1)
        tied = score == previous
        positives_below = where(tied, positives_below, positives)
        negatives_below = where(tied, negatives_below, at - positives)
        if of_precision:
            chosen = count - positives_below - negatives_below
            total += positive * (n_positives - positives_below) / chosen
        else:
            total += where(positive, negatives_below, 0 - positives_below)
        positives, previous = positives + positive, score
    if of_precision:
        return total / n_positives
    return 0.5 + total / (2 * n_positives * (count - n_positives))


@kernel
def mean_area(
    outputs: np.ndarray, y: np.ndarray, classes: np.ndarray, of_precision: bool
) -> np.ndarray:
    """The mean over `classes` of each one's AUC, or average precision, against the rest."""
    n_blocks, n_rows, width, _ = outputs.shape
    room = 8
    while room < n_rows:
        room *= 2
    keys, areas = empty_lanes(room), np.zeros(n_blocks * LANES)
    for at in range(n_rows, room):
        store(keys, at, _LARGEST)
    for block in range(n_blocks):
        for positive in classes:
            first, n_positives = block * n_rows * width + min(positive, width - 1), ZERO
            sign = -1.0 if width == 1 and positive == 0 else 1.0
            for row in range(n_rows):
                score = maximum(minimum(sign * load(outputs, first + row * width), 1e300), -1e300)
                store(keys, row, bits_or(bits_and(score, ~1), y[row] == positive))
                n_positives += y[row] == positive
            sort(keys, n_rows)
            area = _area(keys, n_rows, n_positives, of_precision)
            store(areas, block, load(areas, block) + area / len(classes))
    return areas
