"""From the sums of several rounds to values with standard errors.

Each round's design is fixed before its draws, so its mean is unbiased whatever came before. Rounds
are averaged in proportion to the work in them.
"""

import numpy as np

from dataworth.shapley.accounts import MORE_REPLICATES, count_replicates
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.sampling import Job
from dataworth.shapley.sums import Sums
from dataworth.shapley.weights import Banzhaf

# How many of its terms a player may have missed by chance.
MISSED_TERMS = 15
# Where only a few players ever matter, terms never look even, so this many fits count as a term.
# Banzhaf's are all at one depth, and take fewer.
FITS_A_TERM, FITS_A_BANZHAF_TERM = 70, 3


class Average:
    """Holds sums of weighted draws, and `work` the sum of their weights."""

    def __init__(self, job: Job) -> None:
        self.sampling, self.classes = job.sampling, job.classes()
        self.sizes = np.bincount(self.classes)
        self.totals, self.variances = np.zeros((2, len(self.classes)))
        self.powers = np.zeros((2, len(self.sizes)))
        self.n_draws = self.n_fits = 0
        # By replicate: its weight, each account's own terms, and by class the common terms and
        # the shares of the gain.
        self.weights = np.zeros(MORE_REPLICATES)
        self.accounts = np.zeros((count_replicates(job.sampling.accounts), 1))
        self.common, self.shares = np.zeros((2, MORE_REPLICATES, len(self.sizes)))

    @property
    def work(self) -> float:
        return float(self.weights.sum())

    def add(self, sums: Sums, weight: float, known: np.ndarray, shares: np.ndarray) -> None:
        """Take in a round whose draws each have this `weight`, and leave out a `known` part."""
        if not (n_draws := int(sums.draws.sum())):
            return
        totals = sums.players[:, 0] + sums.common.sum(axis=0)[self.classes]
        squares = sums.players[:, 1] + sums.powers[0][self.classes]
        if n_draws > 1:
            squares = (squares - totals**2 / n_draws) * n_draws / (n_draws - 1)
        self.totals += weight * (totals + n_draws * known[self.classes])
        self.variances += weight**2 * np.maximum(squares, 0)
        self.powers += sums.powers[1:] * [[weight], [weight**2]]
        self.n_draws += n_draws
        self.n_fits += int(sums.fits_and_failures[0])
        self.weights += weight * sums.draws
        self.accounts = self.accounts + weight * sums.accounts
        self.common += weight * (sums.common + np.outer(sums.draws, known))
        self.shares += weight * np.outer(sums.draws, shares)

    def terms_a_player(self) -> np.ndarray:
        """By class: how many terms a player has had, where one far below the rest hardly counts."""
        first, second = self.powers
        endless = np.full(len(self.sizes), np.inf)
        even = np.divide(first**2, second * self.sizes, endless, where=second > 0)
        a_term = FITS_A_BANZHAF_TERM if self.sampling.weights == Banzhaf() else FITS_A_TERM
        return np.maximum(even, self.n_fits / len(self.classes) / a_term)

    def estimate(self, ends: np.ndarray, n_fits: int, n_failures: int) -> Estimate:
        """`ends` are as in `Sums`, over all rounds."""
        n_players = len(self.classes)
        baseline, score = self.sampling.ends or _means(ends.sum(axis=1)).tolist()
        values, variances = np.full(n_players, (score - baseline) / n_players), np.inf
        if self.n_draws:
            shares = self.shares.sum(axis=0)[self.classes] / self.work
            values = self.totals / self.work + shares * (score - baseline)
        if self._has_errors(ends):
            variances = self._variances() + shares**2 * _variance_of_gain(ends)
        return Estimate(
            values=values,
            stderr=np.sqrt(variances) + np.zeros(n_players),
            baseline=baseline,
            score=score,
            n_fits=n_fits,
            n_failures=n_failures,
            converged=False,
            replicates=self._replicates(ends),
        )

    def _has_errors(self, ends: np.ndarray) -> bool:
        has_ends = self.sampling.ends is not None or np.count_nonzero(ends[1, :, 0]) > 1
        return bool(has_ends and np.count_nonzero(self.weights) > 1)

    def _variances(self) -> np.ndarray:
        """A player's own, since a pooled one misleads for rare kinds of player.

        A player with only tiny terms may just have missed the large ones, so none counts as less
        than some terms of a typical player in its class. While most players have had no term at
        all, the mean stands in for the typical one.
        """
        by_class = [self.variances[self.classes == label] for label in range(len(self.sizes))]
        means, medians = np.array([(own.mean(), np.median(own)) for own in by_class]).T
        n_terms = self.terms_a_player()
        least = medians * MISSED_TERMS / (MISSED_TERMS + n_terms) + means / (1 + n_terms) ** 2
        return np.maximum(self.variances, least[self.classes]) / self.work**2

    def _replicates(self, ends: np.ndarray) -> np.ndarray | None:
        """The accounts' totals, with each replicate of the draws left out in turn."""
        accounts = self.sampling.accounts
        if accounts is None:
            return None
        members = np.zeros((len(self.sizes), accounts.max() + 1))
        np.add.at(members, (self.classes, accounts), 1)
        if not self._has_errors(ends):
            return np.full((len(self.accounts), members.shape[1]), np.nan)
        sampled_ends = np.array([self._others(end) for end in ends])
        baseline, score = self.sampling.ends or _means(sampled_ends)
        gains = np.reshape(score - baseline, (-1, 1))
        common = self._others(self.common) + gains * self._others(self.shares)
        totals = self._others(self.accounts) + common @ members
        return totals / self._others(self.weights)[:, None]

    def _others(self, by_replicate: np.ndarray) -> np.ndarray:
        """The sum without each of the accounts' replicates."""
        merged = by_replicate.reshape(-1, len(self.accounts), *by_replicate.shape[1:]).sum(axis=0)
        return merged.sum(axis=0) - merged


def _means(moments: np.ndarray) -> np.ndarray:
    return moments[..., 1] / np.maximum(moments[..., 0], 1)


def _variance_of_gain(ends: np.ndarray) -> float:
    counts, totals, squares = ends.sum(axis=1).T
    if not counts.all():
        return 0.0
    return float(np.maximum((squares - totals**2 / counts) / (counts * (counts - 1)), 0).sum())
