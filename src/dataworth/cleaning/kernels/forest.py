"""A forest of randomised trees that predicts each row without its label.

Some rows choose a tree's splits. Each of the others gets the mean target of the rest of its leaf.
No tree is kept: all rows go down it while it grows. Eight columns are tried in one pass.
"""

from typing import NamedTuple

import numpy as np

from dataworth.compute.simd.compiling import helper, inline, kernel
from dataworth.compute.simd.lanes import LANES, lane, load, spread, where

SMALLEST_LEAF = 2  # in rows that choose splits
# Blocks of columns in which a node finds no split do not count, up to this many times its tries.
PATIENCE = 3


class Forest(NamedTuple):
    """A node tries one split of each column in `tries` blocks of eight.

    There are as many trees as take `rows_in_all` rows between them, within the two limits.
    Half of the rows choose a tree's splits, up to `choosers`.
    """

    tries: int
    fewest_trees: int
    most_trees: int
    rows_in_all: int
    choosers: int

    def votes(self, X: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`targets` is (rows, outputs)."""
        (n_rows, n_outputs), blocks = targets.shape, _in_blocks(X, rng)
        n_choosers, order = min(n_rows // 2, self.choosers), np.arange(n_rows)
        sums, counts = np.zeros(targets.shape), np.zeros(n_rows)
        room = np.empty((n_rows + 1, 4), np.intp), np.empty_like(order), np.empty(n_outputs)
        for tree in range(min(max(self.rows_in_all // n_rows, self.fewest_trees), self.most_trees)):
            # Every other tree is chosen by the rows that came last, so that all rows are judged.
            order = order[::-1] if tree % 2 else rng.permutation(n_rows)
            # While splits are chosen, a random mix of the outputs stands for them all.
            aims, state = np.dot(targets, rng.normal(size=n_outputs)), rng.integers(2**62, size=1)
            tree_of = order.copy(), n_choosers, self.tries, state
            _grow(blocks, aims, targets, *tree_of, sums, counts, *room)
        return sums / counts[:, None]


def _in_blocks(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(blocks, rows, 8), with the columns in random order. The last block repeats some."""
    columns = np.resize(rng.permutation(X.shape[1]), (-(-X.shape[1] // LANES), LANES))
    return np.ascontiguousarray(X.T[columns].swapaxes(1, 2), dtype=np.float64)


@kernel
def _grow(
    blocks: np.ndarray,
    aims: np.ndarray,
    targets: np.ndarray,
    order: np.ndarray,
    n_choosers: int,
    tries: int,
    state: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    waiting: np.ndarray,
    spare: np.ndarray,
    total: np.ndarray,
) -> None:
    """A node is two runs of `order`: its choosers, and the rows that it judges."""
    start, end, first, last, n_waiting = 0, n_choosers, n_choosers, len(order), 0
    while True:
        block, column, threshold = _split(blocks, aims, order[start:end], tries, state)
        if block >= 0 and first < last:
            middle = start + _part(blocks[block], column, threshold, order[start:end], spare)
            between = first + _part(blocks[block], column, threshold, order[first:last], spare)
            node = waiting[n_waiting]
            node[0], node[1], node[2], node[3] = middle, end, between, last
            end, last, n_waiting = middle, between, n_waiting + 1
            continue
        _vote(targets, order[start:end], order[first:last], sums, counts, total)
        if not n_waiting:
            return
        n_waiting -= 1
        node = waiting[n_waiting]
        start, end, first, last = node[0], node[1], node[2], node[3]


@inline
def _below(limit: int, state: np.ndarray) -> int:
    """A random whole number, from a linear congruential generator."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return ((state[0] >> 33) & 0x7FFFFFFF) * limit >> 31


@helper
def _split(
    blocks: np.ndarray, aims: np.ndarray, rows: np.ndarray, tries: int, state: np.ndarray
) -> tuple[int, int, float]:
    """The best of splits halfway between two of the rows. The block is -1 if there is none."""
    best, most, n, whole, varies = (-1, 0, 0.0), -1.0, len(rows), 0.0, False
    for row in rows:
        whole += aims[row]
        varies |= aims[row] != aims[rows[0]]
    if n < 2 * SMALLEST_LEAF or not varies:
        return best
    for _ in range(PATIENCE * tries):
        block = _below(len(blocks), state)
        cells = blocks[block]
        thresholds = (load(cells, rows[_below(n, state)]) + load(cells, rows[_below(n, state)])) / 2
        above, their_sum = spread(0.0), spread(0.0)
        for row in rows:
            is_above = load(cells, row) > thresholds
            above += is_above
            their_sum += is_above * aims[row]
        excess = their_sum - above * (whole / n)
        is_even = (above > SMALLEST_LEAF - 0.5) * (above < n - SMALLEST_LEAF + 0.5)
        gains, found = where(is_even, excess * excess / (above * (n - above)), -1.0), False
        for column in range(LANES):
            found |= lane(gains, column) >= 0
            if lane(gains, column) > most:
                best, most = (block, column, lane(thresholds, column)), lane(gains, column)
        tries -= found
        if not tries:
            break
    return best


@helper
def _part(
    cells: np.ndarray, column: int, threshold: float, rows: np.ndarray, spare: np.ndarray
) -> int:
    """Put the rows above the threshold last, without a branch. Returns how many come first."""
    n_low = n_high = 0
    for row in rows:
        is_above = cells[row, column] > threshold
        rows[n_low] = spare[n_high] = row
        n_low += 1 - is_above
        n_high += is_above
    for at in range(n_high):
        rows[n_low + at] = spare[at]
    return n_low


@helper
def _vote(
    targets: np.ndarray,
    choosers: np.ndarray,
    judged: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    total: np.ndarray,
) -> None:
    for output in range(len(total)):
        total[output] = 0
    for rows in (choosers, judged):
        for row in rows:
            for output in range(len(total)):
                total[output] += targets[row, output]
    share = 1 / (len(choosers) + len(judged) - 1)
    for row in judged:
        counts[row] += 1
        for output in range(len(total)):
            sums[row, output] += (total[output] - targets[row, output]) * share
