"""What all sampled shards share: their job, their random draws, and the sums that they return."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.compute.jit import compiled
from dataworth.shapley.accounts import N_REPLICATES
from dataworth.shapley.game import Game
from dataworth.shapley.tally import Tally, band_edges
from dataworth.shapley.weights import Shapley, Weights

Truncation = Literal["random", "tolerance", "none"]
# Each is (band, start, stop): the draws from start to stop, of those that end with the band.
Runs = tuple[tuple[int, int, int], ...]


@dataclass(frozen=True)
class Sampling:
    """All that decides the sequence of permutations, besides the game.

    `ends` are the worths of nobody and of everybody, where they are known; a random game leaves
    them to be sampled. `accounts` gives each player a code from 0, to tally totals by.
    `subsets` replaces each prefix by an independent subset of its size, and needs `ends`.
    """

    seed: int = 0
    truncation: Truncation = "random"
    weights: Weights = field(default_factory=Shapley)
    tolerance: float = 0.01
    ends: tuple[float, float] | None = None
    accounts: np.ndarray | None = None
    subsets: bool = False

    @property
    def centred(self) -> bool:
        """Centring makes truncated Shapley values add up; other weights have no sum to meet."""
        return self.truncation == "random" and self.weights == Shapley() and not self.subsets

    def share_of_gain(self, n_players: int) -> float:
        """The part of V(everybody) − V(nobody) that each player gets beyond the sampled sums."""
        last_weight = self.weights.by_position(n_players)[-1]
        return float(last_weight / n_players) if self.centred or self.subsets else 0.0


@dataclass(frozen=True)
class Job:
    game: Game
    sampling: Sampling


class Sums:
    """All that is kept of the permutations scored so far."""

    def __init__(self, job: Job) -> None:
        n_players, accounts = job.game.n_players, job.sampling.accounts
        self.edges, self.account_of = band_edges(n_players), accounts
        n_accounts = 0 if accounts is None else int(accounts.max()) + 1
        self.players = Tally.empty(len(self.edges), n_players)
        self.accounts = Tally.empty(N_REPLICATES, len(self.edges), n_accounts)
        # By replicate, over whole permutations: first worths, last worths, squared differences.
        self.ends = np.zeros((N_REPLICATES, 3))
        self.n_fits = self.n_failures = 0

    def note_draws(self, n_bands: int, replicates: np.ndarray) -> None:
        """Count a draw for each of `replicates`, through the first `n_bands`."""
        self.players.reached[:n_bands] += len(replicates)
        self.accounts.reached[:, :n_bands] += np.bincount(replicates, minlength=N_REPLICATES)[
            :, None
        ]

    def add(
        self, bands: Any, players: np.ndarray, terms: np.ndarray, replicates: np.ndarray
    ) -> None:
        """`terms` has a line a draw; `bands` and `players` say whose each one is."""
        self.players.add(bands * self.edges[-1] + players, terms)
        if self.account_of is not None:
            lines = replicates[:, None] * len(self.edges) + bands
            self.accounts.add(
                lines * self.accounts.moments.shape[-1] + self.account_of[players], terms
            )

    def pack(self) -> Arrays:
        counts = np.array([self.n_fits, self.n_failures])
        tallies = self.players.pack("players") | self.accounts.pack("accounts")
        return tallies | {"ends": self.ends, "counts": counts}

    def merge(self, packed: Arrays) -> None:
        self.players.merge("players", packed)
        self.accounts.merge("accounts", packed)
        self.ends += packed["ends"]
        self.n_fits += int(packed["counts"][0])
        self.n_failures += int(packed["counts"][1])


def draw_heads(
    players: np.ndarray, stream: list[int], start: int, stop: int, depth: int
) -> np.ndarray:
    """The first players of the permutations from `start` to `stop` of a seeded stream."""
    draws = np.random.Generator(np.random.PCG64(stream).advance(start * depth))
    return _shuffle_heads(players, draws.random((stop - start, depth)))


@compiled
def _shuffle_heads(players: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """At a cost that does not grow with the players left over."""
    orders = np.empty(uniforms.shape, np.int32)
    picks = np.empty(uniforms.shape[1], np.int32)
    for row in range(uniforms.shape[0]):
        for at in range(uniforms.shape[1]):
            pick = at + int(uniforms[row, at] * (len(players) - at))
            orders[row, at], players[pick] = players[pick], players[at]
            picks[at] = pick
        for moved in picks:
            players[moved] = moved
    return orders
