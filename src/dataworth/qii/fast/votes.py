"""Trees that decide between two outcomes, by whether one sum is above a cut."""

import numpy as np

from dataworth.models import links
from dataworth.qii.fast.grids import LeafGrid
from dataworth.qii.fast.kernels.grid import vote_grid
from dataworth.qii.fast.kernels.leaves import vote_pairs
from dataworth.qii.fast.kernels.sets import vote_sets
from dataworth.qii.fast.kernels.tables import LANE_BITS, Boundary, lane_weights
from dataworth.qii.fast.kernels.walk import MAX_BITS
from dataworth.qii.fast.trees import TreeTables, ensemble_of, walk_cost
from dataworth.qii.measures import Sets, coalition_weights, mean_coalitions
from dataworth.qii.system import Pairs, System, batches
from dataworth.shapley.weights import Weights

SHARE_STEP = 2.0**-34


def is_vote(system: System) -> bool:
    return bool(system.ensemble and system.ensemble.link.inverse and system.rule.boundary())


def _as_vote(system: System) -> tuple[np.ndarray, Boundary, int, float]:
    """The outputs to add up, the cut, the reading above it, and how near to it a sum is in doubt.

    A forest's votes often tie. Its shares are rounded up to steps that add exactly, so a sum on the
    boundary is a true tie of shares that needed no rounding, as it is for the forest itself.
    """
    ensemble, rule, boundary = ensemble_of(system), system.rule, system.rule.boundary()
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


class TreeVote(LeafGrid):
    """Exact values of the decision. A pair that comes too near the cut is left to `careful`."""

    method = "trees"
    grid_speedup = 5

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        self.ensemble, self.careful = ensemble_of(system), TreeTables(system, weights)
        self.outputs, self.cut, self.above, self.slack = _as_vote(system)
        nodes, owners = self.ensemble.trees.nodes, system.inputs.owners
        self.leaves = np.flatnonzero(nodes["left"] < 0).astype(np.int32)
        # The first bits are the lanes of a vector and cost least, so they go to the busiest inputs.
        splits = np.bincount(owners[nodes["column"][nodes["left"] >= 0]], minlength=system.n_inputs)
        self.ranks = np.argsort(np.argsort(-splits, kind="stable"))
        self.bits = 1 << self.ranks[owners]
        self.weights = lane_weights(coalition_weights(weights, max(system.n_inputs, LANE_BITS)))
        self.cost = walk_cost(system) + 5e-10 * mean_coalitions(system)

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        trees = self.ensemble.trees
        found = vote_pairs(trees, self.bits, self.outputs, self.cut, self.weights, *pairs[:2])
        return self.finished(pairs, *found)

    def on_grid(
        self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        trees, outputs = self.ensemble.trees, self.outputs[self.leaves]
        return vote_grid(
            trees, self.bits, self.leaves, outputs, self.cut, self.weights, people, donors
        )

    def finished(self, pairs: Pairs, by_bit: np.ndarray, distances: np.ndarray) -> np.ndarray:
        values = by_bit.take(self.ranks, axis=1)
        values *= np.where(pairs.targets == self.above, -1.0, 1.0)[:, None]
        if len(doubts := np.flatnonzero(distances < self.slack)):
            values[doubts] = self.careful.of_pairs(pairs.take(doubts), np.random.default_rng(0))
        return values


class VoteSets(Sets):
    """The model is asked only where a sum is so near the cut that rounding decides."""

    def __init__(self, system: System, sets: np.ndarray, given: np.ndarray | None = None) -> None:
        super().__init__(system, sets, given)
        self.trees = trees = ensemble_of(system).trees
        self.outputs, self.cut, self.above, self.slack = _as_vote(system)
        roots = trees.starts[:-1]
        extremes = [each.reduceat(self.outputs, roots) for each in (np.maximum, np.minimum)]
        # The most and the least that the trees after each one can add.
        later = np.cumulative_sum(np.transpose(extremes)[:0:-1], axis=0, include_initial=True)[::-1]
        self.in_play = np.ascontiguousarray([-self.slack, self.slack] - later)

    def worths(self, pairs: Pairs, pair: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        wanted = np.zeros((len(pairs.people), self.width), bool)
        wanted[pair, chosen] = True
        parts = [self._margins(pairs, some, wanted) for some in batches(self.width, MAX_BITS)]
        margins = np.hstack(parts)[pair, chosen]
        readings = np.where(margins > 0, self.above, 1 - self.above)
        worths = self.system.rule.worth(readings, pairs.targets[pair])
        doubts = np.abs(margins) <= self.slack
        worths[doubts] = super().worths(pairs, pair[doubts], chosen[doubts])
        return worths

    def _margins(self, pairs: Pairs, some: slice, wanted: np.ndarray) -> np.ndarray:
        sets = self.sets[some] | self.given
        bits = 1 << np.arange(len(sets))
        replacing, undecided = (bits @ sets)[self.system.inputs.owners], wanted[:, some] @ bits
        margins = np.full((len(wanted), len(sets)), -self.cut.level)
        vote_sets(self.trees, self.outputs, self.in_play, replacing, *pairs[:2], undecided, margins)
        return margins
