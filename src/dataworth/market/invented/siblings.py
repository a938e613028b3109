"""Rows made from one real row are siblings: they share its numbers, or lie close together.

A provider with a population of its own is dense in some regions too. So each sign compares a
fine scale with a coarse one around it, where only siblings make a difference.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.neighbors import NearestNeighbors

from dataworth.market.invented.cells import LEVELS, CellArrays
from dataworth.market.invented.signs import SignReading, nothing

_FEWEST_VALUES, _BINS, _COMMON = 12, 60, 0.1
# The siblings a row that honest providers seem to have: by rounding habits, or by local clusters.
_HONEST_SHARING, _HONEST_CLOSENESS = 0.3, 0.2
MANY_MERGED = 0.2
_NEAR, _RING = 3, slice(10, 30)
_MOST_COMPARISONS, _FEWEST_QUERIES = 2 * 10**8, 1000


@dataclass
class SharedNumbers:
    """Rows share numbers more than the validation rows do: exact ones, or with `binned` nearly."""

    cells: CellArrays
    binned: bool

    def __call__(self, rows: np.ndarray, without: int | None) -> SignReading:
        cells = self.cells
        both = cells.beside_validation(rows)
        own = both >= cells.n_valid
        parts = []
        for column in np.flatnonzero(cells.is_number):
            values = cells.values[both, column]
            known = ~np.isnan(values)
            if self.binned:
                values = cells.places[both, column] * _BINS // 1
            codes = np.unique(values, return_inverse=True)[1]
            # How often a cell is missing, or has a very common value, is a trait of its provider.
            known &= np.bincount(codes[~own], minlength=len(codes))[codes] < _COMMON * cells.n_valid
            if len(np.unique(codes[known])) >= (_BINS / 2 if self.binned else _FEWEST_VALUES):
                parts.append(_by_class(codes, own, np.where(known, cells.classes[both], -1)))
        if len(parts) < 2:
            return nothing(rows)
        # Any one column may be rough for an honest reason, and a quarter of them in a wide table.
        parts.sort(key=lambda part: part[0].sum() / np.sqrt(part[2]))
        kept = parts[: -max(1, len(parts) // 4)]
        scores, weight, variance = (np.sum(column, axis=0) for column in zip(*kept, strict=True))
        if weight <= 0:
            return nothing(rows)
        siblings = max(scores.sum() / weight, 0)
        return SignReading(
            independent=1 / (1 + siblings),
            certainty=(scores.sum() - _HONEST_SHARING * weight) / np.sqrt(variance),
            scores=scores[own],
            words=f"the rows' numbers heap up as if each had been used {1 + siblings:.1f} times",
        )


def _by_class(
    codes: np.ndarray, own: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Each class has favourite numbers of its own. Rows of class -1 are passed over."""
    scores, weight, variance = np.zeros(len(own)), 0.0, 0.1
    for one in np.unique(classes[own & (classes >= 0)]):
        within = classes == one
        found = _sharing(np.unique(codes[within], return_inverse=True)[1], own[within])
        scores[within], weight, variance = found[0], weight + found[1], variance + found[2]
    return scores, weight, variance


def _sharing(codes: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Each row's part of the excess of pairs within a value; what one sibling a row would make
    it; and its variance if there is none. Neighbouring values say what to expect.
    """
    counts, owned = np.bincount(codes), np.bincount(codes, own)
    block = np.arange(len(counts)) // max(5, len(counts) // 20)
    in_block = np.bincount(block, counts)[block]
    share = np.bincount(block, owned)[block] / in_block
    spread = share * (1 - share)
    residual = own - share[codes]
    others = (owned - counts * share)[codes] - residual
    # The share is measured on these same rows, which makes them repel each other a little.
    repulsion = (counts - 1) * spread / np.maximum(in_block - 1, 1)
    return (
        (residual * others + repulsion[codes]) / counts[codes],
        ((1 - share) ** 2 * owned / counts * (1 - counts / in_block)).sum(),
        (2 * (counts - 1) / counts * spread**2).sum(),
    )


@dataclass
class CloseTogether:
    """A row's very nearest rows are its provider's more often than those a little further off."""

    cells: CellArrays
    merged: np.ndarray  # mask of the rows that stand for several near copies

    def __call__(self, rows: np.ndarray, without: int | None) -> SignReading:
        n = self.cells.n_valid
        points, column_of = self._points
        points = points[self.cells.beside_validation(rows)][:, column_of != without]
        # Rows are in the order of their hashes, so the first are a fair sample.
        asked = min(len(rows), max(_FEWEST_QUERIES, _MOST_COMPARISONS // len(points)))
        search = NearestNeighbors(algorithm="brute").fit(points)
        own = search.kneighbors(points[n : n + asked], _RING.stop + 1)[1][:, 1:] >= n
        around = own[:, _RING].mean()
        excess = own[:, :_NEAR].mean(axis=1) - own[:, _RING].mean(axis=1)
        # Of the nearest rows that should have been validation rows, the share that is not.
        ousted = excess.mean() / max(1 - around, 1e-9)
        # Neighbours come in pairs, which about doubles the variance.
        error = np.sqrt(2 * (excess.var() + 1 / asked) / asked)
        # Where the closest siblings were merged as near copies, little need be left to see.
        allowed = _HONEST_CLOSENESS * (self.merged[rows].mean() < MANY_MERGED)
        return SignReading(
            independent=float(np.clip(1 - ousted, 0, 1)),
            certainty=(excess.mean() - allowed * (1 - around)) / error,
            scores=np.pad(excess, (0, len(rows) - asked), "mean"),
            words=f"{own[:, :_NEAR].mean():.0%} of the rows' very nearest rows are among them, "
            f"against {around:.0%} of those a little further off",
        )

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows as points, and the column that each dimension stems from."""
        cells = self.cells
        blocks = [
            2.4 * places[:, None] if is_number else _one_hot(places, 0.8)
            for places, is_number in zip(cells.places.T, cells.is_number, strict=True)
        ]
        blocks.append(_one_hot(np.minimum(cells.classes, LEVELS), 3.0))
        points = np.hstack(blocks)
        # Equal distances must not favour either side.
        points += 1e-3 * np.random.default_rng(0).standard_normal(points.shape, np.float32)
        return points, np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])


def _one_hot(codes: np.ndarray, size: float) -> np.ndarray:
    return size * np.eye(int(codes.max()) + 1, dtype=np.float32)[codes.astype(int)]
