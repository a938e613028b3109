"""A smooth generator reuses no cell, but it repeats the chance correlations of its source.

A population of its own differs in its correlations too, but in few of them, and far more in its
averages. Chance error is as large in all correlations as in the averages.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from dataworth.market.invented.cells import CellArrays
from dataworth.market.invented.signs import SignReading, nothing

_FEWEST_COLUMNS, _FEWEST_VALUES, _ROWS_A_COLUMN = 6, 30, 4
_HONEST_EXCESS, _AVERAGES_AT_MOST, _MOST_INDEPENDENT = 1.4, 2.0, 0.32
_MEDIAN_SQUARE = 0.455  # of a standard normal


@dataclass
class ChanceCorrelations:
    cells: CellArrays

    def __call__(self, rows: np.ndarray, without: int | None) -> SignReading:
        cells, n = self.cells, self.cells.n_valid
        smooth = [
            column
            for column in np.flatnonzero(cells.is_number)
            if column != without
            and len(np.unique(cells.values[:n, column])) >= _FEWEST_VALUES
            and not np.isnan(cells.values[:n, column]).any()
        ]
        if len(smooth) < _FEWEST_COLUMNS - (without is not None):
            return nothing(rows)
        both = cells.beside_validation(rows)
        points = ndtri(cells.places[both][:, smooth].clip(0.01, 0.99))
        classes = cells.classes[both]
        sides = (
            (points[:n][classes[:n] == one], points[n:][classes[n:] == one])
            for one in np.unique(classes[n:])
        )
        found = [
            _gaps(*pair) for pair in sides if min(map(len, pair)) >= _ROWS_A_COLUMN * len(smooth)
        ]
        if not found:
            return nothing(rows)
        averages, correlations = (np.concatenate(part) ** 2 for part in zip(*found, strict=True))
        excess = min(np.median(correlations) / _MEDIAN_SQUARE, correlations.mean())
        independent = 1 / max(excess + (excess - 1) * len(rows) / n, 1)
        if averages.mean() > _AVERAGES_AT_MOST * excess or independent > _MOST_INDEPENDENT:
            return nothing(rows)
        return SignReading(
            independent=independent,
            certainty=np.log(excess / _HONEST_EXCESS) * np.sqrt(len(correlations) / 3),
            scores=np.zeros(len(rows)),
            words=f"the rows' correlations stray {excess:.1f} times as much as chance explains",
        )


def _gaps(valid: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Between the two sides' averages, and between their correlations, in standard errors."""
    centred = np.vstack([valid - valid.mean(axis=0), own - own.mean(axis=0)])
    sizes, axes = np.linalg.eigh(np.cov(centred.T))
    whitening = axes / np.sqrt(sizes.clip(0.01)) @ axes.T
    white, error = centred @ whitening, np.sqrt(1 / len(valid) + 1 / len(own))
    one, other = (part.T @ part / len(part) for part in np.split(white, [len(valid)]))
    spread = np.sqrt((white**2).T @ white**2 / len(white) + 1e-9)
    return (
        (own.mean(axis=0) - valid.mean(axis=0)) @ whitening / error,
        ((one - other) / spread / error)[np.triu_indices(len(one), 1)],
    )
