"""A linear model's scores, which each replaced input moves by a step of its own."""

import numpy as np
from scipy import sparse

from dataworth.qii.inputs import MatrixInputs
from dataworth.qii.rule import first_largest
from dataworth.qii.system import Pairs, System

SCORES_A_BATCH = 1 << 16


class Scores:
    """One for a number or for two classes, and otherwise one a class."""

    def __init__(self, system: System) -> None:
        inputs, linear = system.inputs, system.linear
        assert isinstance(inputs, MatrixInputs) and linear
        self.rule, self.matrix, self.link = system.rule, inputs.matrix, linear.link
        self.coefficients, self.own = linear.coefficients, linear.sums(self.matrix)
        columns = np.arange(inputs.width)
        self.by_input = sparse.csr_array(
            (np.ones(inputs.width), (inputs.owners, columns)), (system.n_inputs, inputs.width)
        )
        self.pairs_a_batch = SCORES_A_BATCH / self.coefficients.size
        # Estimated seconds a pair, the tally's work included.
        self.cost = 5e-8 * system.n_inputs + 2e-8 * self.coefficients.size

    def steps(self, pairs: Pairs) -> np.ndarray:
        """What replacing each input adds, shape (inputs, pairs, scores)."""
        moves = np.subtract(self.matrix[pairs.donors], self.matrix[pairs.people], dtype=float)
        return summed(self.by_input, moves.T[:, :, None] * self.coefficients[:, None])

    def worth(self, pairs: Pairs, added: np.ndarray) -> np.ndarray:
        """The quantity (any, pairs) with each of `added` (any, pairs, scores) on their scores."""
        rule, moved = self.rule, self.own[pairs.people] + added
        scores = moved.reshape(-1, added.shape[-1], order="F")
        if rule.classes is not None and not rule.probability and rule.threshold is None:
            readings = scores[:, 0] > 0 if scores.shape[1] == 1 else first_largest(scores)
        else:
            readings = rule.from_scores(self.link.scores(scores))
        return rule.worth(readings, pairs.targets.repeat(len(added))).reshape(-1, len(added)).T


def summed(members: sparse.csr_array, steps: np.ndarray) -> np.ndarray:
    """For each row of `members`, the sum of its steps."""
    return (members @ steps.reshape(len(steps), -1)).reshape(-1, *steps.shape[1:])
