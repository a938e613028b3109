"""Which way of measuring a pair serves a system."""

import numpy as np

from dataworth.models import links
from dataworth.qii.fast.contests import LinearContest, TreeContest, is_contest
from dataworth.qii.fast.kernels.walk import MAX_BITS
from dataworth.qii.fast.linear import LinearAmount, LinearDecision, LinearTables
from dataworth.qii.fast.trees import TreeOrderings, TreeSum, TreeTables
from dataworth.qii.fast.votes import TreeVote, VoteSets, is_vote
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
    enumerator = _linear_measure(system, weights, keeps) or _tree_measure(system, weights, keeps)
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


def _linear_measure(system: System, weights: Weights, keeps: bool) -> Measure | None:
    if system.linear is None:
        return None
    if system.rule.numeric and not keeps:
        return LinearAmount(system)
    if system.n_inputs > MAX_ENUMERATED:
        return None
    if is_contest(system):
        return LinearContest(system, weights)
    return (LinearDecision if system.rule.boundary() else LinearTables)(system, weights)


def _tree_measure(system: System, weights: Weights, keeps: bool) -> Measure | None:
    ensemble, rule = system.ensemble, system.rule
    if ensemble is None:
        return None
    is_sum = rule.probability or (rule.numeric and not keeps)
    if is_sum and ensemble.link in (links.AMOUNT, links.SHARES):
        return TreeSum(system, weights) if system.n_inputs <= MAX_BITS else None
    if system.n_inputs > MAX_ENUMERATED:
        return None
    # A forest's votes tie too often for that path to pay.
    if is_contest(system) and ensemble.link is links.SOFTMAX:
        return TreeContest(system, weights)
    return (TreeVote if is_vote(system) else TreeTables)(system, weights)


def measure_of_sets(system: System, sets: np.ndarray, given: np.ndarray | None) -> Measure:
    if is_vote(system):
        return VoteSets(system, sets, given)
    return (WideSets if is_wide_linear(system) else Sets)(system, sets, given)
