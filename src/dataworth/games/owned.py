"""A game in which some players have joined already, and only the others are valued."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.games.learner import ROWS_A_BATCH

# A kernel starts each ordering afresh, which takes about as long as this many later steps.
_STEPS_TO_START = 8


@dataclass(frozen=True)
class OwnedGame:
    """Every coalition of the players `free` is joined by those that are `owned`.

    If those alone are too few to fit, they are worth `baseline`, as no rows are.
    """

    whole: Any
    owned: np.ndarray
    free: np.ndarray
    baseline: float

    @property
    def n_players(self) -> int:
        return len(self.free)

    @property
    def carries_fit(self) -> bool:
        return self.whole.carries_fit

    @property
    def releases_gil(self) -> bool:
        return self.whole.releases_gil

    def cost(self, depth: int) -> float:
        start = len(self.owned) - _STEPS_TO_START * (self.carries_fit and depth > 0)
        return self.whole.cost(len(self.owned) + depth) - self.whole.cost(max(start, 0))

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        batch, worths = max(1, ROWS_A_BATCH // self.whole.n_players), []
        for at in range(0, len(orders), batch):
            tails = self.free[orders[at : at + batch]]
            whole = np.hstack([np.tile(self.owned, (len(tails), 1)), tails]).astype(np.int32)
            worths.append(self.whole.worths(whole, len(self.owned) + first, rng))
        found = np.concatenate(worths)
        if first == 0:
            found[np.isnan(found[:, 0]), 0] = self.baseline
        return found

    def worth_of_nobody(self) -> float:
        return float(self.worths(np.zeros((1, 0), np.int32), 0, np.random.default_rng(0))[0, 0])
