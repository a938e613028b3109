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
        self.sums = sums = ensemble.sums(ensemble.cells)
        reach = np.maximum.reduceat(self.outputs, self.starts[:-1])
        reach -= np.minimum.reduceat(self.outputs, self.starts[:-1])
        reach = (1 + 1e-9) * reach.max(axis=0)
        # No single tree can change the decision of anyone else.
        self.near = np.flatnonzero(self._could_change(sums, sums, -reach, reach))
        self.in_scope = [np.isin(self.near, scope.people) for scope in gauge.scopes]
        self.parents = np.full(len(self.nodes), -1)
        splits = np.flatnonzero(self.nodes["left"] >= 0)
        for side in ("left", "right"):
            self.parents[self.nodes[side][splits]] = splits
        self._at_risk: dict[int, np.ndarray] = {}

    def prospects(self, tree: int) -> Iterator[tuple[float, int, int]]:
        """Nodes reached by enough people whose decision this tree could change, with how many."""
        start, stop = self.starts[tree : tree + 2].tolist()
        own = self.outputs[start:stop][self.nodes["left"][start:stop] < 0]
        sums, leaves = self.sums[self.near], self._leaves(start, self.near)
        at_risk = self._could_change(sums, sums - self.outputs[leaves], own.min(0), own.max(0))
        best = np.zeros(stop - start)
        for inside, size in zip(self.in_scope, self.gauge.sizes, strict=True):
            needed = self.gauge.threshold * size
            at, reached = leaves[at_risk & inside], np.zeros(stop - start)
            if len(at) <= needed:
                continue
            while len(at := self.parents[at][self.parents[at] >= 0]):
                reached += np.bincount(at - start, minlength=stop - start)
            best = np.maximum(best, (reached >= FEWEST_CHANGES) * (reached - needed) / needed**0.5)
        if best.any():
            self._at_risk[tree] = self.near[at_risk]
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
        people, n_rows = self._at_risk[tree], len(self.sums)
        leaves = self._leaves(node, people)
        reach_it = self._leaves(self.starts[tree], people) == leaves
        people, leaves = people[reach_it], leaves[reach_it]
        rng, changed = np.random.default_rng([self.gauge.seed, node]), np.zeros(n_rows)
        decisions = self._decide(self.sums[people])
        others = self.sums[people] - self.outputs[leaves]
        for donors in rng.choice(n_rows, (DONORS_EACH, len(people))):
            donated = self.outputs[self._leaves(node, donors)]
            changed[people] += self._decide(others + donated) != decisions
        shares = np.array([changed[scope.people].mean() for scope in self.gauge.scopes])
        shares /= DONORS_EACH
        return Changes(shares, np.sqrt(shares * (1 - shares) / (DONORS_EACH * self.gauge.sizes)))

    def _could_change(
        self, sums: np.ndarray, others: np.ndarray, least: np.ndarray, most: np.ndarray
    ) -> np.ndarray:
        """Whose decision differs from that of their `sums`, with some extreme added to `others`."""
        decisions, at_risk = self._decide(sums), np.zeros(len(sums), bool)
        for one in np.eye(len(least), dtype=bool)[most > least]:
            for extreme in (np.where(one, most, least), np.where(one, least, most)):
                at_risk |= self._decide(others + extreme) != decisions
        return at_risk

    def _leaves(self, node: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        trees = self.ensemble.trees
        return find_leaves(trees._replace(starts=np.array([node, 0])), trees.cells[rows])[0]

    def _decide(self, sums: np.ndarray) -> np.ndarray:
        return self.system.rule.from_scores(self.ensemble.scores(sums))
