"""Exact influence for trees and forests, by following a person and their donors down each tree."""

import numpy as np
from sklearn import ensemble, tree

from dataworth.qii.fast.walk import MAX_BITS, NODE, Forest, credit_leaves, sum_leaves
from dataworth.qii.inputs import MatrixInputs
from dataworth.qii.measures import Coalitions, Measure, coalition_weights, mean_coalitions
from dataworth.qii.system import Pairs, System
from dataworth.shapley.exact import MAX_ENUMERATED
from dataworth.shapley.weights import Weights

TREES = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
)
FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)


def forest_measure(system: System, weights: Weights, keeps: bool) -> Measure | None:
    """The fast path for this system, if it has one. `keeps` if targets are people's decisions."""
    if type(system.estimator) not in TREES + FORESTS or not isinstance(system.inputs, MatrixInputs):
        return None
    if system.rule.probability or (system.rule.numeric and not keeps):
        return ForestMean(system, weights) if system.n_inputs <= MAX_BITS else None
    return ForestDecision(system, weights) if system.n_inputs <= MAX_ENUMERATED else None


def _flatten(system: System) -> Forest:
    inputs = system.inputs
    assert isinstance(inputs, MatrixInputs)
    trees = [each.tree_ for each in getattr(system.estimator, "estimators_", [system.estimator])]
    starts = np.cumsum([0, *(each.node_count for each in trees)])
    nodes = np.zeros(starts[-1], NODE)
    for each, part in zip(trees, np.split(nodes, starts[1:-1]), strict=True):
        part["left"], part["right"] = each.children_left, each.children_right
        part["column"], part["threshold"] = np.maximum(each.feature, 0), each.threshold
        part["input"], part["missing_left"] = inputs.owners[part["column"]], each.missing_go_to_left
    outputs = np.concatenate([each.value[:, 0] for each in trees])
    # scikit-learn's trees compare single-precision inputs.
    return Forest(nodes, starts, outputs, inputs.matrix.astype(np.float32))


def _walk_cost(forest: Forest) -> float:
    """Nominal seconds to follow one pair down every tree."""
    return 3e-8 * float(np.sqrt(np.diff(forest.starts)).sum())


def _scores(system: System, outputs: np.ndarray) -> np.ndarray:
    return outputs[:, 0] if system.rule.classes is None else outputs


class ForestMean(Measure):
    """A probability or an amount is a mean of leaves, and each leaf's values have a closed form."""

    method = "trees"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system)
        forest = _flatten(system)
        n_trees = len(forest.starts) - 1
        readings = system.rule.from_scores(_scores(system, forest.outputs))
        self.forest = forest._replace(outputs=readings.reshape(len(readings), -1) / n_trees)
        self.weights = coalition_weights(weights, system.n_inputs)
        self.cost = _walk_cost(forest)

    @property
    def block_cost(self) -> float:
        return self.cost / 2

    def of_pairs(self, pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
        return self._credit(pairs.people, pairs.targets, pairs.donors, shared=False)

    def of_block(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        return self._credit(people, targets, donors, shared=True)

    def _credit(
        self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray, shared: bool
    ) -> np.ndarray:
        columns = np.nan_to_num(targets).astype(np.int64)
        return -credit_leaves(self.forest, people, columns, donors, shared, self.weights)


class ForestDecision(Coalitions):
    """A vote is not a sum over trees, so the leaves are first added up for every coalition."""

    method = "trees"

    def __init__(self, system: System, weights: Weights) -> None:
        super().__init__(system, weights)
        self.forest = _flatten(system)
        self.n_trees = len(self.forest.starts) - 1
        per_coalition = 4e-8 + 1e-9 * self.n_trees * self.forest.outputs.shape[1]
        self.cost = _walk_cost(self.forest) + per_coalition * mean_coalitions(system)

    def table(self, pairs: Pairs, players: np.ndarray) -> np.ndarray:
        bits = np.zeros((len(players), self.width), np.int64)
        np.put_along_axis(bits, players, 1 << np.arange(players.shape[1]), axis=1)
        sums = sum_leaves(self.forest, pairs.people, pairs.donors, bits, 1 << players.shape[1])
        # Summed in the trees' order and then divided, as scikit-learn does, so that ties agree.
        means = _scores(self.system, sums.reshape(-1, sums.shape[-1]) / self.n_trees)
        rule = self.system.rule
        worths = rule.worth(rule.from_scores(means), pairs.targets.repeat(sums.shape[1]))
        return worths.reshape(len(players), -1)
