"""The kinds of draw that a sampler has, and the design by which a round chooses among them.

A draw is an ordering of some players, whose prefixes from one size to another are scored. Its
terms are weighted by the inverse of their chances, so that each draw by itself is an unbiased,
if very noisy, estimate of all the values. A round's estimate is the plain mean of its draws.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from dataworth.shapley.sums import Sums

BAND_GROWTH = 1.4


def band_edges(n_players: int, growth: float = BAND_GROWTH) -> np.ndarray:
    """The depth at which each band of positions ends."""
    edges = [1]
    while edges[-1] < n_players:
        edges.append(min(n_players, max(edges[-1] + 1, round(edges[-1] * growth))))
    return np.array(edges)


@dataclass(frozen=True)
class Kinds:
    """A draw of kind k scores the prefixes from `first[k]` to `last[k]`, in `seconds[k]`.
    One that is `removing` has `last[k]` players, and takes out each in turn.

    Each kind belongs to a band of sizes, and its chance is `level[k]` times the band's rate. The
    first `n_nested` bands have one kind each, a permutation that starts at nobody and so passes
    through the bands before it too. Kinds of one `series` share a numbering of their draws.

    The rest is by band, at a rate of 1: the `n_terms` that a draw gives, the estimated seconds
    that they take, and the variance to expect of them before any is seen, up to a factor.
    """

    first: np.ndarray
    last: np.ndarray
    removing: np.ndarray
    band: np.ndarray
    series: np.ndarray
    level: np.ndarray
    seconds: np.ndarray
    n_nested: int
    n_terms: np.ndarray
    prices: np.ndarray
    prior: np.ndarray
    orderings_a_draw: int = 1

    @property
    def fits(self) -> np.ndarray:
        along = self.last - self.first + (self.first > 0)
        return self.orderings_a_draw * np.where(self.removing, self.last + 1, along)

    def chances(self, rates: np.ndarray) -> np.ndarray:
        chances = rates[self.band] * self.level
        chances[: max(self.n_nested - 1, 0)] -= rates[1 : self.n_nested]
        return chances


class Design(NamedTuple):
    """What a round takes over from earlier rounds. Tuples, so that shards compare and hash.

    `rates` are by band. `guess` is what the sampler expects of the game, in its own layout; it is
    subtracted from what a draw finds, and added back as a mean. `shares` says, by class, which
    part a player takes of whatever the terms leave of the gain; all are 0 where nothing is left.
    """

    rates: tuple[float, ...]
    guess: tuple[float, ...]
    shares: tuple[float, ...]


class Draws(NamedTuple):
    """Scored draws of one kind. `numbers` deal them into replicates.

    `worths` are of the prefixes from `first` on, or for removals the players' marginals. A
    mirrored draw has two lines of `orders` and of `worths`.
    """

    numbers: np.ndarray
    orders: np.ndarray
    first: int
    worths: np.ndarray


class Counter(Protocol):
    def count(self, draws: Draws, sums: Sums) -> None:
        """Add the draws' terms to the sums, and what they teach to `sums.lessons`."""
        ...


class Scheme(Protocol):
    """A way to turn draws into values."""

    @property
    def kinds(self) -> Kinds: ...

    @property
    def lessons_shape(self) -> tuple[int, ...]: ...

    def design(self, lessons: np.ndarray) -> Design:
        """The best design that these lessons allow, which may be none: all zeros."""
        ...

    def counter(self, design: Design) -> Counter: ...

    def known_part(self, design: Design) -> np.ndarray:
        """By class, the part of a player's value that the draws leave out because it is known."""
        ...

    def whole_variance(self, lessons: np.ndarray) -> float:
        """The variance of values from one fit at each size, summed over the players."""
        ...
