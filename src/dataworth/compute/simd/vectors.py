"""Arithmetic on vectors of lanes, for searches that go on in each lane apart."""

import numpy as np

from dataworth.compute.simd.compiling import inline
from dataworth.compute.simd.lanes import Lanes, largest, load, spread, store


@inline
def dot(a: np.ndarray, b: np.ndarray, start: int, stop: int) -> Lanes:
    even = odd = spread(0.0)
    for at in range(start, stop - 1, 2):
        even += load(a, at) * load(b, at)
        odd += load(a, at + 1) * load(b, at + 1)
    if (stop - start) % 2:
        even += load(a, stop - 1) * load(b, stop - 1)
    return even + odd


@inline
def add_scaled(result: np.ndarray, a: np.ndarray, scale: Lanes, b: np.ndarray, count: int) -> None:
    for at in range(count):
        store(result, at, load(a, at) + scale * load(b, at))


@inline
def all_hold(condition: Lanes) -> bool:
    return largest(1 - condition) == 0
