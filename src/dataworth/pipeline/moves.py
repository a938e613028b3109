"""Which values really moved between two runs.

Runs with one seed share most of their draws, so the noise in a difference is less than the two
standard errors imply. How much less shows in the rows that nobody touched.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

# The chance that noise alone names any row, or any provider, under one method.
FALSE_ALARM = 0.05
# Noise is uneven among the rows, so it is taken as this many times that of the typical row.
UNEVENNESS = 2.0
# Fewer untouched rows do not show how much noise the runs share.
FEWEST_ROWS = 50
# Any new row moves all others a little. A move counts from this part of the typical value.
ROW_STEP, PROVIDER_STEP = 0.25, 0.02


class Paired(NamedTuple):
    """Values in two runs, and the `noise` of their difference if the runs had nothing in common."""

    before: np.ndarray
    after: np.ndarray
    noise: np.ndarray

    @property
    def distances(self) -> np.ndarray:
        return np.abs(self.after - self.before)


def unshared_noise(rows: Paired, untouched: np.ndarray) -> float:
    """The part of their `noise` that differences are left with, from 0 to 1."""
    telling = untouched & (rows.noise > 0) & np.isfinite(rows.noise)
    if telling.sum() < FEWEST_ROWS:
        return 1.0
    typical = np.median(rows.distances[telling] / rows.noise[telling]) / norm.ppf(0.75)
    return float(min(UNEVENNESS * typical, 1))


def really_moved(paired: Paired, unshared: float, step: float) -> np.ndarray:
    """Marks the values that moved beyond noise, by Bonferroni's rule, and by at least a `step`."""
    known = np.isfinite(paired.distances + paired.noise)
    moved = np.zeros(len(known), bool)
    if known.any():
        before, after, noise = (part[known] for part in paired)
        by_chance = norm.isf(FALSE_ALARM / 2 / len(noise)) * unshared * noise
        typical = np.sqrt(np.mean((before**2 + after**2) / 2))
        moved[known] = np.abs(after - before) > np.maximum(by_chance, step * typical) + 1e-12
    return moved
