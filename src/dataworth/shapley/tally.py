"""Running sums of marginals, by band of positions and by player. Tallies merge by addition."""

from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Arrays

BAND_GROWTH = 1.4


def band_edges(n_players: int) -> np.ndarray:
    """The depth at which each band of positions ends."""
    edges = [1]
    while edges[-1] < n_players:
        edges.append(min(n_players, max(edges[-1] + 1, round(edges[-1] * BAND_GROWTH))))
    return np.array(edges)


@dataclass
class Tally:
    """`moments` holds count, sum and sum of squares, with shape (3, bands, players).

    `reached` counts the permutations through each band. Both may have further axes in front of
    the bands, as the accounts' tally has for its replicates.
    """

    moments: np.ndarray
    reached: np.ndarray

    @classmethod
    def empty(cls, *shape: int) -> "Tally":
        return cls(np.zeros((3, *shape)), np.zeros(shape[:-1]))

    def add(self, cells: np.ndarray, marginals: np.ndarray) -> None:
        """Count marginals into cells, given as flat indices."""
        count, total, squares = self.moments.reshape(3, -1)
        cells, marginals = cells.ravel(), marginals.ravel()
        np.add.at(count, cells, 1.0)
        np.add.at(total, cells, marginals)
        np.add.at(squares, cells, marginals**2)

    def pack(self, name: str) -> Arrays:
        """Only the cells in use, which for permutations are no more than the fits."""
        moments = self.moments.reshape(3, -1)
        cells = np.flatnonzero(moments[0])
        return {
            f"{name}_cells": cells.astype(np.uint32),
            f"{name}_moments": moments[:, cells],
            f"{name}_reached": self.reached,
        }

    def merge(self, name: str, packed: Arrays) -> None:
        self.moments.reshape(3, -1)[:, packed[f"{name}_cells"]] += packed[f"{name}_moments"]
        self.reached += packed[f"{name}_reached"]

    def deviations(self, centred: bool) -> tuple[np.ndarray, np.ndarray]:
        """Sums and sums of squares, about each band's mean marginal if `centred`."""
        count, total, squares = self.moments
        if not centred:
            return total, squares
        mean = total.sum(-1, keepdims=True) / np.maximum(count.sum(-1, keepdims=True), 1)
        return total - count * mean, np.maximum(squares - 2 * mean * total + count * mean**2, 0)

    def band_means(self, centred: bool) -> np.ndarray:
        """What each band adds to each player's value."""
        # The band's mean holds each marginal itself, which would shrink deviations by one part
        # in the number of marginals.
        n_marginals = np.maximum(self.moments[0].sum(-1), 2)
        divisor = np.maximum(self.reached, 1) * (1 - centred / n_marginals)
        return self.deviations(centred)[0] / divisor[..., None]

    def band_variances(self, centred: bool) -> np.ndarray:
        """What one permutation through each band adds to the variance, summed over players."""
        return self.deviations(centred)[1].sum(-1) / np.maximum(self.reached, 1)

    def variances(self, centred: bool, exclusive: bool) -> np.ndarray:
        """Each player's variance, from its own marginals: a pooled one misleads for rare kinds.

        `exclusive` says that a player falls in one band of a draw only, as in a permutation.
        """
        if self.reached[-1] < 2:
            return np.full(self.moments.shape[-1], np.inf)
        reached = self.reached[:, None]
        means, squares = (sums / reached for sums in self.deviations(centred))
        # Two such bands covary by minus the product of their means, over the shallower's draws.
        deeper = exclusive * (np.cumsum(means[::-1], axis=0)[::-1] - means)
        return np.maximum(((squares - means * (means + 2 * deeper)) / (reached - 1)).sum(0), 0)
