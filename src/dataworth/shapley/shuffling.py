"""The ordering of a draw. Whether one player comes before another depends on those two alone.

Sorting all players by a hash would do that, but most draws need only the first few. So the
players are dealt into cells by a hash, once for a block of draws, and each draw visits the cells
in an order of its own until it has enough. Every ordering is still as likely as any other.
"""

import numpy as np

from dataworth.compute.simd.bits import lowest_bit
from dataworth.compute.simd.compiling import helper, inline, kernel
from dataworth.shapley.draws import Picks
from dataworth.shapley.keys import hashed, scramble, seed_key, subkey
from dataworth.shapley.mirrors import Mirrors
from dataworth.shapley.sampling import Job

# A prime, so that any stride visits every cell. Players that share a cell are neighbours
# throughout a block, which adds about BLOCK / CELLS to the variance.
CELLS, BLOCK = 16381, 256
WORDS = CELLS // 64 + 1
# Working out when a draw reaches a player's cell costs about as much as visiting this many cells.
VISITS_A_PLAYER = 3
# In a block, the favoured players of a class are chosen from about this many at most.
CANDIDATES = 2048
# The part of the extra rows that is drawn with no regard to class, which bounds the weights.
NATURAL = 0.1


def class_boosts(classes: np.ndarray) -> np.ndarray:
    """By class, how many times more often than by chance a player is a draw's favoured one."""
    sizes = np.bincount(classes)
    return NATURAL + (1 - NATURAL) * len(classes) / (len(sizes) * sizes)


