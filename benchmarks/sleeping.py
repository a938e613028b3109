"""A game whose fits only sleep, so that a small machine can stand in for a large cluster."""

import time
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sleeping:
    """A coalition is worth the root of its players' total size."""

    sizes: np.ndarray
    fit_seconds: float

    @property
    def n_players(self) -> int:
        return len(self.sizes)

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, float(np.sqrt(self.sizes.sum()))

    def cost(self, depth: int) -> float:
        return self.fit_seconds * depth

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        time.sleep(self.fit_seconds * len(orders) * (orders.shape[1] + 1 - max(first, 1)))
        totals = np.cumsum(self.sizes[orders], axis=1)
        return np.sqrt(np.hstack([np.zeros((len(orders), 1)), totals])[:, first:])
