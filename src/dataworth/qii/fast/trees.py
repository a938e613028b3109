"""Influence for forests and boosted trees, from the leaves that a pair can reach."""

from dataclasses import dataclass

import numpy as np

from dataworth.models import links
from dataworth.models.trees.ensemble import Ensemble
from dataworth.qii.fast.kernels.grid import vote_grid
from dataworth.qii.fast.kernels.leaves import sum_coalitions, vote_pairs
from dataworth.qii.fast.kernels.tables import LANE_BITS, Boundary, lane_weights
from dataworth.qii.fast.kernels.walk import MAX_BITS, credit_leaves, sum_along
from dataworth.qii.game import InfluenceGame
from dataworth.qii.measures import (
    Coalitions,
    Measure,
    Orderings,
    coalition_weights,
    mean_coalitions,
)
from dataworth.qii.system import Pairs, System, batches
from dataworth.shapley.exact import MAX_ENUMERATED
from dataworth.shapley.weights import Weights

# Finding the inputs that a row fails costs as much as walking a few pairs, and more in deep trees.
NODES_A_PERSON, FEWEST_PEOPLE = 64, 4
SETS_A_BATCH = 1 << 22
SHARE_STEP = 2.0**-34


def tree_measure(system: System, weights: Weights, keeps: bool) -> Measure | None:
    """The exact path for this system, if it has one. `keeps` if targets are people's decisions."""
    ensemble, rule = system.ensemble, system.rule
    if ensemble is None:
        return None
    is_sum = rule.probability or (rule.numeric and not keeps)
    if is_sum and ensemble.link in (links.AMOUNT, links.SHARES):
        return TreeSum(system, weights) if system.n_inputs <= MAX_BITS else None
    if system.n_inputs > MAX_ENUMERATED:
        return None
    return (TreeVote if rule.boundary() and ensemble.link.inverse else TreeTables)(system, weights)


def _ensemble(system: System) -> Ensemble:
    assert system.ensemble is not None
    return system.ensemble


def _sizes(system: System) -> np.ndarray:
    return np.diff(_ensemble(system).trees.starts)


def _walk_cost(system: System) -> float:
    """Estimated seconds to follow one pair down every tree."""
    return 2e-8 * float((_sizes(system) ** 0.55).sum())


