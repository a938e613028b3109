"""Subtrees whose value changes enough decisions to count as used.

A subtree has a value for every row, whether or not the row reaches it. To replace it is to give a
person who reaches it the value that it has for a donor.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dataworth.audit.usage import Changes, Columns, Gauge
from dataworth.models.trees.ensemble import Ensemble
from dataworth.models.trees.nodes import find_leaves

MOST_TRIED, DONORS_EACH = 300, 8
# Fewer changed decisions than this are never clearly over the threshold in a group.
FEWEST_CHANGES = 3


class Subtree(NamedTuple):
    columns: Columns
    changes: Changes
    values: Callable[[], np.ndarray]


class Subtrees(NamedTuple):
    influential: list[Subtree]
    n_tried: int


def influential_subtrees(gauge: Gauge, is_wanted: Callable[[Columns], bool]) -> Subtrees:
    """Of those that read wanted inputs, the ones that might change most decisions are tried."""
    if gauge.system.ensemble is None:
        return Subtrees([], 0)
    forest, influential, n_tried = _Forest(gauge, gauge.system.ensemble), [], 0
    prospects = [each for tree in range(forest.ensemble.n_trees) for each in forest.prospects(tree)]
    for _, tree, node in sorted(prospects, reverse=True):
        if len(columns := forest.inputs_under(node)) < 2 or not is_wanted(columns):
            continue
        changes = forest.changes(tree, node)
        if changes.shares.max() > gauge.threshold:
            influential.append(Subtree(columns, changes, partial(forest.values, node)))
        if (n_tried := n_tried + 1) == MOST_TRIED:
            break
    return Subtrees(influential, n_tried)


class _Forest:
    def __init__(self, gauge: Gauge, ensemble: Ensemble) -> None:
        self.gauge, self.system, self.ensemble = gauge, gauge.system, ensemble
        self.nodes, self.starts, self.outputs = ensemble.trees[:3]
        self.sums = ensemble.sums(ensemble.cells)
        self.decisions = self._decide(self.sums)
        self.parents = np.full(len(self.nodes), -1)
        splits = np.flatnonzero(self.nodes["left"] >= 0)
        for side in ("left", "right"):
            self.parents[self.nodes[side][splits]] = splits
        self._at_risk: dict[int, np.ndarray] = {}

    def prospects(self, tree: int) -> Iterator[tuple[float, int, int]]:
        """Nodes reached by enough people whose decision this tree could change, with how many."""
        start, stop = self.starts[tree : tree + 2].tolist()
        leaves = self._leaves(start)
        at_risk, best = self._could_change(start, stop, leaves), np.zeros(stop - start)
        for scope, needed in zip(
            self.gauge.scopes, self.gauge.threshold * self.gauge.sizes, strict=True
        ):
            at, reached = leaves[scope.people[at_risk[scope.people]]], np.zeros(stop - start)
            if len(at) <= needed:
                continue
            while len(at := self.parents[at][self.parents[at] >= 0]):
                reached += np.bincount(at - start, minlength=stop - start)
            best = np.maximum(best, (reached >= FEWEST_CHANGES) * (reached - needed) / needed**0.5)
        if best.any():
            self._at_risk[tree] = np.flatnonzero(at_risk)
        return ((best[node], tree, start + node) for node in np.flatnonzero(best).tolist())

    def inputs_under(self, node: int) -> Columns:
        owners, at = set(), np.array([node])
        while len(splits := self.nodes[at][self.nodes["left"][at] >= 0]):
            owners |= set(self.system.inputs.owners[splits["column"]].tolist())
            at = np.append(splits["left"], splits["right"])
        return tuple(sorted(self.system.names[owner] for owner in owners))

    def values(self, node: int) -> np.ndarray:
        """Of a subtree with several outputs, the favourable one if it has a part in that."""
        outputs = self.outputs[self._leaves(node)]
        own = outputs[:, min(self.system.rule.favourable or 0, outputs.shape[1] - 1)]
        return own if own.any() else outputs.sum(axis=1)

    def changes(self, tree: int, node: int) -> Changes:
        leaves, people = self._leaves(node), self._at_risk[tree]
        people = people[self._leaves(self.starts[tree], people) == leaves[people]]
        rng, changed = np.random.default_rng([self.gauge.seed, node]), np.zeros(len(leaves))
        others = self.sums[people] - self.outputs[leaves[people]]
        for donated in rng.choice(leaves, (DONORS_EACH, len(people))):
            changed[people] += (
                self._decide(others + self.outputs[donated]) != self.decisions[people]
            )
        shares = np.array([changed[scope.people].mean() for scope in self.gauge.scopes])
        shares /= DONORS_EACH
        return Changes(shares, np.sqrt(shares * (1 - shares) / (DONORS_EACH * self.gauge.sizes)))

    def _could_change(self, start: int, stop: int, leaves: np.ndarray) -> np.ndarray:
        """Whose decision differs at some extreme of this tree's outputs."""
        own = self.outputs[start:stop][self.nodes["left"][start:stop] < 0]
        least, most, others = own.min(axis=0), own.max(axis=0), self.sums - self.outputs[leaves]
        at_risk = np.zeros(len(leaves), bool)
        for one in np.eye(len(least), dtype=bool)[most > least]:
            for extreme in (np.where(one, most, least), np.where(one, least, most)):
                at_risk |= self._decide(others + extreme) != self.decisions
        return at_risk

    def _leaves(self, node: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        trees = self.ensemble.trees
        return find_leaves(trees._replace(starts=np.array([node, 0])), trees.cells[rows])[0]

    def _decide(self, sums: np.ndarray) -> np.ndarray:
        return self.system.rule.from_scores(self.ensemble.scores(sums))
