"""A linear model's scores, which each replaced input moves by a step of its own."""

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from dataworth.qii.inputs import MatrixInputs
from dataworth.qii.system import Pairs, System

SCORES_A_BATCH = 1 << 16


class Scores:
    """One for a number or for two classes, and otherwise one a class."""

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
        return summed(self.by_input, moves.T[:, :, None] * self.coefficients[:, None])

    def worth(self, pairs: Pairs, added: np.ndarray) -> np.ndarray:
        """The quantity (any, pairs) with each of `added` (any, pairs, scores) on their scores."""
        rule, moved = self.rule, self.own[pairs.people] + added
        scores = moved.reshape(-1, added.shape[-1], order="F")
        if rule.classes is None:
            readings = rule.from_scores(scores[:, 0])
        elif not rule.probability and rule.threshold is None:
            readings = scores[:, 0] > 0 if scores.shape[1] == 1 else _first_largest(scores)
        elif scores.shape[1] == 1:
            chances = expit(scores[:, 0])
            readings = rule.from_scores(np.array([1 - chances, chances]).T)
        else:
            readings = rule.from_scores(softmax(scores, axis=1))
        return rule.worth(readings, pairs.targets.repeat(len(added))).reshape(-1, len(added)).T


def _first_largest(scores: np.ndarray) -> np.ndarray:
    """NumPy's argmax is slow over many short rows."""
    top, passed = scores.max(axis=1), np.ones(len(scores), bool)
    first = np.zeros(len(scores), np.int16)
    for column in scores.T:
        passed &= column < top
        first += passed
    return first


def summed(members: sparse.csr_array, steps: np.ndarray) -> np.ndarray:
    """For each row of `members`, the sum of its steps."""
    return (members @ steps.reshape(len(steps), -1)).reshape(-1, *steps.shape[1:])
