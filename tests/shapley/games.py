"""Games whose values are known in closed form, and that cost next to nothing to score."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from dataworth.shapley.game import Guesses


@dataclass
class TwoClasses:
    """Like a classifier: worth nothing without both classes, and then each class's mean quality.

    `noise` makes it a random game, and `dear` makes a fit's estimated cost grow with its size.
    """

    labels: np.ndarray
    qualities: np.ndarray
    noise: float = 0.0
    dear: bool = False

    @classmethod
    def make(cls, n_players, n_rare, **options):
        labels, qualities = (
            np.arange(n_players) < n_rare,
            np.random.default_rng(0).normal(size=n_players),
        )
        for members in (labels, ~labels):
            qualities[members] -= qualities[members].mean()
        return cls(labels.astype(int), 0.2 * qualities, **options)

    @property
    def n_players(self):
        return len(self.labels)

    @property
    def ends(self):
        return None if self.noise else (0.0, 1.0)

    def cost(self, depth):
        return 1e-6 * depth * (1 + self.dear * depth / 50)

    def worths(self, orders, first, rng):
        sizes, worths, mixed = np.arange(first, orders.shape[1] + 1), 1.0, True
        for label in (0, 1):
            members = self.labels[orders] == label
            counts, totals = (
                np.pad(part.cumsum(axis=1), ((0, 0), (1, 0)))[:, sizes]
                for part in (members, members * self.qualities[orders])
            )
            worths, mixed = worths + totals / np.maximum(counts, 1), mixed & (counts > 0)
        return worths * mixed * (1 + self.noise * rng.normal(size=(len(orders), 1)))

    def truth(self, weights=None):
        """Summed over how many of a player's own class, and of the other, come before it."""
        n_players, values = self.n_players, np.zeros(self.n_players)
        by_position = np.ones(n_players) if weights is None else weights.by_position(n_players)
        for label in (0, 1):
            members = self.labels == label
            n_own = members.sum()
            own, other = np.arange(n_own)[:, None], np.arange(1, n_players - n_own + 1)
            chances = np.exp(hypergeom.logpmf(own, n_players - 1, n_own - 1, own + other))
            chances *= by_position[own + other] / n_players
            slopes = (1 - own / (n_own - 1)) / (own + 1) + (own > 0) / (n_own - 1)
            values[members] = chances[0].sum() + self.qualities[members] * (chances * slopes).sum()
        return values


@dataclass
class SkewedGuesses:
    """Removals that are wrong on purpose: they find only `part` of each marginal."""

    game: TwoClasses
    part: float

    def cost(self, size):
        return 1e-7 * size

    def guess(self, subset):
        labels, qualities = self.game.labels[subset], self.game.qualities[subset]
        counts, totals = np.bincount(labels, minlength=2), np.bincount(labels, qualities, 2)
        means = totals / np.maximum(counts, 1)
        worth = (1 + means.sum()) * counts.all()
        marginals = (qualities - means[labels]) / np.maximum(counts[labels] - 1, 1) * counts.all()
        marginals = np.where(counts[labels] == 1, worth, marginals)
        return Guesses(worth, worth - self.part * marginals, np.abs(marginals))


@dataclass
class Slow:
    """Each fit takes a second of a clock that only it moves, whatever its estimated cost."""

    game: TwoClasses
    now: float = 0.0

    @property
    def n_players(self):
        return self.game.n_players

    def cost(self, depth):
        return 0.01 * depth

    def worths(self, orders, first, rng):
        self.now += len(orders) * (orders.shape[1] + 1 - max(first, 1))
        return self.game.worths(orders, first, rng)
