"""The loss of the class noise, and its gradient: the pass over the rows that a fit repeats."""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.compiling import ZERO, helper, inline
from dataworth.compute.simd.elementary import exp, log
from dataworth.compute.simd.lanes import (
    LANES,
    Lanes,
    from_bits,
    load,
    maximum,
    minimum,
    spread,
    store,
    sum_lanes,
)

VALIDATION = 0  # the source of the validation rows; training rows have 1 and up
UNCHECKED = -1
TINY = 1e-300


class Rows(NamedTuple):
    """Each stands for `counts` rows, and has a `true` class if someone has checked it.

    Neighbours with the same label, source and true class are weighed eight at a time. So `votes`
    and `counts` end in eight spare rows.
    """

    votes: np.ndarray  # (judges, classes, rows)
    y: np.ndarray
    source: np.ndarray
    true: np.ndarray
    counts: np.ndarray


class Prior(NamedTuple):
    """The parameters add up to a flat table of logarithms, in lines with a cell for each class.

    The lines are each judge's weight, the classes' bias, each source's shift of them, each source's
    log-odds of an error, and the log-odds of each label given an error, in training rows and then
    in validation rows. To the `usual` table, each of `cells` adds one of `owners` times its factor.
    """

    usual: np.ndarray
    cells: np.ndarray
    owners: np.ndarray
    factors: np.ndarray
    pulls: np.ndarray  # each parameter's precision
    logistic: bool


class Room(NamedTuple):
    """What `loss_at` fills."""

    gradient: np.ndarray
    table: np.ndarray  # past the bias, what its logarithms stand for
    slopes: np.ndarray  # of the loss in each cell of the table, as eight parts
    truth: np.ndarray  # (classes, rows): the chance of the class, from the votes
    joint: np.ndarray  # the chance of the class and the row's label together
    rises: np.ndarray  # (classes, 8)


@helper
def loss_at(point: np.ndarray, rows: Rows, prior: Prior, room: Room) -> float:
    """The negative log posterior of the parameters."""
    n_judges, n_classes, _ = rows.votes.shape
    shifts, swaps = (n_judges + 1) * n_classes, len(room.table) - 2 * n_classes**2
    rates = (shifts + swaps) // 2
    for cell in range(len(room.table)):
        room.table[cell] = prior.usual[cell]
        store(room.slopes, cell, 0.0)
    for link in range(len(prior.cells)):
        room.table[prior.cells[link]] += point[prior.owners[link]] * prior.factors[link]
    _from_logarithms(room.table, n_classes, shifts, rates, swaps)
    losses, row = spread(0.0), ZERO
    while row < len(rows.y):
        label, source, true, end = rows.y[row], rows.source[row], rows.true[row], row + 1
        while end < min(row + LANES, len(rows.y)) and (
            rows.y[end] == label and rows.source[end] == source and rows.true[end] == true
        ):
            end += 1
        counts = load(rows.counts[row:], 0) * from_bits(np.uint8((1 << (end - row)) - 1))
        swap = swaps + (n_classes * (source == VALIDATION) + label) * n_classes
        lines = shifts + source * n_classes, rates + source * n_classes, swap
        losses += _weigh(rows.votes, row, counts, label, true, lines, prior.logistic, room)
        row = end
    _share_out_swaps(room, n_classes, swaps)
    loss = sum_lanes(losses)
    for at in range(len(point)):
        room.gradient[at] = prior.pulls[at] * point[at]
        loss += room.gradient[at] * point[at] / 2
    for link in range(len(prior.cells)):
        slope = sum_lanes(load(room.slopes, prior.cells[link]))
        room.gradient[prior.owners[link]] += slope * prior.factors[link]
    return loss


@inline
def _weigh(
    votes: np.ndarray,
    row: int,
    counts: Lanes,
    label: int,
    true: int,
    lines: tuple[int, int, int],
    logistic: bool,
    room: Room,
) -> Lanes:
    """The negative log-likelihood of eight rows. `lines` is where theirs start in the table."""
    (n_judges, n_classes, _), (shift, rate, swap) = votes.shape, lines
    _, table, slopes, truth, joint, rises = room
    bias, total, likelihood = n_judges * n_classes, spread(0.0), spread(0.0)
    for k in range(n_classes):
        score = spread(table[bias + k])
        for judge in range(n_judges):
            score += table[judge * n_classes + k] * load(votes[judge, k, row:], 0)
        height, rise = _link(score, logistic)
        store(truth[k, row:], 0, height * table[shift + k])
        store(rises, k, rise)
        total += height * table[shift + k]
    per_total = 1 / total
    for k in range(n_classes):
        chance = load(truth[k, row:], 0) * per_total + TINY
        written = 1 - table[rate + k] if k == label else table[rate + k] * table[swap + k]
        store(truth[k, row:], 0, chance)
        store(joint[k, row:], 0, chance * written + TINY)
        # Rows are checked for what they show, not for what they are, so that biases nothing.
        if true in (UNCHECKED, k):
            likelihood += chance * written + TINY
    per_likelihood = counts / likelihood
    for k in range(n_classes):
        posterior = load(joint[k, row:], 0) * per_likelihood * np.float64(true in (UNCHECKED, k))
        excess = counts * load(truth[k, row:], 0) - posterior
        errors, pull = posterior * np.float64(k != label), excess * load(rises, k)
        for judge in range(n_judges):
            _add(slopes, judge * n_classes + k, pull * load(votes[judge, k, row:], 0))
        _add(slopes, bias + k, pull)
        _add(slopes, shift + k, excess)
        _add(slopes, rate + k, posterior * table[rate + k] - errors)
        _add(slopes, swap + k, 0 - errors)
    return 0 - counts * log(likelihood)


@inline
def _link(score: Lanes, logistic: bool) -> tuple[Lanes, Lanes]:
    """A height, to which the chance of the class is in proportion, and its logarithm's slope.

    The votes are chances already, so a logistic curve alone would overstate the high ones, and
    the rows that fall short of it would pass for errors. So a high score counts by its size.
    """
    rising = exp(minimum(maximum(score, -300.0), 300.0))
    if logistic:
        return rising, spread(1.0)
    above = 1 + rising
    # What the sum has rounded away is put back, or a low score would have no height.
    height = log(above) + minimum(maximum(rising - (above - 1), -1e-15), 1e-15)
    return height, rising / (above * height)


@helper
def _from_logarithms(
    table: np.ndarray, n_classes: int, shifts: int, rates: int, swaps: int
) -> None:
    for cell in range(shifts, len(table)):
        odds = np.exp(min(max(table[cell], -30.0), 30.0))
        table[cell] = odds / (1 + odds) if rates <= cell < swaps else odds
    for part in range(swaps, len(table), n_classes**2):
        for k in range(n_classes):
            table[part + k * n_classes + k] = total = 0.0
            for cell in range(part + k, part + n_classes**2, n_classes):
                total += table[cell]
            for cell in range(part + k, part + n_classes**2, n_classes):
                table[cell] /= total


@helper
def _share_out_swaps(room: Room, n_classes: int, swaps: int) -> None:
    """The chances of a class's wrong labels add up to 1, so what one gains the others lose."""
    for part in range(swaps, len(room.table), n_classes**2):
        for k in range(n_classes):
            errors = spread(0.0)
            for cell in range(part + k, part + n_classes**2, n_classes):
                errors -= load(room.slopes, cell)
            for cell in range(part + k, part + n_classes**2, n_classes):
                _add(room.slopes, cell, errors * room.table[cell])


@inline
def _add(sums: np.ndarray, at: int, term: Lanes) -> None:
    store(sums, at, load(sums, at) + term)
