"""Which way of measuring a pair serves a system."""

import numpy as np

from dataworth.qii.fast.linear import linear_measure
from dataworth.qii.fast.trees import TreeOrderings, tree_measure
from dataworth.qii.fast.wide import WideOrderings, WideSets, is_wide_linear
from dataworth.qii.measures import Coalitions, Measure, Orderings, Sets
from dataworth.qii.system import System
from dataworth.shapley.exact import MAX_ENUMERATED
from dataworth.shapley.weights import Weights

# A pair measured exactly is worth about this many that are measured by permutations.
EXACT_PAIR_WORTH = 1.5


def choose_measures(
    system: System, weights: Weights, keeps: bool, exact_pair_worth: float = EXACT_PAIR_WORTH
) -> tuple[Measure, Measure | None]:
    """The measure for drawn pairs, and the quickest exact one if there is any.

    `keeps` if the targets are people's own decisions.
    """
    enumerator = linear_measure(system, weights, keeps) or tree_measure(system, weights, keeps)
    if enumerator is None and not system.random:
        n_varying = (system.codes != system.codes[0]).any(axis=0).sum()
        enumerator = Coalitions(system, weights) if n_varying <= MAX_ENUMERATED else None
    sampler: Measure
    if system.ensemble:
        sampler = TreeOrderings(system, weights)
    else:
        sampler = (WideOrderings if is_wide_linear(system) else Orderings)(system, weights)
    if enumerator and enumerator.cost <= exact_pair_worth * sampler.cost:
        sampler = enumerator
    return sampler, enumerator


def measure_of_sets(system: System, sets: np.ndarray, given: np.ndarray | None) -> Measure:
    return (WideSets if is_wide_linear(system) else Sets)(system, sets, given)
