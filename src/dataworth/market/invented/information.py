"""How many independent rows some rows amount to, and which other rows they were made from.

Rows that were made from m real ones keep the chance errors of those m. So their averages lie as
far from the validation rows' as those of m rows would, and in the same directions as their source.
"""

import numpy as np
from scipy import sparse

from dataworth.market.invented.cells import CellArrays

_FEWEST_ROWS, _COMMON = 5, 0.03
_ROUNDS, _KINDRED = 20, 3.0  # the latter in standard errors


def features_of(cells: CellArrays) -> np.ndarray:
    """Broad traits of each row, centred and scaled by the validation rows of its class."""
    n, traits = cells.n_valid, []
    for places, is_number in zip(cells.places.T, cells.is_number, strict=True):
        levels, counts = np.unique(places[:n], return_counts=True)
        if is_number:
            waves = range(1, min(4, len(levels)) if counts.max() < (1 - _COMMON) * n else 0)
            traits += [np.cos(k * np.pi * places.clip(0, 1)) for k in waves]
        else:
            traits += [places == level for level in levels[counts > _COMMON * n][1:]]
    features = np.array(traits, np.float32).reshape(-1, len(cells.classes)).T
    overall = features[:n].var(axis=0)
    for one in np.unique(cells.classes):
        within = cells.classes == one
        valid = features[:n][within[:n]]
        if len(valid) < _FEWEST_ROWS:
            features[within] = 0
        else:
            variance = np.maximum(valid.var(axis=0), 0.2 * overall + 1e-9)
            features[within] = (features[within] - valid.mean(axis=0)) / np.sqrt(variance)
    return features[n:]


def independent_rows(cells: CellArrays, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By class; at most as many as there are."""
    classes, size = cells.classes[cells.n_valid + rows], cells.classes.max() + 1
    counts = np.bincount(classes, minlength=size).astype(float)
    in_valid = np.bincount(cells.classes[: cells.n_valid], minlength=size)
    for one in np.flatnonzero((counts > 0) & (in_valid >= _FEWEST_ROWS)):
        squares = features[rows[classes == one]].mean(axis=0) ** 2
        if len(squares):
            # A generator's own bias shows in a few traits. It must not pass for chance error.
            error = np.minimum(squares, 10 * np.median(squares)).mean() * 1.05
            counts[one] = 1 / max(error - 1 / in_valid[one], 1 / counts[one])
    return counts


def kinship(cells: CellArrays, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For every training row, how far it errs the way that `rows` do. Strangers average 0."""
    classes, scores = cells.classes[cells.n_valid :], np.zeros(len(features))
    for one in np.unique(classes[rows]):
        within, own = classes == one, rows[classes[rows] == one]
        along = features[within] @ features[own].mean(axis=0)
        # All training rows share the validation rows' own error, which is no kinship.
        shared = features.shape[1] / max((cells.classes[: cells.n_valid] == one).sum(), 1)
        scores[within] = (along - shared * along.any()) / (along.std() + 1e-9)
    return scores


def kindred(cells: CellArrays, features: np.ndarray, holdings: sparse.csr_array) -> np.ndarray:
    """Mask of the largest set of accounts that err the same way as each other."""
    classes, sizes = cells.classes[cells.n_valid :], holdings.sum(axis=1)
    in_valid = np.bincount(cells.classes[: cells.n_valid])
    errors, shared = [], []
    for one in np.flatnonzero(in_valid >= _FEWEST_ROWS):
        held = holdings[:, np.flatnonzero(classes == one)]
        errors.append(held @ features[classes == one])
        shared.append(held.sum(axis=1) * np.sqrt(features.shape[1] / in_valid[one]))
    if not errors or not features.shape[1]:
        return np.zeros(len(sizes), bool)
    own, common = np.hstack(errors), np.column_stack(shared)
    # Of one length, so that a provider with a population of its own does not outweigh the rest.
    lengths = np.linalg.norm(own, axis=1, keepdims=True) + 1e-9
    own, common = own / lengths, common / lengths
    weights, with_itself = np.ones(len(sizes)), 1 - (common**2).sum(axis=1)
    for _ in range(_ROUNDS):
        along = own @ (weights @ own) - common @ (weights @ common) - with_itself * weights
        others = np.linalg.norm(weights @ own - weights[:, None] * own, axis=1)
        certainty = along / (others + 1e-9) * np.sqrt(own.shape[1])
        weights = (weights + (along.clip(0) + 1e-9) / (along.max().clip(0) + 1e-9)) / 2
    return certainty > _KINDRED
