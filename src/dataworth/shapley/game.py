"""The one thing that every estimator asks of a game."""

from typing import NamedTuple, Protocol

import numpy as np


class Game(Protocol):
    """Players, and the worth of each prefix of a batch of orderings."""

    @property
    def n_players(self) -> int: ...

    def cost(self, depth: int) -> float:
        """Estimated seconds to score one ordering to this depth: a model, never the clock."""
        ...

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        """Score the prefixes of size `first` to `depth` of each ordering.

        `orders` is int32 of shape (m, depth), and the result has shape (m, depth - first + 1).
        A random game draws one realisation an ordering from `rng`. NaN marks a coalition that
        could not be scored: it is counted, and is worth what the empty coalition is.
        """
        ...


class Guesses(NamedTuple):
    """A subset's true `worth`, guesses at it `without` each player, and how far off each may be."""

    worth: float
    without: np.ndarray
    doubts: np.ndarray


class Removals(Protocol):
    """Cheap guesses at a game's worths. They may be wrong in any way."""

    def cost(self, size: int) -> float:
        """Estimated seconds to guess for a subset of this size."""
        ...

    def guess(self, subset: np.ndarray) -> Guesses: ...


def replace_failures(worths: np.ndarray, empty_worth: float | np.ndarray) -> tuple[np.ndarray, int]:
    """Give failed coalitions the worth of the empty one, and count them."""
    failed = np.isnan(worths)
    return np.where(failed, empty_worth, worths), int(failed.sum())


def fit_seconds(game: Game, edges: np.ndarray) -> np.ndarray:
    """Estimated seconds of one more prefix, in each of the bands that end at `edges`."""
    costs = np.array([game.cost(int(depth)) for depth in edges])
    return np.maximum(np.diff(costs, prepend=0) / np.diff(edges, prepend=0), 1e-9)
