"""What decides the draws of a sampled estimate."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dataworth.shapley.game import Game, Removals
from dataworth.shapley.weights import Shapley, Weights

Truncation = Literal["random", "tolerance", "none"]

# So few players leave nothing worth truncating.
FEW_PLAYERS = 16


@dataclass(frozen=True)
class Sampling:
    """All that decides the sequence of draws, besides the game.

    `ends` are the worths of nobody and of everybody, where they are known; a random game leaves
    them to be sampled. `accounts` gives each player a code from 0, to tally totals by, and
    `classes` a code of its label, so that a rare class can be drawn more often. `identities` are
    distinct, and decide each player's place in the draws; by default its position does.

    `subsets` draws lone subsets in place of permutations, and needs `ends`; `by_fits` makes the
    most of each fit on them, not of each second, and `mirrored` draws them in pairs for the sake of
    the totals. `restarts` says that the game can begin deep in a permutation for the price of some
    dozens of fits there, and `removals` guesses what a subset is worth without each of its players.
    `shard_length` makes shards so many times as long, for a game that batches its orderings.
    """

    seed: int = 0
    truncation: Truncation = "random"
    weights: Weights = field(default_factory=Shapley)
    tolerance: float = 0.01
    ends: tuple[float, float] | None = None
    accounts: np.ndarray | None = None
    classes: np.ndarray | None = None
    identities: np.ndarray | None = None
    subsets: bool = False
    by_fits: bool = False
    mirrored: bool = False
    restarts: bool = False
    removals: Removals | None = None
    shard_length: float = 1.0

    @property
    def plain(self) -> bool:
        """Whether values are plain means over whole permutations, as in the papers."""
        return self.truncation != "random" and not self.subsets

    def truncates(self, n_players: int) -> bool:
        return self.truncation == "random" and n_players > FEW_PLAYERS


@dataclass(frozen=True)
class Job:
    game: Game
    sampling: Sampling

    def identities(self) -> np.ndarray:
        given = self.sampling.identities
        return np.arange(self.game.n_players, dtype=np.uint64) if given is None else given

    def classes(self) -> np.ndarray:
        """Each player's class, numbered without gaps. All are of one where classes play no part."""
        given = self.sampling.classes
        if given is None or self.sampling.plain:
            return np.zeros(self.game.n_players, np.int64)
        return (np.cumsum(np.bincount(given) > 0) - 1)[given]
