"""Copies disguised by slight noise on their numbers.

One close pair proves nothing. A provider is suspected when far more of its rows have a close
neighbour than validation rows have, and only then are its rows treated as copies.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from dataworth.tables.embedded import encodings_of
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.encodings import Levels, Numbers
from dataworth.tables.quality.overlap import beyond_chance, row_codes
from dataworth.tables.table import Dataset

# A row's reach is a third of the way to its fifth nearest validation row.
_REACH, _NEIGHBOURS, _REFERENCE_ROWS = 1 / 3, 5, 2000
# Noise spreads over all directions, so the leading ones show copies best, and suit a k-d tree.
_DIMENSIONS = 12
_LINKS = 8
# Closeness is a distance over the row's reach, and is judged at each of these limits.
_LIMITS = 2.0 ** -np.arange(12, -0.5, -0.5)
# Honest providers may be much denser than the validation rows, or lie where those show nothing.
# So suspicion takes a large excess, and the looser the limit, the more of a provider's rows.
_DENSER, _LEAST_CHANCE, _CHANCE_AT_REACH = 3, 0.01, 0.4
_APART = 1e3


@dataclass(frozen=True)
class Space:
    """Training and then validation rows as points. Rows that differ in a category lie far apart."""

    points: np.ndarray
    reach: np.ndarray
    n_train: int


def embed(dataset: Dataset, content: np.ndarray) -> Space | None:
    """None if there is nothing to put noise on, or too little to tell how close rows come."""
    features, valid, n = dataset.train.features, dataset.valid.features, len(dataset.train)
    encoder = TableEncoder().fit(valid, encodings=encodings_of(dataset))
    for encoding in encoder.encodings_:
        # Clipping would heap up the rows that lie outside the validation rows' range.
        if isinstance(encoding, Numbers) and encoding.low < encoding.high:
            encoding.low, encoding.high = encoding.centre + encoding.scale * np.array(
                [-_APART, _APART]
            )
    encoded = np.vstack([encoder.transform(features), encoder.transform(valid)])
    is_level = np.repeat(
        [isinstance(encoding, Levels) for encoding in encoder.encodings_],
        [encoding.width for encoding in encoder.encodings_],
    )
    reference = n + _first_of_each(content[n:])[:_REFERENCE_ROWS]
    if is_level.all() or len(reference) < 4 * _NEIGHBOURS:
        return None

    numbers, levels = encoded[:, ~is_level], encoded[:, is_level]
    if numbers.shape[1] > _DIMENSIONS:
        numbers = PCA(_DIMENSIONS, random_state=0).fit(numbers[reference]).transform(numbers)
    whole = np.hstack([numbers, levels])
    distances = NearestNeighbors(algorithm="brute").fit(whole[reference])
    distances = distances.kneighbors(whole, _NEIGHBOURS + 1)[0]
    is_reference = np.isin(content, content[reference])
    fifth = np.where(is_reference, distances[:, -1], distances[:, -2])
    # Without the cap, a provider unlike the validation rows would seem one heap of copies.
    reach = _REACH * np.clip(fifth, 1e-6, max(np.median(fifth[n:]), 1e-6))
    kind = np.unique(np.packbits(levels > 0, axis=1), axis=0, return_inverse=True)[1]
    return Space(np.column_stack([numbers, _APART * kind]), reach, n)


def near_validation(space: Space, content: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Mask of the training rows that are noisy copies of validation rows."""
    n = space.n_train
    targets = n + _first_of_each(content[n:])
    closeness = _neighbours(space, content, targets, 1)[0][:, 0]
    suspected, limit = _suspects(closeness[:n], closeness[n:], content[:n], owners)
    return suspected & (closeness[:n] < limit)


def merge_near_copies(
    space: Space, content: np.ndarray, owners: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """`content` of the `kept` training rows, made equal where they are noisy copies."""
    n, points = space.n_train, space.points
    rows = np.flatnonzero(kept)
    # Validation rows are neighbours too: in a time series, they come close only to each other.
    everyone = np.r_[rows, n : len(content)]
    targets = everyone[_first_of_each(content[everyone])]
    closeness, neighbour = _neighbours(space, content, targets, _LINKS)
    own, linked = content[rows], content[neighbour[rows]]
    suspected, limit = _suspects(closeness[rows, 0], closeness[n:, 0], own, owners[rows])

    # A suspect's row joins its nearest neighbour, whoever holds it, and other suspects' rows.
    joins = np.isin(linked, own[suspected])
    joins[:, 0] = True
    joins &= suspected[:, None] & (closeness[rows] < limit) & (neighbour[rows] < n)
    ends = own[joins.nonzero()[0]], linked[joins]
    graph = sparse.coo_array((np.ones(len(ends[0])), ends), shape=(content.max() + 1,) * 2)
    heap = connected_components(graph, directed=False)[1][own]

    # Copies lie around their original. Links that wander further cross a dense, honest region.
    offsets = points[rows] - pd.DataFrame(points[rows]).groupby(heap).transform("mean").to_numpy()
    spread = pd.Series((offsets**2).sum(axis=1) / space.reach[rows] ** 2)
    compact = spread.groupby(heap).transform("mean").to_numpy() <= 1
    return row_codes([heap, ~compact * own])


def _neighbours(
    space: Space, content: np.ndarray, targets: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest `targets` that are not equal to it: distances over its reach, and rows."""
    distance, found = KDTree(space.points[targets]).query(
        space.points, count + 1, distance_upper_bound=space.reach.max()
    )
    neighbour = targets[np.minimum(found, len(targets) - 1)]
    distance[content[neighbour] == content[:, None]] = np.inf
    nearest = np.argsort(distance, axis=1, kind="stable")[:, :count]
    closeness = np.take_along_axis(distance, nearest, axis=1) / space.reach[:, None]
    return np.minimum(closeness, 1.0), np.take_along_axis(neighbour, nearest, axis=1)


def _suspects(
    closeness: np.ndarray, valid_closeness: np.ndarray, content: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, float]:
    """Mask of the suspected providers' rows, and the closeness that best marks their copies."""
    trials = _first_of_each(row_codes([owners, content]))
    chances = (valid_closeness[:, None] < _LIMITS).sum(axis=0) / (len(valid_closeness) + 1)
    allowed = 1 - (1 - np.maximum(chances, _LEAST_CHANCE)) ** _DENSER
    hits = closeness[trials, None] < _LIMITS
    suspected = np.zeros(owners.max() + 1, bool)
    for level, chance in enumerate(np.maximum(allowed, _CHANCE_AT_REACH * _LIMITS)):
        suspected |= beyond_chance(owners[trials], hits[:, level], chance, len(suspected))
    if not suspected.any():
        return suspected[owners], 0.0
    # The share of copies that each limit would catch, less a little for catching honest rows.
    caught = (hits[suspected[owners[trials]]].mean(axis=0) - chances) / (1 - chances)
    excess = caught - 0.2 * chances
    return suspected[owners], float(_LIMITS[excess.argmax()])


def _first_of_each(codes: np.ndarray) -> np.ndarray:
    return np.sort(np.unique(codes, return_index=True)[1])
