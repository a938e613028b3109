"""L-BFGS on the loss of the class noise. SciPy's spends longer on a step than the loss takes."""

from functools import partial

import numpy as np

from dataworth.cleaning.kernels.chances import Prior, Room, Rows, loss_at
from dataworth.compute.simd.compiling import helper, kernel

MEMORY = 10
TOLERANCE = 1e-6  # of the loss, relative to its size
SUFFICIENT_DECREASE, MOST_HALVINGS = 1e-4, 30


@kernel
def descend(
    point: np.ndarray,
    most_steps: int,
    rows: Rows,
    prior: Prior,
    room: Room,
    work: np.ndarray,
    shares: np.ndarray,
) -> float:
    """Moves `point` downhill, and returns its loss. With no step, `room` describes that point.

    `work` is zeros, (2, MEMORY + 2, parameters), and `shares` has room for MEMORY numbers. The
    first parameters are the judges' weights, which stay at 0 or above: a negative one would read
    a row's own label out of its leave-one-out prediction.
    """
    moves, changes = work[0], work[1]
    gradient, direction, trial = moves[MEMORY], moves[MEMORY + 1], changes[MEMORY]
    n_judges, n_moves, loss = len(rows.votes), 0, np.inf
    for step in range(most_steps + 1):
        length, reached = 1.0, loss
        for _ in range(MOST_HALVINGS):
            promised = 0.0
            for at in range(len(point)):
                moved = point[at] + length * direction[at]
                trial[at] = max(moved, 0.0) if at < n_judges else moved
                promised += (trial[at] - point[at]) * gradient[at]
            reached = loss_at(trial, rows, prior, room)
            if reached <= loss + SUFFICIENT_DECREASE * min(promised, 0.0):
                break
            length /= 2
        move, change = moves[n_moves % MEMORY], changes[n_moves % MEMORY]
        for at in range(len(point)):
            is_held = at < n_judges and trial[at] == 0 and room.gradient[at] > 0
            slope = 0.0 if is_held else room.gradient[at]
            move[at], change[at] = trial[at] - point[at], slope - gradient[at]
            point[at], gradient[at] = trial[at], slope
        gain, loss = loss - reached, reached
        if gain <= TOLERANCE * max(loss, 1.0):
            break
        # The loss is not convex. Where it bends down, the moves so far say nothing of its shape.
        n_moves = n_moves + 1 if step and _dot(move, change) > 0 else 0
        _find_direction(direction, gradient, moves, changes, n_moves, shares)
        for at in range(n_judges):
            direction[at] *= gradient[at] != 0
    return loss


@helper
def _find_direction(
    direction: np.ndarray,
    gradient: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    n_moves: int,
    shares: np.ndarray,
) -> None:
    """The two-loop recursion. Without a move to learn from, the step has a length of 1."""
    for at in range(len(direction)):
        direction[at] = -gradient[at]
    oldest, scale = max(0, n_moves - MEMORY), 1 / max(np.sqrt(_dot(gradient, gradient)), 1e-9)
    for number in range(n_moves - 1, oldest - 1, -1):
        move, change = moves[number % MEMORY], changes[number % MEMORY]
        shares[number % MEMORY] = share = _dot(move, direction) / _dot(move, change)
        for at in range(len(direction)):
            direction[at] -= share * change[at]
        if number == n_moves - 1:
            scale = _dot(move, change) / _dot(change, change)
    for at in range(len(direction)):
        direction[at] *= scale
    for number in range(oldest, n_moves):
        move, change = moves[number % MEMORY], changes[number % MEMORY]
        share = shares[number % MEMORY] - _dot(change, direction) / _dot(move, change)
        for at in range(len(direction)):
            direction[at] += share * move[at]


@partial(helper, fastmath={"reassoc"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total