def _worth(system: System, sums: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The quantity for each of the trees' sums, and those that rounding may have decided."""
    ensemble, rule = _ensemble(system), system.rule
    scores = ensemble.scores(sums + ensemble.base)
    doubts = np.flatnonzero(rule.in_doubt(scores, ensemble.slack / ensemble.divisor))
    return rule.worth(rule.from_scores(scores), targets), doubts


class TreeSum(Measure):
    """An amount, or a forest's probability, is a sum of leaves, whose values have a closed form."""

    method = "trees"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        ensemble = _ensemble(system)
        readings = system.rule.from_scores(ensemble.link.scores(ensemble.trees.outputs))
        outputs = np.ascontiguousarray(readings.reshape(len(readings), -1) / ensemble.divisor)
        self.trees = ensemble.trees._replace(outputs=outputs)
        self.weights = coalition_weights(weights, system.n_inputs)
        self.cost = _walk_cost(system)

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
        bits, largest = 1 << self.system.inputs.owners, _sizes(self.system).max()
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
        self.trees = _ensemble(system).trees
        self.outputs = np.ascontiguousarray(self.trees.outputs.T)
        self.cost = (_walk_cost(system) + 2e-8 * mean_coalitions(system)) * len(self.outputs) ** 0.5
        self.coalitions_a_batch = self.coalitions_a_batch // len(self.outputs)

    def table(self, pairs: Pairs, players: np.ndarray) -> np.ndarray:
        bits, members = 1 << self.system.inputs.owners, (1 << players).sum(axis=1)
        sums = sum_coalitions(self.trees, bits, self.outputs, *pairs[:2], members)
        size = sums.shape[2]
        worths, doubts = _worth(
            self.system, sums.reshape(len(sums), -1).T, pairs.targets.repeat(size)
        )
        each, coalitions = np.divmod(doubts, size)
        worths[doubts] = self.system.worth(
            pairs.take(each), self.replaced(players, each, coalitions)
        )
        return worths.reshape(len(players), -1)


def _as_vote(system: System) -> tuple[np.ndarray, Boundary, int, float]:
    """The outputs to add up, the cut, the reading above it, and how near to it a sum is in doubt.

    A forest's votes often tie. Its shares are rounded up to steps that add exactly, so a sum on the
    boundary is a true tie of shares that needed no rounding, as it is for the forest itself.
    """
    ensemble, rule, boundary = _ensemble(system), system.rule, system.rule.boundary()
    assert boundary and ensemble.link.inverse
    (level, above), outputs = boundary, np.ascontiguousarray(ensemble.trees.outputs[:, -1])
    total = ensemble.divisor * ensemble.link.inverse(level)
    if ensemble.link is not links.SHARES or abs(total - round(2 * total) / 2) > SHARE_STEP / 2:
        return (
            outputs,
            Boundary(float(total - ensemble.base[-1])),
            above,
            ensemble.slack or SHARE_STEP,
        )
    total = round(2 * total) / 2
    tied = rule.from_scores(ensemble.scores(np.array([[ensemble.divisor - total, total]])))[0]
    cut = Boundary(total + (-1 if tied == above else 1) * SHARE_STEP / 4, SHARE_STEP / 4)
    slack = ensemble.slack + SHARE_STEP * ensemble.n_trees
    return np.ceil(outputs / SHARE_STEP) * SHARE_STEP, cut, above, slack


class TreeVote(Measure):
    """A decision between two outcomes, which is whether one sum is above a cut."""

    method = "trees"
    donors_a_batch = 128

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        self.ensemble, self.careful = _ensemble(system), TreeTables(system, weights)
        self.outputs, self.cut, self.above, self.slack = _as_vote(system)
        nodes, owners = self.ensemble.trees.nodes, system.inputs.owners
        self.leaves = np.flatnonzero(nodes["left"] < 0)
        # The first bits are the lanes of a vector and cost least, so they go to the busiest inputs.
        splits = np.bincount(owners[nodes["column"][nodes["left"] >= 0]], minlength=system.n_inputs)
        self.ranks = np.argsort(np.argsort(-splits, kind="stable"))
        self.bits = 1 << self.ranks[owners]
        self.weights = lane_weights(coalition_weights(weights, max(system.n_inputs, LANE_BITS)))
        self.cost = _walk_cost(system) + 5e-10 * mean_coalitions(system)

    @property
    def block_cost(self) -> float:
        return self.cost / 5 if _sizes(self.system).mean() < 16 * NODES_A_PERSON else self.cost

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        trees = self.ensemble.trees
        found = vote_pairs(trees, self.bits, self.outputs, self.cut, self.weights, *pairs[:2])
        return self._finished(pairs, *found)

    def of_grid(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        trees = self.ensemble.trees
        fewest = max(FEWEST_PEOPLE, _sizes(self.system).mean() / NODES_A_PERSON)
        if min(len(people), len(donors), SETS_A_BATCH // len(self.leaves)) < fewest:
            return super().of_grid(people, targets, donors)
        outputs, parts = self.outputs[self.leaves], []
        for some in batches(len(people), SETS_A_BATCH / len(self.leaves)):
            values, distances = vote_grid(
                trees, self.bits, self.leaves, outputs, self.cut, self.weights, people[some], donors
            )
            pairs = Pairs.grid(people[some], targets[some], donors)
            parts.append(
                self._finished(pairs, values.reshape(distances.size, -1), distances.ravel())
            )
        return np.concatenate(parts).reshape(len(people), len(donors), -1)

    def _finished(self, pairs: Pairs, by_rank: np.ndarray, distances: np.ndarray) -> np.ndarray:
        values = by_rank.take(self.ranks, axis=1)
        values *= np.where(pairs.targets == self.above, -1.0, 1.0)[:, None]
        if len(doubts := np.flatnonzero(distances < self.slack)):
            values[doubts] = self.careful.of_pairs(pairs.take(doubts), np.random.default_rng(0))
        return values


@dataclass(frozen=True)
class TreeGame(InfluenceGame):
    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        system, (n_orders, depth) = self.system, orders.shape
        pairs = self.pairs.take(np.arange(n_orders) % len(self.pairs.people))
        ranks = np.full((n_orders, self.n_players), depth)
        np.put_along_axis(ranks, orders, np.arange(depth), axis=1)
        by_column, largest = ranks.take(system.inputs.owners, axis=1), _sizes(system).max()
        changes = sum_along(_ensemble(system).trees, largest, *pairs[:2], by_column, depth)
        sums = changes.cumsum(axis=1).reshape(-1, changes.shape[2])
        worths, doubts = _worth(system, sums, pairs.targets.repeat(depth + 1))
        each, n_replaced = np.divmod(doubts, depth + 1)
        worths[doubts] = system.worth(pairs.take(each), ranks[each] < n_replaced[:, None])
        worths = worths.reshape(n_orders, -1)
        return worths[:, :1] - worths[:, first:]


class TreeOrderings(Orderings):
    """One walk down the trees gives the sums along a whole ordering, however many inputs it has."""

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system, weights)
        self.cost = 1.5 * _walk_cost(system) + 1e-7 * system.n_inputs

    def game(self, pairs: Pairs) -> TreeGame:
        return TreeGame(self.system, pairs)
