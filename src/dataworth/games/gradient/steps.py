"""Kernels that take gradient steps in a linear model, or one with a hidden layer of ReLUs.

A step on row x changes the first layer's weights by the outer product of x and a vector u. That
changes its outputs on a validation row v by (x . v) u, so the validation rows never pass through
the first layer again, and scoring a step costs the same however many columns there are.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dataworth.compute.simd import compiling
from dataworth.compute.simd.lanes import LANES

kernel = partial(compiling.kernel, fastmath={"contract"})
helper = partial(compiling.helper, fastmath={"contract"})

TILE = 128  # validation rows transposed at once
ZERO, ONE = np.float32(0), np.float32(1)


class Data(NamedTuple):
    """The training rows in CSR form, with a column of ones, and the fields of their Objective."""

    starts: np.ndarray
    columns: np.ndarray
    entries: np.ndarray
    targets: np.ndarray
    is_regression: bool
    centre: float
    scale: float
    limit: np.float32


class Models(NamedTuple):
    """One model an ordering. Each layer has its biases last."""

    orders: np.ndarray  # (models, depth)
    rates: np.ndarray  # (models, 2): for the first layer and for the head
    weights: np.ndarray  # (models, columns + 1, units)
    head: np.ndarray  # (models, units + 1, outputs); a linear model's has no rows


@helper
def _to_slope(outputs: np.ndarray, target: float, is_regression: bool) -> None:
    """Turns one row's outputs into the loss's derivative with respect to them."""
    if is_regression:
        outputs[0] = 2 * (outputs[0] - target)
    elif len(outputs) == 1:
        outputs[0] = ONE / (ONE + np.exp(-outputs[0])) - target
    else:
        largest, total = outputs[0], ZERO
        for index in range(len(outputs)):
            largest = max(largest, outputs[index])
        for index in range(len(outputs)):
            outputs[index] = np.exp(outputs[index] - largest)
            total += outputs[index]
        for index in range(len(outputs)):
            outputs[index] /= total
        outputs[int(target)] -= ONE


@helper
def _step(
    data: Data, models: Models, model: int, row: int, change: np.ndarray, slope: np.ndarray
) -> None:
    """One gradient step, which leaves its vector u in `change`."""
    weights, head = models.weights[model], models.head[model]
    rate, head_rate = models.rates[model, 0], models.rates[model, 1]
    units, n_outputs = len(change), len(slope)
    change[:] = 0
    for at in range(data.starts[row], data.starts[row + 1]):
        column, entry = data.columns[at], data.entries[at]
        for unit in range(units):
            change[unit] += entry * weights[column, unit]
    if len(head) == 0:
        _to_slope(change, data.targets[row], data.is_regression)
        for unit in range(units):
            change[unit] *= -rate
    else:
        for output in range(n_outputs):
            total = head[units, output]
            for unit in range(units):
                total += max(change[unit], ZERO) * head[unit, output]
            slope[output] = total
        _to_slope(slope, data.targets[row], data.is_regression)
        for unit in range(units):
            active, back = max(change[unit], ZERO), ZERO
            for output in range(n_outputs):
                back += head[unit, output] * slope[output]
                head[unit, output] -= head_rate * slope[output] * active
            change[unit] = -rate * back if active > 0 else ZERO
        for output in range(n_outputs):
            head[units, output] -= head_rate * slope[output]
    for at in range(data.starts[row], data.starts[row + 1]):
        column, entry = data.columns[at], data.entries[at]
        for unit in range(units):
            weights[column, unit] += entry * change[unit]


@kernel
def train(data: Data, models: Models, n_steps: int) -> None:
    """The first steps of each ordering, which nobody scores."""
    change = np.empty(models.weights.shape[2], np.float32)
    slope = np.empty(models.head.shape[2], np.float32)
    for model in range(len(models.orders)):
        for row in models.orders[model, :n_steps]:
            _step(data, models, model, row, change, slope)


@helper
def _follow(state: np.ndarray, change: np.ndarray, products: np.ndarray) -> None:
    for unit in range(len(change)):
        amount = change[unit]
        if amount != 0:
            for row in range(len(products)):
                state[unit, row] += amount * products[row]


@helper
def _predict(state: np.ndarray, head: np.ndarray, limit: float, outputs: np.ndarray) -> bool:
    """Fills outputs (k, validation rows). Those that have diverged become 0, to spare scorers."""
    units, n_valid = state.shape
    diverged = False
    for output in range(len(outputs)):
        if len(head) == 0:
            for row in range(n_valid):
                outputs[output, row] = state[output, row]
        else:
            outputs[output] = head[units, output]
            for unit in range(units):
                weight = head[unit, output]
                for row in range(n_valid):
                    outputs[output, row] += weight * max(state[unit, row], ZERO)
        for row in range(n_valid):
            diverged |= not abs(outputs[output, row]) < limit
    if diverged:
        outputs[:] = 0
    return diverged


@helper
def _to_lanes(outputs: np.ndarray, data: Data, scratch: np.ndarray, block: np.ndarray) -> None:
    """From (lanes, k, rows) to a flat (rows, k, lanes), in the target's own units."""
    _, width, n_valid = outputs.shape
    for low in range(0, n_valid, TILE):
        n_rows, start = min(TILE, n_valid - low), np.uint64(low)
        if width == 1:  # a constant stride lets the compiler transpose in registers
            for row in range(n_rows):
                for lane in range(LANES):
                    scratch[row * LANES + lane] = outputs[lane, 0, start + np.uint64(row)]
        else:
            for row in range(n_rows):
                for output in range(width):
                    at = (row * width + output) * LANES
                    for lane in range(LANES):
                        scratch[at + lane] = outputs[lane, output, low + row]
        # Widening in a pass of its own is twice as fast as while transposing.
        tile = block[low * width * LANES :]
        for at in range(n_rows * width * LANES):
            tile[at] = scratch[at] * data.scale + data.centre


@kernel
def advance(
    data: Data,
    models: Models,
    state: np.ndarray,
    products: np.ndarray,
    slots: np.ndarray,
    first: int,
    start: int,
    stop: int,
    blocks: np.ndarray,
) -> np.ndarray:
    """Fills `blocks` with each model's outputs after start..stop-1 steps; says which diverged.

    `state` (models, units, validation rows) is the first layer's output, first computed after
    `first` steps. A training row's products with the validation rows are `products[slots[row]]`.
    """
    n_models, units, n_valid = state.shape
    n_outputs = models.head.shape[2]
    change, slope = np.empty(units, np.float32), np.empty(n_outputs, np.float32)
    outputs = np.zeros((LANES, n_outputs, n_valid), np.float32)
    scratch = np.empty(TILE * n_outputs * LANES, np.float32)
    diverged = np.empty(n_models * (stop - start), np.bool_)
    at = 0
    for model in range(n_models):
        own, head = state[model], models.head[model]
        for done in range(start, stop):
            if done > first:
                row = models.orders[model, done - 1]
                _step(data, models, model, row, change, slope)
                _follow(own, change, products[slots[row]])
            diverged[at] = _predict(own, head, data.limit, outputs[at % LANES])
            at += 1
            if at % LANES == 0 or at == len(diverged):
                _to_lanes(outputs, data, scratch, blocks[(at - 1) // LANES])
    return diverged
