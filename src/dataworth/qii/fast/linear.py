"""Exact influence for linear models, from each input's contribution to the score."""

import numpy as np

from dataworth.qii.fast.kernels.tables import LANE_BITS, lane_weights
from dataworth.qii.fast.kernels.voting import voting_values
from dataworth.qii.fast.scores import Scores
from dataworth.qii.inputs import MatrixInputs
from dataworth.qii.measures import Coalitions, Measure, coalition_weights, mean_coalitions
from dataworth.qii.system import Pairs, System
from dataworth.shapley.weights import Weights


def linear_terms(system: System, output: int = 0) -> np.ndarray:
    """What each input adds to each row's score, shape (rows, inputs).

    The score is the amount, or that of the second of two classes. With more classes it is that of
    class `output`. The terms and `system.linear.intercepts[output]` add up to it.
    """
    inputs, linear = system.inputs, system.linear
    assert isinstance(inputs, MatrixInputs) and linear
    # Not a matrix product, whose rounding may give equal values unequal terms.
    sums = np.zeros((system.n_inputs, len(inputs.matrix)))
    for column, coefficient in enumerate(linear.coefficients[:, output]):
        sums[inputs.owners[column]] += coefficient * inputs.matrix[:, column]
    return np.ascontiguousarray(sums.T)


class LinearAmount(Measure):
    """An additive game: each input's value is its own difference, whatever the weights."""

    method = "linear"

    def __init__(self, system: System) -> None:
        super().__init__(system)
        self.contributions = linear_terms(system) * (1 if system.rule.favourable else -1)
        self.cost = 1e-8 * system.n_inputs

    @property
    def block_cost(self) -> float:
        return self.cost / self.system.n_donors

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        return self.contributions[pairs.people] - self.contributions[pairs.donors]

    def of_block(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        origin = self.contributions[0]
        donated = (self.contributions[donors] - origin).sum(axis=0)
        return len(donors) * (self.contributions[people] - origin) - donated


class LinearTables(Coalitions):
    """The scores of all coalitions are subset sums."""

    method = "linear"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system, weights)
        self.scores = Scores(system)
        n_scores = self.scores.own.shape[1]
        # An input may be many columns wide, and each pair's steps are summed over them all.
        steps = 4e-9 * self.scores.coefficients.size
        self.cost = steps + (2e-8 + 2e-9 * n_scores) * mean_coalitions(system)
        self.coalitions_a_batch = self.coalitions_a_batch // n_scores

    def table(self, pairs: Pairs, players: np.ndarray) -> np.ndarray:
        steps = self.scores.steps(pairs)[players.T, np.arange(len(players))]
        # In memory each score's table is one run, which NumPy's loops need to be quick.
        added = np.zeros((steps.shape[2], len(players), 1 << len(steps))).T
        for bit, step in enumerate(steps):
            np.add(added[: 1 << bit], step, out=added[1 << bit : 2 << bit])
        return self.scores.worth(pairs, added).T


class LinearDecision(Measure):
    """A weighted voting game. The decision is `above` where the margin is positive."""

    method = "linear"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        linear, boundary = system.linear, system.rule.boundary()
        assert linear and linear.link.inverse and boundary
        (level, self.above), terms = boundary, linear_terms(system)
        margins = terms.sum(axis=1) + linear.intercepts[0] - linear.link.inverse(level)
        # A score that lies on the boundary must be on the side that is not positive.
        sign = (
            -1
            if system.rule.threshold is not None and (self.above or system.rule.classes is None)
            else 1
        )
        self.above = self.above if sign > 0 else 1 - self.above
        self.margins, self.contributions = sign * margins, sign * terms
        self.weights = coalition_weights(weights, max(system.n_inputs, LANE_BITS))
        self.by_lane = lane_weights(self.weights)
        self.cost = 1e-7 + 2e-10 * mean_coalitions(system)

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        values = voting_values(
            self.contributions, self.margins, *pairs[:2], self.weights, self.by_lane
        )
        values *= np.where(pairs.targets == self.above, -1.0, 1.0)[:, None]
        return values