class Shuffler:
    """Makes orderings, at a cost that hardly grows with the players left over.

    In each draw one player is favoured: its class is chosen about evenly, and it is put among
    the positions that are scored. So an ordering is as much likelier than under a plain shuffle
    as the mean boost of the players in those positions, and a term is divided by that.
    """

    def __init__(self, job: Job) -> None:
        self.identities, self.classes = job.identities(), job.classes()
        self.salt, self.sizes = seed_key(job.sampling.seed, "orders"), np.bincount(self.classes)
        favour = np.cumsum(class_boosts(self.classes) * self.sizes)
        self.favour = favour / favour[-1]
        self.mirrors = Mirrors(job) if job.sampling.mirrored else None

    def keys(self, picks: Picks, draws_a_key: int = 1) -> np.ndarray:
        names = (picks.series << 52) + (draws_a_key << 40) + picks.numbers // draws_a_key
        return hashed(names, self.salt)

    def orders(self, picks: Picks, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The orderings one after another. Each has `last` players, and is scored from `first`.

        A mirrored draw has two.
        """
        if self.mirrors is None:
            return self._orders(picks, first, last)
        ones = np.ones_like(last)
        draws = zip(self._orders(picks, ones, ones), last, self.keys(picks), strict=True)
        pairs = [self.mirrors.pair(*draw).ravel() for draw in draws]
        return np.concatenate(pairs, dtype=np.int32)

    def _orders(self, picks: Picks, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        orders, blocks = np.empty(last.sum(), np.int32), self.keys(picks, BLOCK)
        draws = np.argsort(blocks), blocks, self.keys(picks), np.minimum(first, last - 1)
        players = self.identities, self.classes, self.sizes, self.favour
        _shuffle(*draws, np.append(0, np.cumsum(last)), *players, orders)
        return orders


@inline
def _uniform(key: np.uint64, number: int) -> float:
    return (subkey(key, number) >> np.uint64(11)) * 2.0**-53


@kernel
def _shuffle(
    by_block: np.ndarray,
    blocks: np.ndarray,
    keys: np.ndarray,
    lows: np.ndarray,
    bounds: np.ndarray,
    identities: np.ndarray,
    classes: np.ndarray,
    sizes: np.ndarray,
    favour: np.ndarray,
    orders: np.ndarray,
) -> None:
    n_players = len(identities)
    cells, dealt = np.empty(n_players, np.int32), np.empty(n_players, np.int32)
    candidates, others = np.empty(n_players, np.int32), np.empty(n_players, np.int32)
    starts, spans = np.empty(CELLS + 2, np.int32), np.empty((len(sizes), 2), np.int64)
    due = np.empty(WORDS, np.int64)
    for turn, line in enumerate(by_block):
        if turn == 0 or blocks[line] != blocks[by_block[turn - 1]]:
            _deal(identities, blocks[line], cells, starts, dealt)
            _nominate(cells, classes, sizes, spans, candidates)
        key, low, label = keys[line], lows[line], 0
        while favour[label] <= _uniform(key, 1):
            label += 1
        nominees = candidates[spans[label, 0] : spans[label, 1]]
        favoured = _lowest(nominees, identities, subkey(key, 2))
        order = orders[bounds[line] : bounds[line + 1]]
        _walk(key, identities, cells, starts, dealt, favoured, len(order) - 1, due, others)
        # The first players of the walk are the scored ones, so that newcomers displace few of them.
        n_scored = len(order) - low - 1
        place = int(_uniform(key, 3) * (n_scored + 1))
        for at in range(low):
            order[at] = others[n_scored + at]
        for at in range(n_scored):
            order[low + at + (at >= place)] = others[at]
        order[low + place] = favoured


@helper
def _deal(
    identities: np.ndarray, key: np.uint64, cells: np.ndarray, starts: np.ndarray, dealt: np.ndarray
) -> None:
    """Afterwards, the players of cell c are `dealt[starts[c] : starts[c + 1]]`."""
    for cell in range(len(starts)):
        starts[cell] = 0
    for player in range(len(cells)):
        cells[player] = scramble(identities[player] ^ key) % np.uint64(CELLS)
        starts[cells[player] + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    for player in range(len(cells)):
        dealt[starts[cells[player] + 1]] = player
        starts[cells[player] + 1] += 1


@helper
def _nominate(
    cells: np.ndarray, classes: np.ndarray, sizes: np.ndarray, spans: np.ndarray, found: np.ndarray
) -> None:
    """Afterwards, each line of `spans` marks a class's candidates in `found`."""
    start = 0
    for label in range(len(sizes)):
        spans[label, 0] = spans[label, 1] = start
        start += sizes[label]
    for player in range(len(cells)):
        label = classes[player]
        if cells[player] * sizes[label] < CANDIDATES * CELLS:
            found[spans[label, 1]] = player
            spans[label, 1] += 1


@helper
def _lowest(players: np.ndarray, identities: np.ndarray, key: np.uint64) -> int:
    best, lowest = players[0], scramble(identities[players[0]] ^ key)
    for at in range(1, len(players)):
        priority = scramble(identities[players[at]] ^ key)
        if priority < lowest:
            best, lowest = players[at], priority
    return best


@helper
def _walk(
    key: np.uint64,
    identities: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    dealt: np.ndarray,
    skipped: int,
    count: int,
    due: np.ndarray,
    found: np.ndarray,
) -> None:
    """Put the draw's first `count` players, but for `skipped`, at the start of `found`."""
    cell, stride = int(_uniform(key, 4) * CELLS), 1 + int(_uniform(key, 5) * (CELLS - 1))
    first, n_found, word = (cell + stride) % CELLS, 0, 0
    # Among few players nearly every cell is empty, and it is quicker to jump to those that are not.
    jumps = count * CELLS > len(cells) * (VISITS_A_PLAYER * len(cells) + WORDS)
    if jumps:
        _mark_visits(cells, first, stride, due)
    while n_found < count:
        if jumps:
            while not due[word]:
                word += 1
            cell = (first + (64 * word + lowest_bit(due[word])) * stride) % CELLS
            due[word] &= due[word] - 1
        else:
            cell = cell + stride - (CELLS if cell + stride >= CELLS else 0)
        if starts[cell] == starts[cell + 1]:
            continue
        n_before = n_found
        for place in range(starts[cell], starts[cell + 1]):
            player = dealt[place]
            if player == skipped:
                continue
            at, priority = n_found, scramble(identities[player] ^ key)
            while at > n_before and scramble(identities[found[at - 1]] ^ key) > priority:
                found[at] = found[at - 1]
                at -= 1
            found[at] = player
            n_found += 1


@inline
def _mark_visits(cells: np.ndarray, first: int, stride: int, due: np.ndarray) -> None:
    """Set bit t of `due` where the cell that is t strides after `first` is one of `cells`."""
    for word in range(WORDS):
        due[word] = 0
    # By Fermat's little theorem, this power of the stride is its inverse.
    inverse, exponent = 1, CELLS - 2
    while exponent:
        inverse = inverse * stride % CELLS if exponent & 1 else inverse
        stride, exponent = stride * stride % CELLS, exponent >> 1
    for cell in cells:
        visit = np.uint32((cell + CELLS - first) * inverse) % np.uint32(CELLS)
        due[visit >> 6] |= 1 << (visit & 63)
