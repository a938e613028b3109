"""A sorting network. It has no branches, so all lanes sort together."""

import numpy as np

from dataworth.compute.simd.compiling import ONE, helper, inline
from dataworth.compute.simd.lanes import LANES, Lanes, load, maximum, minimum, store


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
def sort(keys: np.ndarray, count: int) -> None:
    """Bitonic sort. Keys past `count`, up to a power of two, must be the largest."""
    for at in range(0, count, 4):
        a, b = _order(load(keys, at), load(keys, at + 1))
        d, c = _order(load(keys, at + 2), load(keys, at + 3))
        _store_four(keys, at, ONE, _merge_four(a, b, c, d))
    # Each run is merged as soon as its halves are sorted, while they are still in the cache.
    for end in range(8, len(keys) // LANES + 1, 8):
        size = 8 * ONE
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
            _store_four(keys, at, ONE, _merge_four(a, b, c, d))
