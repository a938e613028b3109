"""Exact influence for linear models, from each input's contribution to the score."""

import numpy as np
from scipy.special import logit
from sklearn import discriminant_analysis, linear_model, svm

from dataworth.qii.fast.scores import Scores
from dataworth.qii.fast.voting import voting_values
from dataworth.qii.inputs import MatrixInputs
from dataworth.qii.measures import Coalitions, Measure, coalition_weights, mean_coalitions
from dataworth.qii.system import Pairs, System
from dataworth.shapley.exact import MAX_ENUMERATED
from dataworth.shapley.weights import Weights

LOGISTIC = (linear_model.LogisticRegression, linear_model.LogisticRegressionCV)
CLASSIFIERS = (
    *LOGISTIC,
    discriminant_analysis.LinearDiscriminantAnalysis,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    svm.LinearSVC,
)
REGRESSORS = (
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.HuberRegressor,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.SGDRegressor,
    svm.LinearSVR,
)


def is_linear(system: System) -> bool:
    """Whether what is read from the model follows from sums over its columns."""
    model, rule = system.estimator, system.rule
    needs_chances = rule.probability or rule.threshold is not None
    return (
        type(model) in REGRESSORS + (LOGISTIC if needs_chances else CLASSIFIERS)
        and isinstance(model.coef_, np.ndarray)
        and isinstance(system.inputs, MatrixInputs)
    )


def linear_measure(system: System, weights: Weights, keeps: bool) -> Measure | None:
    """The fast path for this system, if it has one. `keeps` if targets are people's decisions."""
    rule = system.rule
    if not is_linear(system):
        return None
    if rule.numeric and not keeps:
        return LinearAmount(system)
    if system.n_inputs > MAX_ENUMERATED:
        return None
    is_vote = len(rule.labels) == 2 and not (rule.numeric or rule.probability)
    return (LinearDecision if is_vote else LinearTables)(system, weights)


def _contributions(system: System) -> np.ndarray:
    """What each input adds to each row's score, shape (rows, inputs)."""
    inputs = system.inputs
    assert isinstance(inputs, MatrixInputs)
    # Not a matrix product, whose rounding may give equal values unequal contributions.
    sums = np.zeros((system.n_inputs, len(inputs.matrix)))
    for column, coefficient in enumerate(np.ravel(system.estimator.coef_).astype(float)):
        sums[inputs.owners[column]] += coefficient * inputs.matrix[:, column]
    return np.ascontiguousarray(sums.T)


class LinearAmount(Measure):
    """An additive game: each input's value is its own difference, whatever the weights."""

    method = "linear"

    def __init__(self, system: System) -> None:
        super().__init__(system)
        self.contributions = _contributions(system) * (1 if system.rule.favourable else -1)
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
        self.cost = (2e-8 + 2e-9 * n_scores) * mean_coalitions(system)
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
        rule, contributions = system.rule, _contributions(system)
        sign, cut, self.above = 1, 0.0, 1
        if rule.threshold is not None and rule.classes is None:
            sign, cut, self.above = -1, rule.threshold, 0 if rule.favourable else 1
        elif rule.threshold is not None:
            sign, cut, self.above = -1 if rule.favourable else 1, logit(rule.threshold), 0
        scores = contributions.sum(axis=1) + np.ravel(system.estimator.intercept_)[0]
        self.margins = sign * scores + cut
        self.contributions = sign * contributions
        self.weights = coalition_weights(weights, system.n_inputs)
        self.cost = 2e-7 + 1e-9 * mean_coalitions(system)

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        values = voting_values(self.contributions, self.margins, *pairs[:2], self.weights)
        values *= np.where(pairs.targets == self.above, -1.0, 1.0)[:, None]
        return values
