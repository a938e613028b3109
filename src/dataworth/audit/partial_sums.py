"""Sums of several inputs' effects on the score that set a group apart, though no one input does."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln, logit

from dataworth.audit.association import codings
from dataworth.audit.decisions import chances, favoured, predictions
from dataworth.audit.usage import Columns
from dataworth.qii.fast.linear import linear_terms
from dataworth.qii.system import System

# A member's term must differ for the group by so many standard errors, and by so large a share of
# what a typical member's does.
STANDARD_ERRORS, LEAST_PART = 3.0, 0.2
# A sum that differs for the group by fewer standard deviations cannot reveal it.
LEAST_SEPARATION = 0.3
SWEEPS, PRIOR_ROWS = 15, 10


class PartialSum(NamedTuple):
    """`choices` is the logarithm of the number of sums that the search could have given."""

    columns: Columns
    values: np.ndarray
    choices: float


class PartialSums:
    """The score of a model as one term for each of the inputs in `names`."""

    def __init__(self, system: System, inputs: pd.DataFrame, names: Sequence[str]) -> None:
        self.names = np.array(names, object)
        if system.linear:
            terms = _own_terms(system)[:, pd.Index(system.names).get_indexer(names)]
        else:
            terms = _fitted_terms(inputs[list(names)], _score(system))
        self.terms = terms - terms.mean(axis=0)
        self.covariance = self.terms.T @ self.terms / len(terms)
        self.spread = self.terms.sum(axis=1).std()

    def that_set_apart(
        self, groups: Sequence[np.ndarray], without: Collection[str]
    ) -> Iterator[PartialSum]:
        """For each group, sums of the terms that lower its score, and of those that raise it."""
        allowed = np.array([name not in without for name in self.names], bool)
        spreads, n_rows, found = np.sqrt(self.covariance.diagonal()), len(self.terms), set()
        for people in groups:
            rest = 1 - len(people) / n_rows
            difference = self.terms[people].mean(axis=0) / rest
            noise = STANDARD_ERRORS / np.sqrt(len(people) * rest)
            differs = allowed & (np.abs(difference) > noise * spreads) & (spreads > 1e-12)
            for gaps in (difference * differs, -difference * differs):
                found |= {
                    tuple(sorted(chosen.tolist()))
                    for chosen in self._best_sums(gaps)
                    if _net_gap(gaps, chosen) > max(noise * self.spread, gaps[chosen].sum() / 2)
                }
        for chosen in sorted(found):
            n, k = len(self.names), len(chosen)
            choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
            values = self.terms[:, list(chosen)].sum(axis=1)
            yield PartialSum(tuple(sorted(self.names[list(chosen)])), values, float(choices))

    def _best_sums(self, gaps: np.ndarray) -> Iterator[np.ndarray]:
        """Terms join in the order of their gap over their variance, which is best for a sum.

        One sum carries much of the gap, and one separates the group best among those that carry
        a fair part of it. The best of all might be a few terms that are too small to matter.
        """
        if len(members := np.flatnonzero(gaps > 0)) < 2:
            return
        order = members[np.argsort(-gaps[members] / self.covariance.diagonal()[members])]
        variances = self.covariance[np.ix_(order, order)].cumsum(0).cumsum(1).diagonal()
        carried = gaps[order].cumsum()
        separation = carried / np.sqrt(np.maximum(variances, 1e-24))
        for merit in (separation * carried, separation * (carried >= carried[-1] / 4)):
            last = int(merit.argmax())
            chosen = order[: last + 1]
            chosen = chosen[gaps[chosen] >= LEAST_PART * _typical(gaps[chosen])]
            if len(chosen) > 1 and separation[last] > LEAST_SEPARATION:
                yield chosen


def _typical(gaps: np.ndarray) -> float:
    return float((gaps**2).sum() / gaps.sum())


def _net_gap(gaps: np.ndarray, chosen: np.ndarray) -> float:
    """The gap that the chosen terms make, less what like terms take back.

    A fitted model gives unneeded inputs small weights of either sign. Those of one sign add up to
    something that reveals the group, and that the others cancel.
    """
    return float(gaps[chosen].sum() + gaps.clip(-_typical(gaps[chosen]), 0).sum())


def _own_terms(system: System) -> np.ndarray:
    """With more than two classes, the score is the favourable one's less the mean of all."""
    assert system.linear and system.rule.favourable is not None
    if (n_outputs := len(system.linear.intercepts)) == 1:
        return linear_terms(system)
    mean = sum(linear_terms(system, output) for output in range(n_outputs)) / n_outputs
    return linear_terms(system, system.rule.favourable) - mean


def _score(system: System) -> np.ndarray:
    if system.rule.classes is None:
        return predictions(system)
    chance = chances(system)
    return favoured(system).astype(float) if chance is None else logit(np.clip(chance, 0.01, 0.99))


def _fitted_terms(inputs: pd.DataFrame, score: np.ndarray) -> np.ndarray:
    """Step functions, one of each input, whose sum is nearest to the score (backfitting)."""
    codes = [codings(column)[:2][-1] for _, column in inputs.items()]
    counts = [np.bincount(each) + PRIOR_ROWS for each in codes]
    terms, rest = np.zeros((len(codes), len(score))), score - score.mean()
    for _ in range(SWEEPS):
        for term, levels, count in zip(terms, codes, counts, strict=True):
            rest += term
            term[:] = (np.bincount(levels, rest) / count)[levels]
            rest -= term
    return terms.T
