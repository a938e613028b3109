"""Exact influence on a decision among three or more classes, for linear and boosted models."""

from abc import abstractmethod

import numpy as np

from dataworth.models.trees.descent import outputs_served
from dataworth.models.trees.nodes import Trees
from dataworth.qii.fast.grids import LeafGrid
from dataworth.qii.fast.kernels.contests import (
    Classes,
    contest_grid,
    linear_contests,
    tree_contests,
)
from dataworth.qii.fast.kernels.tables import LANE_BITS, lane_weights
from dataworth.qii.fast.linear import LinearTables
from dataworth.qii.fast.trees import TreeTables, ensemble_of, walk_cost
from dataworth.qii.measures import Coalitions, Measure, coalition_weights, mean_coalitions
from dataworth.qii.system import Pairs, System, batches
from dataworth.shapley.weights import Weights

# The share of the largest score by which the order of a sum may move it.
ROUNDING = 1e-12


def is_contest(system: System) -> bool:
    rule = system.rule
    return len(rule.labels) > 2 and rule.threshold is None and not rule.probability


class Contest(Measure):
    """A pair that comes within `slack` of a tie is left to `careful`."""

    def __init__(self, careful: Coalitions, slack: float) -> None:
        super().__init__(careful.system)
        self.careful, self.slack, self.method = careful, slack, careful.method
        n_players = max(self.width, LANE_BITS)
        self.weights = lane_weights(coalition_weights(careful.weights, n_players))

    @abstractmethod
    def contests(self, pairs: Pairs, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each input's part in the target's leading, and how near to a tie each pair comes."""

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        return self.finished(pairs, *self.contests(pairs, pairs.targets.astype(np.int64)))

    def finished(self, pairs: Pairs, by_bit: np.ndarray, distances: np.ndarray) -> np.ndarray:
        values = -by_bit[:, : self.width]
        if len(doubts := np.flatnonzero(distances <= self.slack)):
            values[doubts] = self.careful.of_pairs(pairs.take(doubts), np.random.default_rng(0))
        return values


class LinearContest(Contest):
    def __init__(self, system: System, weights: Weights) -> None:
        careful = LinearTables(system, weights)
        self.scores = scores = careful.scores
        largest = np.abs(scores.matrix).max(axis=0) @ np.abs(scores.coefficients).max(axis=1)
        super().__init__(careful, ROUNDING * float(largest + np.abs(scores.own).max()))
        tables = (2e-10 + 5e-11 * scores.own.shape[1]) * mean_coalitions(system)
        self.cost = 1e-7 + 6e-9 * scores.coefficients.size + tables

    def contests(self, pairs: Pairs, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, parts = self.scores, []
        for some in batches(len(targets), scores.pairs_a_batch):
            own, steps = scores.own[pairs.people[some]], scores.steps(pairs.take(some))
            parts.append(linear_contests(own, steps, targets[some], self.slack, self.weights))
        gains, distances = map(np.concatenate, zip(*parts, strict=True))
        return gains, distances


class TreeContest(Contest, LeafGrid):
    grid_speedup = 4

    def __init__(self, system: System, weights: Weights) -> None:
        ensemble = ensemble_of(system)
        super().__init__(TreeTables(system, weights), 2 * ensemble.slack + ROUNDING)
        self.trees, spans = _class_by_class(ensemble.trees)
        self.leaves = np.flatnonzero(self.trees.nodes["left"] < 0).astype(np.int32)
        self.bits, leaders = 1 << system.inputs.owners, system.decisions.astype(np.int64)
        outputs = np.ascontiguousarray(self.trees.outputs.T)
        self.by_node = Classes(ensemble.base, outputs, spans, leaders, self.slack)
        self.by_leaf = self.by_node._replace(
            outputs=outputs.take(self.leaves, axis=1), spans=np.searchsorted(self.leaves, spans)
        )
        self.cost = walk_cost(system) + 5e-10 * len(ensemble.base) * mean_coalitions(system)

    def contests(self, pairs: Pairs, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return tree_contests(self.trees, self.bits, self.by_node, self.weights, *pairs[:2], targets)

    def on_grid(
        self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        model = self.trees, self.bits, self.leaves, self.by_leaf, self.weights
        return contest_grid(*model, people, donors, targets.astype(np.int64))


def _class_by_class(trees: Trees) -> tuple[Trees, np.ndarray]:
    """The trees in the order of the classes that they serve, and the span of each class's nodes."""
    serves, sizes = outputs_served(trees), np.diff(trees.starts)
    order = np.argsort(serves.argmax(axis=1), kind="stable")
    starts = np.r_[0, sizes[order].cumsum()]
    moves = np.repeat(starts[:-1] - trees.starts[order], sizes[order])
    sources = np.arange(len(moves)) - moves
    nodes = trees.nodes[sources]
    for child in ("left", "right"):
        nodes[child] += moves * (nodes[child] >= 0)
    serves = serves[order]
    spans = starts[np.c_[serves.argmax(axis=0), len(serves) - serves[::-1].argmax(axis=0)]]
    return trees._replace(nodes=nodes, starts=starts, outputs=trees.outputs[sources]), spans
