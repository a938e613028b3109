"""The true classes and the rates of wrong labels, fitted together under one theory of errors."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from dataworth.cleaning.judges import N_JUDGES
from dataworth.cleaning.kernels.chances import TINY, UNCHECKED, VALIDATION, weigh_labels
from dataworth.cleaning.parameters import Parameters, Theory

# Rows whose votes agree to within this are fitted as one.
VOTES_ALIKE = 0.1
TOLERANCE = 1e-6  # of the loss, relative to its size


class Labelling(NamedTuple):
    """Each row's label, its source, and its `true` class if someone has checked it."""

    y: np.ndarray
    source: np.ndarray
    true: np.ndarray


class Fit(NamedTuple):
    """`support` and `contrast` are log-likelihoods."""

    support: float  # for the theory
    contrast: float | None  # what validation labels would lose if given the training rows' errors
    truth: np.ndarray  # each row's chance of each true class, from its inputs alone
    posterior: np.ndarray  # the same, from its inputs and its label
    rates: np.ndarray  # of errors, for each true class
    sureness: np.ndarray  # the mean of `truth` over each true class's own rows


class Rows(NamedTuple):
    """Each of these stands for `counts` rows."""

    votes: np.ndarray
    y: np.ndarray
    source: np.ndarray
    true: np.ndarray
    counts: np.ndarray


def merged(rows: Rows) -> Rows:
    """Rows with one label and source, and like votes for it and its rival, become their mean.

    With two classes about a thousand are left, however many there were.
    """
    votes, y, source, true, _ = rows
    places, n_classes, mean = np.arange(len(y)), votes.shape[2], votes.mean(axis=0)
    rival = np.where(y[:, None] == np.arange(n_classes), -np.inf, mean).argmax(axis=1)
    keys = ((source * (n_classes + 1) + true - UNCHECKED) * n_classes + y) * n_classes + rival
    for vote in (*votes[:, places, y], mean[places, rival])[: len(votes) + (n_classes > 2)]:
        keys = keys * 64 + np.rint(vote / VOTES_ALIKE).clip(-31, 31).astype(int)
    groups, distinct = pd.factorize(keys)
    counts, examples = np.bincount(groups).astype(float), np.empty(len(distinct), int)
    examples[groups] = places
    averaging = sparse.csc_array((1 / counts[groups], groups, np.arange(len(y) + 1)))
    means = np.stack([averaging @ vote for vote in votes])
    return Rows(means, y[examples], source[examples], true[examples], counts)


class ClassNoise:
    """The chance of a true class follows the weighted votes.

    The class is then written down wrongly, at a rate that depends on it and on the row's source.
    """

    def __init__(self, rows: Rows, apart: np.ndarray, theory: Theory):
        self.rows, self.theory = rows, theory
        label_counts = np.bincount(rows.y, rows.counts, rows.votes.shape[2])
        self.parameters = Parameters(theory, label_counts, apart)

    def fit(self, all_rows: Rows) -> Fit:
        """Fitted on its own rows, and then judged on those that they were merged from."""
        start = self.parameters.start
        # A negative weight would read a row's own label out of its leave-one-out prediction.
        bounds = [(0, None)] * N_JUDGES + [(None, None)] * (len(start) - N_JUDGES)
        factor = TOLERANCE / np.finfo(float).eps
        best = optimize.fmin_l_bfgs_b(self.loss, start, bounds=bounds, factr=factor, maxiter=100)
        return self._summarise(best[0], all_rows)

    def _summarise(self, flat: np.ndarray, rows: Rows) -> Fit:
        loss, (_, chances, truth, joint) = self._weigh(flat, rows)
        likelihood, held_out = joint.sum(axis=1), rows.source == VALIDATION
        rates = chances.take(self.parameters.rate)[rows.source]
        in_training = ~held_out @ rates / max(np.count_nonzero(~held_out), 1)
        written = np.diag(1 - in_training) + in_training * chances.take(self.parameters.swap[0])
        as_training = (truth[held_out] * written[rows.y[held_out]]).sum(axis=1) + TINY
        members = truth / truth.sum(axis=0)
        return Fit(
            support=self.theory.credit - loss,
            contrast=np.log(likelihood[held_out] / as_training).sum() if held_out.any() else None,
            truth=truth,
            posterior=joint / likelihood[:, None],
            rates=(members * rates).sum(axis=0),
            sureness=(members * truth).sum(axis=0),
        )

    def loss(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior, and its gradient."""
        loss, (slopes, *_) = self._weigh(flat, self.rows)
        return loss, self.parameters.gradient(slopes) + self.parameters.pulls * flat

    def _weigh(self, flat: np.ndarray, rows: Rows) -> tuple[float, list[np.ndarray]]:
        """The loss, and the arrays that `weigh_labels` fills."""
        table = self.parameters.table(flat)
        weighted = table[:N_JUDGES, 0] @ rows.votes.reshape(N_JUDGES, -1)
        scores = weighted.reshape(len(rows.y), -1) + table[N_JUDGES]
        filled = [np.zeros(part.shape) for part in (table, table, scores, scores)]
        loss = weigh_labels(*rows, *self._link(scores), table, *filled)
        return loss + self.parameters.pulls @ flat**2 / 2, filled

    def _link(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Heights, and their logarithms' slopes. A high score counts in proportion to its size.

        The votes are chances already, so a logistic curve alone would overstate the high ones,
        and the rows that fall short of it would pass for errors.
        """
        rising = np.exp(np.minimum(np.maximum(scores, -300), 300))
        if self.theory.logistic:
            return rising, np.ones(scores.shape)
        heights = np.log1p(rising)
        return heights, rising / ((1 + rising) * heights)
