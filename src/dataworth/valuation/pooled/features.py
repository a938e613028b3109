"""What the fits that lack a row say about the effect of adding it.

Adding a row pulls the predictions near it towards its label. Its miss says how hard, and the
covariance of its margin with the worth says whether that helps, so their product is about its
effect. The other features let the regression bend that rule to the model at hand.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dataworth.games.problem import Problem
from dataworth.valuation.pooled.shard import Sum

MAX_CLASSES = 10


class BandMoments(NamedTuple):
    """A band's sums as means and covariances by row. `sway` is the margin's standard deviation."""

    miss: np.ndarray
    margin_by_worth: np.ndarray
    fit_by_worth: np.ndarray
    sway: np.ndarray
    pull: np.ndarray | None


def read(sums: np.ndarray) -> BandMoments:
    """From sums by fold. A row that no fit lacked gets the mean over the rows."""
    total = sums.sum(axis=0)
    degrees = total[Sum.DEGREES].copy()
    # A hundredth of a fit's worth of the mean settles those rows and leaves the others be.
    overall = total.sum(axis=1, keepdims=True) / max(degrees.sum(), 1)
    means = (total + overall / 100) / (degrees + 0.01)
    variance = means[Sum.MARGIN_SQUARED]
    sway = np.sqrt(variance + variance.mean() / 10 + np.float32(1e-12))
    by_margin, by_fit = _unit(means[Sum.MARGIN_BY_WORTH]), _unit(means[Sum.FIT_BY_WORTH])
    pull = _unit(means[Sum.PULL]) if len(means) > Sum.PULL else None
    return BandMoments(means[Sum.MISS], by_margin, by_fit, sway, pull)


def _unit(values: np.ndarray) -> np.ndarray:
    """A metric may have any scale, and float32 has no room for its square."""
    return values / (np.abs(values).max() or 1)


class Traits(NamedTuple):
    """What is known of the rows without a fit. `classes` mark those of each common class."""

    classes: list[np.ndarray]
    labels: list[np.ndarray]
    weights: np.ndarray | None

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray) -> "Traits":
        y, weights = problem.y[rows], None
        if problem.weights is not None:
            weights = (problem.weights[rows] / problem.weights.mean()).astype(np.float32)
        if not problem.n_classes:
            return cls([], [((y - y.mean()) / (y.std() or 1)).astype(np.float32)], weights)
        commonest = np.argsort(-np.bincount(y), kind="stable")[:MAX_CLASSES]
        classes = [(y == label).astype(np.float32) for label in commonest]
        return cls(classes, classes, weights)


def band_features(sums: np.ndarray, band: int, fold: int, traits: Traits) -> np.ndarray:
    """Of shape (rows, features) and centred, from the folds other than `fold`.

    The first is the one that says most alone.
    """
    others = np.arange(sums.shape[1]) != fold
    columns = [*_own(read(sums[band, others])), *traits.labels]
    for near in (band - 1, band + 1):
        if 0 <= near < len(sums):
            columns += _borrowed(read(sums[near, others]))
    if traits.weights is not None:
        # A row acts as its weight does, though less than in proportion once it is heavy.
        roots = np.sqrt(traits.weights)
        heavy = [columns[0] * traits.weights, traits.weights, roots, np.sign(roots)]
        columns = [column * roots for column in columns] + heavy
    features = np.empty((sums.shape[-1], len(columns)), np.float32)
    for at, column in enumerate(columns):
        features[:, at] = column - np.float32(column.mean(dtype=np.float64))
    return features


def _borrowed(reading: BandMoments) -> Iterator[np.ndarray]:
    if reading.pull is not None:
        yield reading.pull
    push = reading.miss * reading.margin_by_worth
    # A row moves an unsure prediction further than a sure one, but not in proportion.
    yield from (push / reading.sway, push, np.abs(reading.miss), reading.sway)


def _own(reading: BandMoments) -> Iterator[np.ndarray]:
    miss, margin_by_worth, fit_by_worth, sway, pull = reading
    yield from _borrowed(reading)
    if pull is not None:
        yield from (pull * sway, pull / (np.abs(miss) + np.abs(miss).mean() / 2 + 1e-9))
    yield from (miss * margin_by_worth / sway**2, np.sign(miss) * margin_by_worth / sway)
    yield from (fit_by_worth, fit_by_worth / sway, miss**2, np.abs(miss) * sway)
