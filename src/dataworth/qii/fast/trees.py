"""Influence for forests and boosted trees, from the leaves that a pair can reach."""

from dataclasses import dataclass

import numpy as np

from dataworth.models.trees.descent import outputs_served
from dataworth.models.trees.ensemble import Ensemble
from dataworth.qii.fast.kernels.along import sum_along
from dataworth.qii.fast.kernels.leaves import sum_coalitions
from dataworth.qii.fast.kernels.walk import credit_leaves
from dataworth.qii.game import InfluenceGame
from dataworth.qii.measures import (
    Coalitions,
    Measure,
    Orderings,
    coalition_weights,
    mean_coalitions,
)
from dataworth.qii.system import Pairs, System
from dataworth.shapley.weights import Weights

SUMS_A_BATCH = 1 << 16


def ensemble_of(system: System) -> Ensemble:
    assert system.ensemble is not None
    return system.ensemble


def tree_sizes(system: System) -> np.ndarray:
    return np.diff(ensemble_of(system).trees.starts)


def walk_cost(system: System) -> float:
    """Estimated seconds to follow one pair down every tree."""
    return 2e-8 * float((tree_sizes(system) ** 0.55).sum())


def _worth(system: System, sums: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The quantity for each of the trees' sums, and those that rounding may have decided."""
    ensemble, rule = ensemble_of(system), system.rule
    scores = ensemble.scores(sums + ensemble.base)
    doubts = np.flatnonzero(rule.in_doubt(scores, ensemble.slack / ensemble.divisor))
    return rule.worth(rule.from_scores(scores), targets), doubts


class TreeSum(Measure):
    """An amount, or a forest's probability, is a sum of leaves, whose values have a closed form."""

    method = "trees"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        ensemble = ensemble_of(system)
        readings = system.rule.from_scores(ensemble.link.scores(ensemble.trees.outputs))
        outputs = np.ascontiguousarray(readings.reshape(len(readings), -1) / ensemble.divisor)
        self.trees = ensemble.trees._replace(outputs=outputs)
        self.weights = coalition_weights(weights, system.n_inputs)
        self.cost = walk_cost(system)

    @property
    def block_cost(self) -> float:
        return self.cost / 2

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        return self._credit(pairs.people, pairs.targets, pairs.donors, shared=False)

    def of_block(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        return self._credit(people, targets, donors, shared=True)

    def _credit(
        self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray, shared: bool
    ) -> np.ndarray:
        bits, largest = 1 << self.system.inputs.owners, tree_sizes(self.system).max()
        columns = np.nan_to_num(targets).astype(np.int64)
        return -credit_leaves(
            self.trees, bits, largest, people, columns, donors, shared, self.weights
        )


class TreeTables(Coalitions):
    """Anything else is not a sum over trees, so the leaves are first added up for each coalition.

    The model itself is asked where a sum is so near a boundary that rounding decides.
    """

    method = "trees"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system, weights)
        self.trees = ensemble_of(system).trees
        n_outputs = self.trees.outputs.shape[1]
        self.cost = (walk_cost(system) + 2e-8 * mean_coalitions(system)) * n_outputs**0.5
        self.coalitions_a_batch = self.coalitions_a_batch // n_outputs

    def table(self, pairs: Pairs, players: np.ndarray) -> np.ndarray:
        bits, members = 1 << self.system.inputs.owners, (1 << players).sum(axis=1)
        sums = sum_coalitions(self.trees, bits, *pairs[:2], members)
        size = sums.shape[2]
        worths, doubts = _worth(
            self.system, sums.reshape(len(sums), -1).T, pairs.targets.repeat(size)
        )
        each, coalitions = np.divmod(doubts, size)
        worths[doubts] = self.system.worth(
            pairs.take(each), self.replaced(players, each, coalitions)
        )
        return worths.reshape(len(players), -1)


@dataclass(frozen=True)
class TreeGame(InfluenceGame):
    serves: np.ndarray

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        system, (n_orders, depth) = self.system, orders.shape
        pairs = self.pairs.take(np.arange(n_orders) % len(self.pairs.people))
        ranks = np.full((n_orders, self.n_players), depth, np.int32)
        np.put_along_axis(ranks, orders, np.arange(depth), axis=1)
        by_column = ranks.take(system.inputs.owners, axis=1)
        changes = sum_along(ensemble_of(system).trees, self.serves, *pairs[:2], by_column, depth)
        sums = changes.cumsum(axis=1).reshape(-1, changes.shape[2])
        worths, doubts = _worth(system, sums, pairs.targets.repeat(depth + 1))
        each, n_replaced = np.divmod(doubts, depth + 1)
        worths[doubts] = system.worth(pairs.take(each), ranks[each] < n_replaced[:, None])
        worths = worths.reshape(n_orders, -1)
        return worths[:, :1] - worths[:, first:]


class TreeOrderings(Orderings):
    """One walk down the trees gives the sums along a whole ordering, however many inputs it has."""

    def __init__(self, system: System, weights: Weights) -> None:
        nodes, _, outputs, _, _ = ensemble_of(system).trees
        read = np.unique(system.inputs.owners[nodes["column"][nodes["left"] >= 0]])
        super().__init__(system, weights, read if len(read) else None)
        self.cost = 1.5 * walk_cost(system) + 1e-7 * len(self.players) + 5e-9 * self.width
        self.pairs_a_batch = SUMS_A_BATCH / (self.width * outputs.shape[1])
        self.serves = outputs_served(ensemble_of(system).trees)

    def game(self, pairs: Pairs) -> TreeGame:
        return TreeGame(self.system, pairs, self.serves)
