"""Values from marginals, for games that carry a fit from one prefix to the next."""

import numpy as np

from dataworth.compute.jit import compiled
from dataworth.shapley.allocation import band_variances, best_rates
from dataworth.shapley.design import Design, Draws, band_edges
from dataworth.shapley.positions import marginal_kinds
from dataworth.shapley.sampling import Job
from dataworth.shapley.shuffling import class_boosts
from dataworth.shapley.sums import Sums
from dataworth.shapley.weights import Shapley

# A marginal is guessed from its band, its player's class, and which of these that player is.
FIRST_OF_CLASS, AMONG_ITS_OWN, AMONG_OTHERS = STATES = range(3)
# A random game's worth of everybody comes from whole permutations, which get this part of the work.
WHOLE_SHARE = 0.1


class Permutations:
    def __init__(self, job: Job) -> None:
        self.job, self.classes = job, job.classes()
        n_players = job.game.n_players
        self.weights = job.sampling.weights.by_position(n_players)
        self.edges = band_edges(n_players)
        self.kinds = marginal_kinds(job, self.edges, self.weights)
        self.sizes = np.bincount(self.classes)
        # The count of the terms, then their squared weights times 1, the marginal and its square.
        self.lessons_shape = len(self.edges), len(self.sizes), len(STATES), 4

    def design(self, lessons: np.ndarray) -> Design:
        sampling = self.job.sampling
        counts, weights, totals, squares = lessons.transpose(3, 0, 1, 2)
        guess = np.zeros_like(totals) if sampling.plain else _guess(counts, weights, totals)
        shares = np.zeros(len(self.sizes))
        misses = np.maximum(squares - 2 * guess * totals + guess**2 * weights, 0).sum(axis=2)
        rates = self._rates(counts.sum(axis=(1, 2)), misses)
        if not sampling.plain and sampling.weights == Shapley():
            # What the terms leave of the gain is mostly the noise of the noisiest class.
            noise = self._by_class(counts.sum(axis=(1, 2)), squares.sum(axis=2), rates)
            noise = noise if noise.any() else self.sizes
            shares = noise / noise.sum() / self.sizes
        return Design(*(tuple(part.ravel().tolist()) for part in (rates, guess, shares)))

    def _rates(self, counts: np.ndarray, misses: np.ndarray) -> np.ndarray:
        """`counts` are the terms of each band, and `misses` their squares by band and class."""
        kinds, n_players = self.kinds, len(self.classes)
        if not self.job.sampling.truncates(n_players):
            return np.ones(len(self.edges))
        rates = best_rates(kinds, band_variances(kinds, counts, misses.sum(axis=1)))
        # A rare class can hold nearly all the variance. The others' error bars must hold too, so
        # a class counts for no less than its share of the players.
        noise = self._by_class(counts, misses, rates)
        fair = noise.sum() * self.sizes / n_players
        cares = np.maximum(np.divide(fair, noise, np.ones(len(fair)), where=noise > 0), 1)
        rates = best_rates(kinds, band_variances(kinds, counts, misses @ cares))
        if self.job.sampling.ends is None:
            rates = np.maximum(rates, WHOLE_SHARE * (rates @ kinds.prices) / kinds.seconds[-1])
        return rates / kinds.chances(rates).sum()

    def _by_class(self, counts: np.ndarray, squares: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """The variance that each class would have at these rates."""
        seen = counts * rates > 0
        return (self.kinds.n_terms[seen] / (counts * rates)[seen]) @ squares[seen]

    def whole_variance(self, lessons: np.ndarray) -> float:
        counts, _, _, squares = lessons.sum(axis=2).transpose(2, 0, 1)
        return float(self._by_class(counts.sum(axis=1), squares, np.ones(len(counts))).sum())

    def known_part(self, design: Design) -> np.ndarray:
        return np.zeros(len(self.sizes))

    def counter(self, design: Design) -> "_Counter":
        return _Counter(self, design)


def _guess(counts: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Mean marginals, each joined by one marginal of what to expect without any."""
    means = np.divide(totals, weights, np.zeros_like(totals), where=weights > 0)
    guess = means * counts / (counts + 1)
    # The first player of a class brings about as much however late it comes. Others bring less.
    firsts, n_firsts = guess[..., FIRST_OF_CLASS], counts[..., FIRST_OF_CLASS]
    for band in range(1, len(guess)):
        firsts[band] += firsts[band - 1] / (n_firsts[band] + 1)
    return guess


class _Counter:
    def __init__(self, scheme: Permutations, design: Design) -> None:
        kinds, rates = scheme.kinds, np.array(design.rates)
        self.scheme, self.shares = scheme, np.array(design.shares)
        self.guess = np.reshape(design.guess, scheme.lessons_shape[:-1])
        positions = np.arange(len(scheme.classes))
        self.bands = np.searchsorted(scheme.edges, positions, side="right")
        # The chance that a draw scores a position, with its favoured player at one given place;
        # and that it does so with that player at any later place.
        at_one = kinds.chances(rates) / np.maximum(kinds.last - kinds.first, 1)
        passing = np.array([at_one, at_one * kinds.last])
        nested = passing[:, : kinds.n_nested][:, ::-1]
        nested[:] = nested.cumsum(axis=1)
        at_one, to_last = passing[:, np.searchsorted(kinds.last, positions, side="right")]
        later = np.maximum(to_last - at_one * (positions + 1), 0)
        self.by_position = np.column_stack([scheme.weights, at_one, later, rates[self.bands]])
        self.boosts = class_boosts(scheme.classes)

    def count(self, draws: Draws, sums: Sums) -> None:
        numbers, orders, first, worths = draws
        labels, guessed = self.scheme.classes[orders], np.zeros((len(orders), len(self.shares)))
        removing = first == orders.shape[1]
        terms = worths if removing else np.diff(worths, axis=1)
        tables = self.boosts, self.bands, self.by_position, self.guess
        _weigh(labels, removing, *tables, terms, guessed, sums.lessons)
        # Players of a class are drawn alike, so what was guessed for one is spread over them all.
        total = terms.sum(axis=1) + guessed.sum(axis=1)
        common = guessed / self.scheme.sizes - total[:, None] * self.shares
        sums.add(numbers, orders[:, -terms.shape[1] :], terms, common)


@compiled
def _weigh(
    labels: np.ndarray,
    removing: bool,
    boosts: np.ndarray,
    bands: np.ndarray,
    by_position: np.ndarray,
    guess: np.ndarray,
    terms: np.ndarray,
    guessed: np.ndarray,
    lessons: np.ndarray,
) -> None:
    """Turn the marginals in `terms` into terms, less a guess that is added to `guessed`."""
    n_players, depth = len(bands), labels.shape[1]
    first, counts = depth - terms.shape[1], np.zeros(len(boosts), np.int64)
    for line in range(len(labels)):
        boosts_left, boosts_scored = float(n_players), 0.0
        for at in range(depth if removing else first):
            counts[labels[line, at]] += 1
            boosts_left -= boosts[labels[line, at]]
        for at in range(first, depth):
            label = labels[line, at]
            if removing:
                # Each player is the last to join all the others.
                place, chance = depth - 1, (n_players - boosts_left) * by_position[depth - 1, 1]
            else:
                counts[label] += 1
                boosts_left -= boosts[label]
                boosts_scored += boosts[label]
                place, to_come = at, boosts_left / max(n_players - at - 1, 1)
                chance = boosts_scored * by_position[at, 1] + to_come * by_position[at, 2]
            weight, marginal = by_position[place, 0] / chance, terms[line, at - first]
            state = AMONG_OTHERS if counts[label] <= place else AMONG_ITS_OWN
            state, band = state if counts[label] > 1 else FIRST_OF_CLASS, bands[place]
            terms[line, at - first] = weight * (marginal - guess[band, label, state])
            guessed[line, label] += weight * guess[band, label, state]
            squared = (weight * by_position[place, 3]) ** 2
            lessons[band, label, state, 0] += 1
            lessons[band, label, state, 1] += squared
            lessons[band, label, state, 2] += squared * marginal
            lessons[band, label, state, 3] += squared * marginal * marginal
        for label in range(len(counts)):
            counts[label] = 0
