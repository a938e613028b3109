"""Running sums of marginals, for several games with the same players: each game has a line."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Tally:
    """`moments` holds count, sum and sum of squares, with shape (3, lines, players).

    `reached` counts the draws of each line. Tallies merge by addition.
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
