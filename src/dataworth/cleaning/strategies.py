"""Ways to pick new rows for a model. Each gives every offered row a log-weight, or appeal.

A row's own Shapley value is a poor guide: the rows that are worth most one by one are alike, and
teach little together. The model gains more from rows that it is unsure of, or gets wrong.
"""

from dataclasses import dataclass

import numpy as np

from dataworth.cleaning.refits import Refits
from dataworth.compute.engine import Arrays
from dataworth.tables.alignment import take_rows

COMMITTEE = 5  # models, each fitted on half of the rows
SMALLEST = 1e-6


@dataclass(frozen=True)
class Strategy:
    """Appeal is a sum of logs: of the model's `doubt`, of its `error`, and of trust in the label.

    `chance` is the weight of a random term. At 1, rows are drawn in proportion to their weights,
    which keeps the chosen rows from being all alike. The model is refitted after each round.
    """

    words: str
    doubt: float = 0
    error: float = 0
    chance: float = 1
    rounds: int = 1


AT_RANDOM = Strategy("rows drawn at random")
UNSURE = Strategy("the rows that the model is least sure of", doubt=1, chance=0.1)
UNSURE_OF_AMOUNT = Strategy("rows on which refits of the model disagree", doubt=2)
WITH_LABELS = (
    Strategy("rows that the model is unsure of and gets wrong", 1, 1, chance=0.3, rounds=3),
    Strategy("rows drawn by the size of the model's error", error=1, rounds=3),
)


@dataclass(frozen=True)
class Offer:
    """`n` of the rows `offered` may join the rows `own`. Both are rows of the refits' problem.

    `predicted` is what the model of `own` says of the offered rows, and `trust` is the chance
    that each one's label is right.
    """

    refits: Refits
    own: np.ndarray
    offered: np.ndarray
    n: int
    predicted: np.ndarray
    trust: np.ndarray

    def predictions_after(self, rows: np.ndarray) -> np.ndarray:
        learner = self.refits.learner
        table = take_rows(learner.metric.problem.X, self.offered)
        return learner.predictions(learner.fit(np.sort(rows)), table)

    def joined_by(self, chosen: np.ndarray) -> np.ndarray:
        return np.sort(np.append(self.own, self.offered[chosen]))


@dataclass(frozen=True)
class StrategyShard:
    """The order of the offered rows, and the scores of the model that gets the first of them."""

    strategy: Strategy
    seed: tuple[int, int]

    def run(self, offer: Offer) -> Arrays:
        learner = offer.refits.learner
        with learner.lean():
            order = order_by(self.strategy, offer, np.random.default_rng(self.seed))
            fitted = learner.fit(offer.joined_by(order[: offer.n]))
            return {"order": order, "scores": offer.refits.scores(fitted)}


def order_by(strategy: Strategy, offer: Offer, rng: np.random.Generator) -> np.ndarray:
    """Positions among the offered rows, the best first. Only `error` reads their labels."""
    luck = strategy.chance * rng.gumbel(size=len(offer.offered))
    by_committee = strategy.doubt and not _shows_doubt(offer)
    disagreement = _disagreement(offer, rng) if by_committee else None
    order, predicted = np.arange(len(offer.offered)), offer.predicted
    for taken in np.unique(np.arange(strategy.rounds) * offer.n // strategy.rounds):
        if taken:
            predicted = offer.predictions_after(offer.joined_by(order[:taken]))
        appeal = luck.copy()
        if strategy.doubt:
            appeal += strategy.doubt * _log(
                _doubt(predicted) if disagreement is None else disagreement
            )
        if strategy.error:
            appeal += strategy.error * _log(_error(offer, predicted)) + _log(offer.trust)
        left = order[taken:]
        order[taken:] = left[np.argsort(-appeal[left], kind="stable")]
    return order


def _log(sizes: np.ndarray) -> np.ndarray:
    return np.log(sizes / (sizes.mean() or 1) + SMALLEST)


def _doubt(chances: np.ndarray) -> np.ndarray:
    """1 where the two likeliest classes tie, and 0 where one is certain."""
    second, first = np.sort(chances, axis=1)[:, -2:].T
    return (1 - (first - second) ** 2).clip(0)


def _shows_doubt(offer: Offer) -> bool:
    """A regression does not, nor does a classifier that is certain of nearly every row."""
    has_classes = offer.predicted.shape[1] > 1
    return has_classes and bool(np.count_nonzero(_doubt(offer.predicted)) >= offer.n)


def _disagreement(offer: Offer, rng: np.random.Generator) -> np.ndarray:
    """How far apart models of random halves of the rows predict each offered row."""
    problem, predictions = offer.refits.learner.metric.problem, []
    for _ in range(COMMITTEE):
        shuffled = rng.permutation(offer.own)
        # Every other row in order of label, so that each half has its share of each class.
        half = shuffled[np.argsort(problem.y[shuffled], kind="stable")][rng.integers(2) :: 2]
        try:
            predictions.append(offer.predictions_after(half))
        except Exception as error:
            offer.refits.learner.excuse(half, error)
    return np.std([offer.predicted, *predictions], axis=0).sum(axis=1)


def _error(offer: Offer, predicted: np.ndarray) -> np.ndarray:
    problem = offer.refits.learner.metric.problem
    labels = problem.y[offer.offered]
    if not problem.n_classes:
        return np.abs(labels - predicted[:, 0])
    return (1 - predicted[np.arange(len(labels)), labels]).clip(0)
