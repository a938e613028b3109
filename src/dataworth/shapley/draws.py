"""Random draws. Each is decided by the seed, its round and its number, however shards are cut."""

import numpy as np

from dataworth.compute.jit import compiled
from dataworth.compute.simd.compiling import inline

# Steps of this length fill the unit interval evenly, wherever they start and stop.
GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)
# The part of the extra rows that is drawn with no regard to class, which bounds the weights.
NATURAL = 0.1


def class_boosts(classes: np.ndarray) -> np.ndarray:
    """By class, how many times more often than by chance a player is a draw's favoured one."""
    sizes = np.bincount(classes)
    return NATURAL + (1 - NATURAL) * len(classes) / (len(sizes) * sizes)


class Stream:
    """The draws of one round.

    In each draw one player is favoured: its class is chosen about evenly, and it is put among
    the positions that are scored. So an ordering is as much likelier than under a plain shuffle
    as the mean boost of the players in those positions, and a term is divided by that.
    """

    def __init__(self, seed: int, round_number: int, chances: np.ndarray) -> None:
        self.offset, self.key = np.random.SeedSequence([seed, round_number]).generate_state(
            2, np.uint64
        )
        self.limits = np.cumsum(chances) / np.cumsum(chances)[-1]

    def kinds(self, start: int, stop: int) -> np.ndarray:
        """Each draw has each kind with its chance, and any run of draws has its share of them."""
        points = self.offset + np.arange(start, stop, dtype=np.uint64) * GOLDEN_STEP
        return np.searchsorted(self.limits, (points >> np.uint64(11)) * 2.0**-53, side="right")


class Shuffler:
    """Makes the orderings of a stream, at a cost that does not grow with the players left over."""

    def __init__(self, stream: Stream, classes: np.ndarray) -> None:
        self.key, self.players = stream.key, np.arange(len(classes))
        favour = np.cumsum(class_boosts(classes)[classes])
        self.favour = favour / favour[-1]

    def orders(self, numbers: np.ndarray, first: int, last: int) -> np.ndarray:
        orders = np.empty((len(numbers), last), np.int32)
        _shuffle(self.key, numbers, min(first, last - 1), self.favour, self.players, orders)
        return orders


@inline
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's output function, which makes a random word of each number in a sequence."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inline
def _uniform(key: np.uint64, step: int) -> float:
    return (_mix(key + np.uint64(step) * GOLDEN_STEP) >> np.uint64(11)) * 2.0**-53


@compiled
def _shuffle(
    key: np.uint64,
    numbers: np.ndarray,
    low: int,
    favour: np.ndarray,
    players: np.ndarray,
    orders: np.ndarray,
) -> None:
    depth = orders.shape[1]
    for line in range(len(numbers)):
        own, order = _mix(key + np.uint64(numbers[line]) * GOLDEN_STEP), orders[line]
        favoured, above, point = 0, len(favour) - 1, _uniform(own, depth + 1)
        while favoured < above:
            middle = (favoured + above) // 2
            favoured, above = (middle + 1, above) if favour[middle] <= point else (favoured, middle)
        for at in range(depth):
            pick = at + int(_uniform(own, at) * (len(players) - at)) if at else favoured
            order[at], players[pick] = players[pick], players[at]
        # Any place that changed was once the home of a player who has now been drawn.
        for at in range(depth):
            players[order[at]] = order[at]
        place = low + int(_uniform(own, depth) * (depth - low))
        order[0], order[place] = order[place], order[0]
