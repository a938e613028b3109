"""The sizes of the subsets that are fitted, and what each size counts for.

With p = k/n, and S uniform among the subsets of k of n rows, the Shapley value of row i is

    (V(all) − V(none))/n + Σ over k of (1/k + 1/(n − k)) E[(1{i in S} − p) V(S)].

Sizes are sampled in strata. A band is a few strata in a row, within which rows act much alike.
"""

from dataclasses import dataclass

import numpy as np

STRATA_A_BAND = 3
# Memory grows with bands times rows, so bands widen once there would be more than this.
MAX_BANDS, BAND_GROWTH = 10, 3.0
GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Strata:
    """Stratum s holds the sizes from `edges[s]` up to, but not including, `edges[s + 1]`."""

    edges: np.ndarray
    bands: np.ndarray

    @classmethod
    def of(cls, n_rows: int) -> "Strata":
        step = max(BAND_GROWTH, n_rows ** (1 / MAX_BANDS)) ** (1 / STRATA_A_BAND)
        steps = np.arange(int(np.log(n_rows) / np.log(step)) + 2)
        edges, first = np.unique(np.ceil(n_rows / step**steps - 1e-6), return_index=True)
        bands = np.minimum((first[:-1] - 1) // STRATA_A_BAND, MAX_BANDS - 1)
        return cls(edges.astype(np.int64), np.unique(-bands, return_inverse=True)[1])

    def __len__(self) -> int:
        return len(self.bands)

    @property
    def n_rows(self) -> int:
        return int(self.edges[-1])

    @property
    def middles(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:] - 1) // 2

    def sizes(self, strata: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """The size of each numbered batch. Any run of numbers covers its stratum evenly."""
        low, high = self.edges[strata], self.edges[strata + 1]
        start, stop = self._angle(low), self._angle(high)
        angles = start + (stop - start) * ((0.5 + batches * GOLDEN) % 1)
        sizes = (self.n_rows * np.sin(angles) ** 2 + 0.5).astype(np.int64)
        return np.clip(sizes, low, high - 1)

    def weights(self, strata: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A size's weight in the value, over the chance that its stratum draws it."""
        whole = self._angle(self.edges[strata + 1]) - self._angle(self.edges[strata])
        chances = (self._angle(sizes + 1) - self._angle(sizes)) / whole
        return (1 / sizes + 1 / (self.n_rows - sizes)) / chances

    def _angle(self, sizes: np.ndarray) -> np.ndarray:
        """Even steps in it favour sizes near n, whose weight is large."""
        return np.arcsin(np.sqrt((sizes - 0.5) / self.n_rows))
