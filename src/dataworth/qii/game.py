"""QII as a cooperative game: players are inputs, and a coalition is worth its influence."""

from dataclasses import dataclass

import numpy as np

from dataworth.qii.system import Pairs, System


@dataclass(frozen=True)
class InfluenceGame:
    """Orderings are played on the pairs in turn, so one pair makes a game that is not random."""

    system: System
    pairs: Pairs

    @property
    def n_players(self) -> int:
        return self.system.n_inputs

    def cost(self, depth: int) -> float:
        return depth * self.system.row_cost

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        system, (n_orders, depth) = self.system, orders.shape
        pairs = self.pairs.take(np.arange(n_orders) % len(self.pairs.people))
        differ = system.differ(pairs)
        changes = np.take_along_axis(differ, orders, axis=1)
        n_changed = np.hstack([np.zeros((n_orders, 1), int), changes.cumsum(axis=1)])
        # Each distinct row is read once, and the person's and the donor's are known already.
        by_changes = np.empty((n_orders, self.n_players + 1))
        by_changes[np.arange(n_orders), differ.sum(axis=1)] = system.own_worth(*pairs[1:])
        by_changes[:, 0] = system.own_worth(pairs.people, pairs.targets)
        unknown = changes & (n_changed[:, 1:] < differ.sum(axis=1, keepdims=True))
        order, position = np.nonzero(unknown)
        ranks = np.full((n_orders, self.n_players), depth, np.min_scalar_type(depth))
        np.put_along_axis(ranks, orders, np.arange(depth), axis=1)
        by_changes[order, n_changed[order, position + 1]] = system.worth(
            pairs.take(order), ranks.take(order, axis=0) <= position[:, None].astype(ranks.dtype)
        )
        return by_changes[:, :1] - np.take_along_axis(by_changes, n_changed[:, first:], axis=1)
