"""What the fits that lack a row say about the effect of adding it.

Adding a row pulls the predictions near it towards its label. Its miss says how hard, and the
covariance of its margin with the worth says whether that helps, so their product is about its
effect. The other features let the regression bend that rule to the model at hand.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dataworth.valuation.pooled.shard import Sum

MAX_CLASSES = 10


class Reading(NamedTuple):
    """A band's sums as means and covariances by row. `sway` is the margin's standard deviation."""

    miss: np.ndarray
    margin_by_worth: np.ndarray
    fit_by_worth: np.ndarray
    sway: np.ndarray
    pull: np.ndarray | None


def read(sums: np.ndarray) -> Reading:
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
    return Reading(means[Sum.MISS], by_margin, by_fit, sway, pull)


def _unit(values: np.ndarray) -> np.ndarray:
    """A metric may have any scale, and float32 has no room for its square."""
    return values / (np.abs(values).max() or 1)


def class_marks(labels: np.ndarray, n_classes: int) -> list[np.ndarray]:
    """Whether a row is in each of the commonest classes; nothing for a regression."""
    commonest = np.argsort(-np.bincount(labels), kind="stable")[:MAX_CLASSES] if n_classes else ()
    return [(labels == label).astype(np.float32) for label in commonest]


def standardised(targets: np.ndarray) -> np.ndarray:
    return ((targets - targets.mean()) / (targets.std() or 1)).astype(np.float32)


def band_features(sums: np.ndarray, band: int, fold: int, labels: list[np.ndarray]) -> np.ndarray:
    """Of shape (rows, features) and centred, from the folds other than `fold`.

    The first is the one that says most alone.
    """
    others = np.arange(sums.shape[1]) != fold
    columns = [*_own(read(sums[band, others])), *labels]
    for near in (band - 1, band + 1):
        if 0 <= near < len(sums):
            columns += _borrowed(read(sums[near, others]))
    features = np.empty((sums.shape[-1], len(columns)), np.float32)
    for at, column in enumerate(columns):
        features[:, at] = column - np.float32(column.mean(dtype=np.float64))
    return features


def _borrowed(reading: Reading) -> Iterator[np.ndarray]:
    if reading.pull is not None:
        yield reading.pull
    push = reading.miss * reading.margin_by_worth
    # A row moves an unsure prediction further than a sure one, but not in proportion.
    yield from (push / reading.sway, push, np.abs(reading.miss), reading.sway)


def _own(reading: Reading) -> Iterator[np.ndarray]:
    miss, margin_by_worth, fit_by_worth, sway, pull = reading
    yield from _borrowed(reading)
    if pull is not None:
        yield from (pull * sway, pull / (np.abs(miss) + np.abs(miss).mean() / 2 + 1e-9))
    yield from (miss * margin_by_worth / sway**2, np.sign(miss) * margin_by_worth / sway)
    yield from (fit_by_worth, fit_by_worth / sway, miss**2, np.abs(miss) * sway)
