"""Area under the ROC curve, by a sorting network: it has no branches, so lanes sort together."""

import numpy as np

from dataworth.games.simd.compiling import helper, inline, kernel
from dataworth.games.simd.lanes import (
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

_LARGEST = float(np.finfo(np.float64).max)


@inline
def _order(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return minimum(a, b), maximum(b, a)


@inline
def _merge_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, ...]:
    (a, c), (b, d) = _order(a, c), _order(b, d)
    (a, b), (c, d) = _order(a, b), _order(c, d)
    return a, b, c, d


@inline
def _store_four(keys: np.ndarray, at: int, step: int, four: tuple[Lanes, ...]) -> None:
    store(keys, at, four[0])
    store(keys, at + step, four[1])
    store(keys, at + 2 * step, four[2])
    store(keys, at + 3 * step, four[3])


@inline
def _merge_eight(keys: np.ndarray, low: int, high: int, step: int, mirrored: bool) -> None:
    """Three stages of a bitonic merge on two runs of four keys, held in registers throughout."""
    start, stride = (high + 3 * step, -step) if mirrored else (high, step)
    a, e = _order(load(keys, low), load(keys, start))
    b, f = _order(load(keys, low + step), load(keys, start + stride))
    c, g = _order(load(keys, low + 2 * step), load(keys, start + 2 * stride))
    d, h = _order(load(keys, low + 3 * step), load(keys, start + 3 * stride))
    _store_four(keys, low, step, _merge_four(a, b, c, d))
    _store_four(keys, high, step, _merge_four(e, f, g, h))


@helper
def _sort(keys: np.ndarray, count: int) -> None:
    """Bitonic sort. Keys past `count`, up to a power of two, must be the largest."""
    for at in range(0, count, 4):
        a, b = _order(load(keys, at), load(keys, at + 1))
        d, c = _order(load(keys, at + 2), load(keys, at + 3))
        _store_four(keys, at, 1, _merge_four(a, b, c, d))
    # Each run is merged as soon as its halves are sorted, while they are still in the cache.
    for end in range(8, len(keys) // LANES + 1, 8):
        size = 8
        while end % size == 0:
            if end - size // 2 < count:
                _merge(keys, end - size, size, count)
            size *= 2


@inline
def _merge(keys: np.ndarray, start: int, size: int, count: int) -> None:
    step = size // 8
    for offset in range(step):
        _merge_eight(keys, start + offset, start + 5 * step - 1 - offset, step, True)
    stop = min(start + size, count)
    while step >= 8:
        step //= 8
        for run in range(start, stop, 8 * step):
            for at in range(run, run + step):
                _merge_eight(keys, at, at + 4 * step, step, False)
    if step > 1:
        for at in range(start, stop, 4):
            a, b, c, d = load(keys, at), load(keys, at + 1), load(keys, at + 2), load(keys, at + 3)
            _store_four(keys, at, 1, _merge_four(a, b, c, d))


@helper
def _area(keys: np.ndarray, count: int) -> Lanes:
    """From sorted keys whose last bit marks the positives. A tied pair counts half."""
    positives = lead = previous = spread(0.0)
    positives_below = negatives_below = spread(0.0)
    for at in range(count):
        key = load(keys, at)
        # Moved to the lowest bit of the exponent, the mark is a positive number.
        positive = shift_left(bits_and(key, 1), 52) > 0
        score = bits_and(key, ~1)
        tied = score == previous
        positives_below = where(tied, positives_below, positives)
        negatives_below = where(tied, negatives_below, at - positives)
        lead += where(positive, negatives_below, 0 - positives_below)
        positives, previous = positives + positive, score
    return 0.5 + lead / (2 * positives * (count - positives))


@kernel
def mean_auc(outputs: np.ndarray, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The mean over `classes` of each one's area against the rest."""
    n_blocks, n_rows, width, _ = outputs.shape
    room = 8
    while room < n_rows:
        room *= 2
    keys, areas = empty_lanes(room), np.zeros(n_blocks * LANES)
    for at in range(n_rows, room):
        store(keys, at, _LARGEST)
    for block in range(n_blocks):
        for positive in classes:
            first = block * n_rows * width + min(positive, width - 1)
            for row in range(n_rows):
                score = maximum(minimum(load(outputs, first + row * width), 1e300), -1e300)
                store(keys, row, bits_or(bits_and(score, ~1), y[row] == positive))
            _sort(keys, n_rows)
            store(areas, block, load(areas, block) + _area(keys, n_rows) / len(classes))
    return areas
