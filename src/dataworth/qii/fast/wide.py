"""Sampled influence for linear models with too many inputs to enumerate.

Calling the model on each mixed row takes time in the square of the inputs. Here each input's step
moves the scores, so a pair takes time in their number. The values are the same.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dataworth.qii.fast.scores import Scores, summed
from dataworth.qii.game import InfluenceGame
from dataworth.qii.measures import Orderings, Sets
from dataworth.qii.system import Pairs, System, batches
from dataworth.shapley.exact import MAX_ENUMERATED
from dataworth.shapley.weights import Weights


def is_wide_linear(system: System) -> bool:
    return system.n_inputs > MAX_ENUMERATED and system.linear is not None


@dataclass(frozen=True)
class WideGame(InfluenceGame):
    scores: Scores

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        turns = np.arange(len(orders)) % len(self.pairs.people)
        steps = self.scores.steps(self.pairs)[orders.T, turns]
        added = np.cumulative_sum(steps, axis=0, include_initial=True)
        worths = self.scores.worth(self.pairs.take(turns), added).T
        return worths[:, :1] - worths[:, first:]


class WideOrderings(Orderings):
    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system, weights)
        self.scores = Scores(system)
        self.cost, self.pairs_a_batch = 2 * self.scores.cost, self.scores.pairs_a_batch

    def game(self, pairs: Pairs) -> WideGame:
        return WideGame(self.system, pairs, self.scores)


class WideSets(Sets):
    def __init__(self, system: System, sets: np.ndarray, given: np.ndarray | None = None) -> None:
        super().__init__(system, sets, given)
        self.scores = Scores(system)
        self.cost = self.scores.cost + 5e-8 * len(sets)
        self.members = sparse.csr_array(np.vstack([self.given, self.sets]), dtype=float)

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        values = np.empty((len(pairs.people), self.width))
        for batch in batches(len(values), self.scores.pairs_a_batch):
            some = pairs.take(batch)
            added = summed(self.members, self.scores.steps(some))
            added[1:] += added[0]
            worths = self.scores.worth(some, added)
            values[batch] = (worths[0] - worths[1:]).T
        return values
