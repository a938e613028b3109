"""Influence for one person and one donor. Every quantity is a mean of these over pairs."""

from abc import ABC, abstractmethod

import numpy as np

from dataworth.qii.game import InfluenceGame
from dataworth.qii.system import Pairs, System, batches
from dataworth.shapley.exact import values_from_table
from dataworth.shapley.game import Game
from dataworth.shapley.weights import Weights, log_subsets

PAIRS_A_BATCH = 1 << 14


class Measure(ABC):
    """`cost` is estimated seconds a pair, and `block_cost` the same where people share donors.

    Any input that is not among the `players` has no influence.
    """

    method: str
    cost: float
    random = False
    donors_a_batch = PAIRS_A_BATCH

    def __init__(self, system: System) -> None:
        self.system, self.players = system, np.arange(system.n_inputs, dtype=np.int32)

    @property
    def width(self) -> int:
        return self.system.n_inputs

    @property
    def block_cost(self) -> float:
        return self.cost

    @abstractmethod
    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        """Shape (pairs, width). If `random`, an unbiased draw."""

    def of_grid(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Each person with each donor, shape (people, donors, width). Only if not `random`."""
        pairs = Pairs.grid(people, targets, donors)
        return self.of_pairs(pairs, np.random.default_rng(0)).reshape(len(people), len(donors), -1)

    def of_block(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Each person's sum over all these donors, shape (people, width)."""
        sums = np.zeros((len(people), self.width))
        for some in batches(len(donors), self.donors_a_batch):
            for batch in batches(len(people), PAIRS_A_BATCH / len(donors[some])):
                values = self.of_grid(people[batch], targets[batch], donors[some])
                sums[batch] += np.ones(values.shape[1]) @ values
        return sums


class Sets(Measure):
    """What each row of the mask `sets` adds to the influence of `given`. Covers unary QII too."""

    method = "interventions"

    def __init__(self, system: System, sets: np.ndarray, given: np.ndarray | None = None) -> None:
        super().__init__(system)
        self.given = np.zeros(system.n_inputs, bool) if given is None else given
        self.sets = sets & ~self.given
        self.cost, self.random = (len(sets) + 1) * system.row_cost, system.random

    @property
    def width(self) -> int:
        return len(self.sets)

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        system = self.system
        values = np.zeros((len(pairs.people), self.width))
        for batch in batches(len(values), 4 * system.rows_a_batch / self.width):
            some = pairs.take(batch)
            before = system.own_worth(some.people, some.targets)
            if self.given.any():
                before = system.worth(some, np.tile(self.given, (len(before), 1)))
            pair, chosen = np.nonzero(system.differ(some).astype(np.float32) @ self.sets.T)
            values[batch][pair, chosen] = before[pair] - self.worths(some, pair, chosen)
        return values

    def worths(self, pairs: Pairs, pair: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The quantity for each `pair` among the `pairs`, with its `chosen` set replaced."""
        return self.system.worth(pairs.take(pair), self.sets[chosen] | self.given)


class Orderings(Measure):
    """Weighted marginals along a random ordering and its reverse, whose errors partly cancel.

    Only the inputs that the model reads need be `players`: leaving the others out changes no
    Shapley or Banzhaf value.
    """

    method = "permutations"
    random = True

    def __init__(self, system: System, weights: Weights, players: np.ndarray | None = None) -> None:
        super().__init__(system)
        self.players = self.players if players is None else players
        self.by_position = weights.by_position(len(self.players))
        self.cost = 2 * (system.typical_differences().mean() + 1) * system.row_cost
        self.pairs_a_batch = 2 * system.rows_a_batch / self.width

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        values = np.zeros((len(pairs.people), self.width))
        for batch in batches(len(values), self.pairs_a_batch):
            orders = rng.permuted(np.tile(self.players, (len(values[batch]), 1)), axis=1)
            worths = self.game(pairs.take(batch)).worths(np.r_[orders, orders[:, ::-1]], 0, rng)
            forth, back = np.split(np.diff(worths) * self.by_position, 2)
            np.put_along_axis(values[batch], orders, (forth + back[:, ::-1]) / 2, axis=1)
        return values

    def game(self, pairs: Pairs) -> Game:
        return InfluenceGame(self.system, pairs)


class Coalitions(Measure):
    """All coalitions of the inputs in which a pair differs. Subclasses fill the table faster."""

    method = "coalitions"
    coalitions_a_batch = 1 << 17

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        self.weights = weights
        self.cost = mean_coalitions(system) * system.row_cost

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        differ = self.system.differ(pairs)
        counts = differ.sum(axis=1)
        values = np.zeros(differ.shape)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            for batch in batches(len(alike), self.coalitions_a_batch >> count):
                chosen = alike[batch]
                players = np.nonzero(differ[chosen])[1].reshape(-1, count)
                table = self.table(pairs.take(chosen), players)
                values[chosen[:, None], players] = -values_from_table(table, self.weights)
        return values

    def table(self, pairs: Pairs, players: np.ndarray) -> np.ndarray:
        """The quantity (pairs, 2**k) with each coalition of `players` (pairs, k) replaced."""
        each, coalitions = np.divmod(
            np.arange(len(players) << players.shape[1]), 1 << players.shape[1]
        )
        worths = self.system.worth(pairs.take(each), self.replaced(players, each, coalitions))
        return worths.reshape(len(players), -1)

    def replaced(
        self, players: np.ndarray, pairs: np.ndarray, coalitions: np.ndarray
    ) -> np.ndarray:
        """The mask (entries, inputs) of each entry of a table, given by its pair and coalition."""
        bits = np.zeros((len(players), self.width), np.int32)
        np.put_along_axis(bits, players, 1 << np.arange(players.shape[1]), axis=1)
        return bits.take(pairs, axis=0) & coalitions.astype(np.int32)[:, None] != 0


def mean_coalitions(system: System) -> float:
    return float(np.mean(2.0 ** system.typical_differences()))


def coalition_weights(weights: Weights, n_inputs: int) -> np.ndarray:
    """Entry (n, size): what a marginal on a coalition of that size counts in a game of n players.

    A set of rows defined by `kept` inputs that stay and `replaced` inputs that go is such a game,
    with n = kept + replaced. It gives entry (n, replaced − 1) to each replaced input, and takes
    entry (n, replaced) from each kept one.
    """
    table = np.zeros((n_inputs + 1, n_inputs + 1))
    for n in range(1, n_inputs + 1):
        table[n, :n] = weights.by_position(n) / n * np.exp(-log_subsets(n))
    return table
