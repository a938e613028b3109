"""The true classes and the rates of wrong labels, fitted together under one theory of errors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from dataworth.cleaning.judges import Hearing

VALIDATION = 0  # the source of the validation rows; training rows have 1 and up
UNCHECKED = -1
TINY = 1e-300
# The prior standard deviation of each group of parameters, unless a theory has its own.
SPREADS = {"weight": 10.0, "bias": 10.0, "shift": 3.0, "source": 1.6, "swap": 1.5}


@dataclass(frozen=True)
class Theory:
    """One account of the wrong labels, as a prior.

    `usual` is the log-odds of an error in training rows and in validation rows, and `spreads`
    says how far from that the rates may lie: for `all` rows, by `class`, by `part` (training or
    validation), and by both (`cell`). `credit` is the log of the theory's prior weight.
    """

    usual: tuple[float, float]
    credit: float
    spreads: dict[str, float] = field(default_factory=dict)
    logistic: bool = False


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


class ClassNoise:
    """The chance of a true class follows the weighted votes.

    The class is then written down wrongly, at a rate that depends on it and on the row's source.
    """

    def __init__(self, hearing: Hearing, labelling: Labelling, theory: Theory):
        y, source, true = labelling
        self.votes, self.y, self.source, self.theory = hearing.votes, y, source, theory
        n_judges, _, n_classes = self.votes.shape
        self.part = (source == VALIDATION).astype(int)
        self.is_label = y[:, None] == np.arange(n_classes)
        # Rows are checked for what they show, not for what they are, so the choice biases nothing.
        self.may_be = (true[:, None] == UNCHECKED) | (true[:, None] == np.arange(n_classes))
        n_sources = len(hearing.apart)
        self.of_source = sparse.eye_array(n_sources, format="csc")[:, source]
        self.of_cell = sparse.eye_array(2 * n_classes, format="csc")[:, self.part * n_classes + y]
        self.shapes = {
            "weight": (n_judges,),
            "bias": (n_classes,),
            "shift": (n_sources, n_classes),
            "all": (1,),
            "class": (n_classes,),
            "part": (2, 1),
            "cell": (2, n_classes),
            "source": (n_sources, 1),
            "uniform": (1,),  # 1 if wrong labels are drawn evenly, 0 if by the classes' shares
            "swap": (2, n_classes, n_classes),  # part, label given, true class
        }
        spreads: dict[str, float | np.ndarray] = {**SPREADS, **theory.spreads}
        # A source with inputs of its own, such as a later month, may have its own mix of classes.
        spreads["shift"] = SPREADS["shift"] * hearing.apart[:, None]
        spread = self._flat(spreads)
        # Steps of about one standard error, or the optimiser needs several times as many.
        rows_each = {name: len(y) / math.prod(shape) for name, shape in self.shapes.items()}
        curvature = 0.02 * self._flat(rows_each | {"weight": len(y) / 20})
        self.pulls = 1 / (1 + curvature * spread**2)
        self.units = spread * np.sqrt(self.pulls)
        # Wrong labels are expected to look like other rows' labels. Were they expected to be
        # uniform, a rare class could be explained away as nothing but errors.
        self.log_shares = np.log(self.is_label.mean(axis=0).clip(0.5 / len(y)))[:, None]
        self.never_itself = np.where(np.eye(n_classes), -np.inf, 0)

    def fit(self) -> Fit:
        n_judges = len(self.votes)
        # From a tenth of errors: a fit that starts from none is apt to stay there.
        weight = 6 if self.theory.logistic else 12
        start = self._flat({"weight": weight / n_judges, "bias": -3.0, "all": 1.5, "uniform": 0.7})
        start = np.divide(start, self.units, where=self.units > 0, out=0 * start)
        # A negative weight would read a row's own label out of its leave-one-out prediction.
        bounds = optimize.Bounds(np.where(np.arange(start.size) < n_judges, 0, -np.inf))
        options = {"maxiter": 100, "ftol": 1e-7}
        best = optimize.minimize(self.loss, start, jac=True, bounds=bounds, options=options)
        return self._summarise(best.x, self.theory.credit - best.fun)

    def _summarise(self, flat: np.ndarray, support: float) -> Fit:
        truth, _, rate, swap, joint = self._chances(flat)
        likelihood, held_out = joint.sum(axis=1), self.source == VALIDATION
        as_training = truth * self._written(rate[~held_out].mean(axis=0), swap[0, self.y]) + TINY
        contrast = np.log(likelihood / as_training.sum(axis=1))[held_out].sum()
        members = truth / truth.sum(axis=0)
        return Fit(
            support,
            contrast if held_out.any() else None,
            truth,
            posterior=joint / likelihood[:, None],
            rates=(members * rate).sum(axis=0),
            sureness=(members * truth).sum(axis=0),
        )

    def loss(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior, and its gradient."""
        truth, slope, rate, swap, joint = self._chances(flat)
        joint = joint * self.may_be
        likelihood = joint.sum(axis=1)
        posterior = joint / likelihood[:, None]
        errors = np.where(self.is_label, 0, posterior)
        by_shift = truth - posterior
        by_score = by_shift * slope
        by_rate = self.of_source @ (posterior * rate - errors)
        by_cell = np.stack([by_rate[VALIDATION + 1 :].sum(axis=0), by_rate[VALIDATION]])
        swaps = (self.of_cell @ errors).reshape(swap.shape)
        by_swap = swaps.sum(axis=1, keepdims=True) * swap - swaps
        gradients = {
            "weight": np.tensordot(self.votes, by_score, 2),
            "bias": by_score.sum(axis=0),
            "shift": self.of_source @ by_shift,
            "all": by_cell.sum(),
            "class": by_cell.sum(axis=0),
            "part": by_cell.sum(axis=1, keepdims=True),
            "cell": by_cell,
            "source": by_rate.sum(axis=1, keepdims=True),
            "uniform": -(by_swap * self.log_shares).sum(),
            "swap": by_swap,
        }
        loss = self.pulls @ flat**2 / 2 - np.log(likelihood).sum()
        return loss, self._flat(gradients) * self.units + self.pulls * flat

    def _chances(self, flat: np.ndarray) -> tuple[np.ndarray, ...]:
        """P(true class), its slope, P(error | it), P(label | error, it), P(it and the label)."""
        at = self._named(flat * self.units)
        logits, slope = self._link(np.tensordot(at["weight"], self.votes, 1) + at["bias"])
        truth = special.softmax(logits + at["shift"][self.source], axis=1) + TINY
        by_part = np.c_[list(self.theory.usual)] + at["all"] + at["class"] + at["part"] + at["cell"]
        parts = (np.arange(len(at["source"])) == VALIDATION).astype(int)
        rate = special.expit((by_part[parts] + at["source"]).clip(-30, 30))[self.source]
        usual_swap = self.never_itself + (1 - at["uniform"]) * self.log_shares
        swap = special.softmax(usual_swap + at["swap"], axis=1)
        return truth, slope, rate, swap, truth * self._written(rate, swap[self.part, self.y]) + TINY

    def _written(self, rate: np.ndarray, swap: np.ndarray) -> np.ndarray:
        """The chance of each row's label, were it truly of each class."""
        return np.where(self.is_label, 1 - rate, rate * swap)

    def _link(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits and their slopes. A high score counts in proportion, a low one exponentially.

        The votes are chances already, so a logistic curve alone would overstate the high ones,
        and the rows that fall short of it would pass for errors.
        """
        if self.theory.logistic:
            return scores, np.ones(1)
        height = np.logaddexp(0, scores) + TINY
        return np.log(height), -np.expm1(-height) / height

    def _flat(self, named: Mapping[str, float | np.ndarray]) -> np.ndarray:
        """A parameter that is not named is zero."""
        parts = (
            np.broadcast_to(named.get(name, 0.0), shape) for name, shape in self.shapes.items()
        )
        return np.concatenate(list(parts), axis=None)

    def _named(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        pieces = np.split(flat, np.cumsum(list(map(math.prod, self.shapes.values()))))
        return {
            name: pieces[i].reshape(shape) for i, (name, shape) in enumerate(self.shapes.items())
        }
