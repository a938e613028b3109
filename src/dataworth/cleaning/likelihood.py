"""The true classes and the rates of wrong labels, fitted together under one theory of errors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dataworth.cleaning.kernels.chances import TINY, UNCHECKED, VALIDATION, Room, Rows
from dataworth.cleaning.kernels.descent import MEMORY, descend
from dataworth.cleaning.parameters import Parameters, Theory
from dataworth.compute.simd.lanes import LANES

# Rows whose votes agree to within this, and this share of their spread, are fitted as one.
VOTES_ALIKE, OF_SPREAD = 0.1, 0.7
MOST_STEPS = 100


class Labelling(NamedTuple):
    """Each row's label, its source, and its `true` class if someone has checked it."""

    y: np.ndarray
    source: np.ndarray
    true: np.ndarray


class Fit(NamedTuple):
    """`support` and `contrast` are log-likelihoods. Chances are (classes, rows)."""

    support: float  # for the theory
    contrast: float | None  # what validation labels would lose if given the training rows' errors
    truth: np.ndarray  # each row's chance of each true class, from its inputs alone
    posterior: np.ndarray  # the same, from its inputs and its label
    rates: np.ndarray  # of errors, for each true class
    wrong: float  # their share of all labels
    sureness: np.ndarray  # the mean of `truth` over each true class's own rows


def in_runs(votes: np.ndarray, labelling: Labelling) -> tuple[Rows, np.ndarray]:
    """The rows in the order that is weighed fastest, and where each came from.

    `votes` is (judges, rows, classes).
    """
    _, n_rows, n_classes = votes.shape
    kinds = _kinds(labelling, n_classes)
    order = np.argsort(kinds.astype(np.min_scalar_type(kinds.max())), kind="stable")
    with_spare = np.concatenate([order, order[:1].repeat(LANES)])
    ordered = np.ascontiguousarray(votes.take(with_spare, axis=1).mT, dtype=float)
    counts = (np.arange(n_rows + LANES) < n_rows).astype(float)
    y, source, true = (part[order] for part in labelling)
    return Rows(ordered, y, source, true, counts), order


def _kinds(rows: Rows | Labelling, n_classes: int) -> np.ndarray:
    return (rows.source * (n_classes + 1) + rows.true - UNCHECKED) * n_classes + rows.y


def merged(rows: Rows) -> Rows:
    """Rows with one label and source, and like votes for it and its rival, become their mean.

    With two classes about a thousand are left, however many there were.
    """
    y, votes = rows.y, rows.votes[:, :, :-LANES]
    places, n_classes = np.arange(len(y)), votes.shape[1]
    keys, telling = _kinds(rows, n_classes), list(votes[:, y, places])
    if n_classes > 2:
        mean = votes.mean(axis=0)
        mean[y, places] = -np.inf
        keys = keys * n_classes + mean.argmax(axis=0)
        telling.append(mean.max(axis=0))
    for vote in telling:
        step = min(VOTES_ALIKE, OF_SPREAD * vote.std() + TINY)
        keys = keys * 64 + np.rint((vote - vote.mean()) / step).clip(-31, 31).astype(int)
    groups, distinct = pd.factorize(keys)
    examples, size = np.empty(len(distinct), int), len(distinct) + LANES
    examples[groups] = places
    counts = np.bincount(groups, minlength=size).astype(float)
    sums = np.array([[np.bincount(groups, vote, size) for vote in own] for own in votes])
    labelling = y[examples], rows.source[examples], rows.true[examples]
    return Rows(sums / counts.clip(1), *labelling, counts)


class ClassNoise:
    """The chance of a true class follows the weighted votes.

    The class is then written down wrongly, at a rate that depends on it and on the row's source.
    """

    def __init__(self, rows: Rows, apart: np.ndarray, theory: Theory):
        self.rows, self.theory = rows, theory
        label_counts = np.bincount(rows.y, rows.counts[:-LANES], rows.votes.shape[1])
        self.parameters = Parameters(theory, label_counts, apart)

    def fit(self, all_rows: Rows) -> Fit:
        """Fitted on its own rows, and then judged on those that they were merged from."""
        point = self.parameters.start.copy()
        self.weigh(point, self.rows, MOST_STEPS)
        return self._summarise(*self.weigh(point, all_rows), all_rows)

    def weigh(self, point: np.ndarray, rows: Rows, n_steps: int = 0) -> tuple[float, Room]:
        """The loss, and all that goes with it, after `point` has taken these steps downhill."""
        prior, shape = self.parameters.prior, rows.votes.shape[1:]
        n_cells = len(prior.usual)
        shapes = (len(point),), (n_cells,), (n_cells, LANES), shape, shape, (shape[0], LANES)
        room = Room(*(np.empty(one) for one in shapes))
        work = np.zeros((2, MEMORY + 2, len(point)))
        return descend(point, n_steps, rows, prior, room, work, np.empty(MEMORY)), room

    def _summarise(self, loss: float, room: Room, rows: Rows) -> Fit:
        truth, joint = room.truth[:, :-LANES], room.joint[:, :-LANES]
        likelihood, held_out = joint.sum(axis=0), np.flatnonzero(rows.source == VALIDATION)
        rates = room.table[self.parameters.rate]
        training = np.bincount(rows.source, minlength=len(rates))
        training[VALIDATION] = 0
        in_training = training @ rates / max(training.sum(), 1)
        written = np.diag(1 - in_training) + in_training * room.table[self.parameters.swap[0]]
        as_training = (truth.take(held_out, 1) * written.T.take(rows.y[held_out], 1)).sum(axis=0)
        contrast = np.log(likelihood[held_out] / (as_training + TINY)).sum()
        members, errors = truth.sum(axis=1), np.vecdot(truth, rates.T.take(rows.source, 1))
        return Fit(
            support=self.theory.credit - loss,
            contrast=contrast if len(held_out) else None,
            truth=truth,
            posterior=joint / likelihood,
            rates=errors / members,
            wrong=errors.sum() / len(rows.y),
            sureness=np.vecdot(truth, truth) / members,
        )
