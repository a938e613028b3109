"""How many independent rows some rows amount to, and which other rows they were made from.

Rows that were made from m real ones keep the chance errors of those m. So their averages lie as
far from the validation rows' as those of m rows would, and in the same directions as their source.
"""

import numpy as np

from dataworth.market.invented.cells import Cells

_FEWEST_ROWS, _COMMON = 5, 0.03


def features_of(cells: Cells) -> np.ndarray:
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


def independent_rows(cells: Cells, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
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


def kinship(cells: Cells, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For every training row, how far it errs the way that `rows` do. Strangers average 0."""
    classes, scores = cells.classes[cells.n_valid :], np.zeros(len(features))
    for one in np.unique(classes[rows]):
        within, own = classes == one, rows[classes[rows] == one]
        along = features[within] @ features[own].mean(axis=0)
        # All training rows share the validation rows' own error, which is no kinship.
        shared = features.shape[1] / max((cells.classes[: cells.n_valid] == one).sum(), 1)
        scores[within] = (along - shared * along.any()) / (along.std() + 1e-9)
    return scores
