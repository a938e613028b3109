"""Sampled influence for linear models with too many inputs to enumerate.

Calling the model on each mixed row takes time in the square of the inputs. Here each input's step
moves the scores, so a pair takes time in their number. The values are the same.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from dataworth.audit.game import InfluenceGame
from dataworth.audit.inputs import MatrixInputs
from dataworth.audit.linear import is_linear
from dataworth.audit.measures import Permutations, Sets
from dataworth.audit.system import Pairs, System, batches
from dataworth.shapley.exact import MAX_PLAYERS
from dataworth.shapley.weights import Weights

SCORES_A_BATCH = 1 << 16


def is_wide_linear(system: System) -> bool:
    return system.n_inputs > MAX_PLAYERS and is_linear(system)


class Scores:
    """A linear model's scores: one for a number or for two classes, and otherwise one a class."""

    def __init__(self, system: System) -> None:
        inputs, model = system.inputs, system.estimator
        assert isinstance(inputs, MatrixInputs)
        self.rule, self.matrix = system.rule, inputs.matrix
        self.coefficients = np.atleast_2d(model.coef_).astype(float).T
        self.own = self.matrix @ self.coefficients + model.intercept_
        columns = np.arange(inputs.width)
        self.by_input = sparse.csr_array(
            (np.ones(inputs.width), (inputs.owners, columns)), (system.n_inputs, inputs.width)
        )
        self.pairs_a_batch = SCORES_A_BATCH / self.coefficients.size
        # Nominal seconds a pair, the tally's work included.
        self.cost = 5e-8 * system.n_inputs + 2e-8 * self.coefficients.size

    def steps(self, pairs: Pairs) -> np.ndarray:
        """What replacing each input adds, shape (inputs, pairs, scores)."""
        moves = np.subtract(self.matrix[pairs.donors], self.matrix[pairs.people], dtype=float)
        return _summed(self.by_input, moves.T[:, :, None] * self.coefficients[:, None])

    def worth(self, pairs: Pairs, added: np.ndarray) -> np.ndarray:
        """The quantity (any, pairs) with each of `added` (any, pairs, scores) on their scores."""
        rule, scores = self.rule, (self.own[pairs.people] + added).reshape(-1, added.shape[-1])
        if rule.classes is None:
            scores = scores[:, 0]
        else:
            if scores.shape[1] == 1:
                scores = np.hstack([np.zeros_like(scores), scores])
            if rule.probability or rule.threshold is not None:
                scores = softmax(scores, axis=1)
        targets = np.tile(pairs.targets, len(added))
        return rule.worth(rule.from_scores(scores), targets).reshape(len(added), -1)


def _summed(members: sparse.csr_array, steps: np.ndarray) -> np.ndarray:
    """For each row of `members`, the sum of its steps."""
    return (members @ steps.reshape(len(steps), -1)).reshape(-1, *steps.shape[1:])


@dataclass(frozen=True)
class WideGame(InfluenceGame):
    scores: Scores

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        turns = np.arange(len(orders)) % len(self.pairs.people)
        steps = self.scores.steps(self.pairs)[orders.T, turns]
        added = np.cumulative_sum(steps, axis=0, include_initial=True)
        worths = self.scores.worth(self.pairs.take(turns), added).T
        return worths[:, :1] - worths[:, first:]


class WidePermutations(Permutations):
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
            added = _summed(self.members, self.scores.steps(some))
            added[1:] += added[0]
            worths = self.scores.worth(some, added)
            values[batch] = (worths[0] - worths[1:]).T
        return values
