"""Preconditioned L-BFGS, with each lane on a search of its own."""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.compiling import ZERO, helper, inline
from dataworth.compute.simd.lanes import (
    Lanes,
    absolute,
    load,
    maximum,
    minimum,
    spread,
    store,
    where,
)
from dataworth.compute.simd.vectors import add_scaled, all_hold, dot
from dataworth.games.learners.kernels.logistic.objective import evaluate
from dataworth.games.learners.kernels.logistic.preconditioner import Preconditioner, precondition
from dataworth.games.learners.kernels.logistic.subsets import Subsets

MEMORY = 6
MOVES_A_SCALE = 3
SKIP = np.bool_(False)
SUFFICIENT_DECREASE = 1e-4
# The share of the loss by which float32 products may move it.
ROUNDED_LOSS = 1e-6


class Search(NamedTuple):
    """Work space. `steps` and `changes` hold the last moves of weights and gradient, a row each."""

    weights: np.ndarray
    gradient: np.ndarray
    trial: np.ndarray
    trial_gradient: np.ndarray
    direction: np.ndarray
    steps: np.ndarray
    changes: np.ndarray
    coefficients: np.ndarray
    inverse: Preconditioner


@inline
def _find_direction(
    subsets: Subsets,
    search: Search,
    n_factored: int,
    width: int,
    n_weights: int,
    n_moves: int,
    scale: Lanes,
) -> None:
    """The two-loop recursion. `coefficients` holds each move's 1/curvature, then its share."""
    direction, steps, changes, coefficients = (
        search.direction,
        search.steps,
        search.changes,
        search.coefficients,
    )
    oldest = max(0, n_moves - MEMORY)
    for at in range(n_weights):
        store(direction, at, load(search.gradient, at))
    for move in range(n_moves - 1, oldest - 1, -1):
        slot = move % MEMORY
        share = load(coefficients, slot) * dot(steps[slot], direction, ZERO, n_weights)
        store(coefficients, MEMORY + slot, share)
        add_scaled(direction, direction, 0 - share, changes[slot], n_weights)
    precondition(subsets, search.inverse, n_factored, width, n_weights, direction, direction)
    for at in range(n_weights):
        store(direction, at, load(direction, at) * scale)
    for move in range(oldest, n_moves):
        slot = move % MEMORY
        excess = load(coefficients, slot) * dot(changes[slot], direction, ZERO, n_weights)
        add_scaled(
            direction, direction, load(coefficients, MEMORY + slot) - excess, steps[slot], n_weights
        )


@helper
def descend(
    subsets: Subsets,
    search: Search,
    loss: Lanes,
    n_rows: int,
    n_factored: int,
    width: int,
    n_columns: int,
    tolerance: float,
    patience: int,
    may_round: bool,
) -> tuple[bool, int]:
    """Go on from `search.weights`, whose loss and gradient are known, for `patience` evaluations.

    Returns whether every lane has converged, and the evaluations used. A lane has converged when
    the loss left to gain is `tolerance` times the penalty term, which keeps the error relative to
    the weights however strong the penalty is. If it `may_round`, the search takes float32 products
    while that gain is far above their rounding.
    """
    weights, gradient, trial, trial_gradient, direction, steps, changes, coefficients, _ = search
    n_weights = n_columns * width
    penalty, scale, used, was_rounded = load(subsets.penalty, 0), spread(1.0), 0, False
    for n_moves in range(patience):
        _find_direction(subsets, search, n_factored, width, n_weights, n_moves, scale)
        slope = dot(gradient, direction, ZERO, n_weights)
        enough = tolerance * penalty * dot(weights, weights, width, n_weights) + 1e-22 * loss
        # A scale under 1 shortens the directions not explored yet, which would hide their gain.
        done = absolute(slope) <= enough * minimum(scale, 1.0)
        if all_hold(done):
            add_scaled(weights, weights, spread(-1.0), direction, n_weights)
            return True, used
        length = spread(1.0)
        rounding = may_round and all_hold(enough > subsets.rounded.least_gain * loss)
        slack = 1e-13 * (loss + n_rows) + (rounding or was_rounded) * ROUNDED_LOSS * loss
        while True:
            add_scaled(trial, weights, 0 - length, direction, n_weights)
            trial_loss = evaluate(
                subsets, n_rows, width, n_columns, trial, trial_gradient, SKIP, rounding
            )
            used += 1
            accepted = trial_loss <= loss - SUFFICIENT_DECREASE * length * slope + slack
            if all_hold(accepted):
                break
            if used > 2 * patience:
                return False, used
            # The lowest point of the parabola through both losses, within safe bounds.
            lowest = 0.5 * slope * length / (trial_loss - loss + slope * length)
            length = where(accepted, length, length * minimum(maximum(lowest, 0.05), 0.5))
        slot, loss, was_rounded = n_moves % MEMORY, trial_loss, rounding
        step, change = steps[slot], changes[slot]
        for at in range(n_weights):
            store(step, at, load(trial, at) - load(weights, at))
            store(change, at, load(trial_gradient, at) - load(gradient, at))
            store(weights, at, load(trial, at))
            store(gradient, at, load(trial_gradient, at))
        curvature = dot(step, change, ZERO, n_weights)
        usable = curvature > 1e-24 * loss
        store(coefficients, slot, where(usable, 1 / curvature, 0.0))
        # The latest move says how far the preconditioner understates curvature. Asking costs as
        # much as applying it, and the answer changes slowly.
        if not n_factored or n_moves % MOVES_A_SCALE == 0:
            precondition(subsets, search.inverse, n_factored, width, n_weights, change, trial)
            scale = where(usable, curvature / dot(change, trial, ZERO, n_weights), scale)
    return False, used
