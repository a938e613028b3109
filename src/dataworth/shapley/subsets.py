"""Values from lone subsets, for games that refit each coalition from nothing.

A marginal tells of one player, and holds the noise of two fits. One row can rebuild a tree, so
that noise does not fade with depth. The worth of a random subset tells of all players at once.

With S uniform among the subsets of k of n players, and w(k) the weight of joining k others, a
player's value is the sum over k of the mean of V(S) w(k − 1) / k if it is in S, and of
−V(S) w(k) / (n − k) if it is not. That is sampled for V less a guess at it: a curve in the size,
times the part of the classes that S holds. The guess's own values are known exactly.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from dataworth.shapley.allocation import band_variances, best_rates
from dataworth.shapley.design import Design, Draws, Kinds, band_edges
from dataworth.shapley.game import fit_seconds
from dataworth.shapley.mirrors import as_one_draw
from dataworth.shapley.positions import series_of
from dataworth.shapley.sampling import Job
from dataworth.shapley.shuffling import class_boosts
from dataworth.shapley.sums import Sums

# Narrow bands waste few fits beside the size at which a model begins to learn.
BAND_GROWTH = 1.2
# The curve has a point for each size up to 100, where models jump, and then one for every 2%.
POINTS_GROWTH = 1.02
# A point with this many worths is half their mean, and half a monotone curve through all points.
TRUSTED_WORTHS = 30


class SubsetDraws:
    def __init__(self, job: Job) -> None:
        self.classes, n_players = job.classes(), job.game.n_players
        # A forecast is made before the ends are known.
        self.baseline, score = job.sampling.ends or (0.0, 0.0)
        self.gain = score - self.baseline
        self.weights, sizes = job.sampling.weights.by_position(n_players), np.arange(1, n_players)
        self.inside, self.outside = self.weights[:-1] / sizes, self.weights[1:] / sizes[::-1]
        self.norms = np.sqrt(sizes * self.inside**2 + sizes[::-1] * self.outside**2)
        self.kinds = _kinds(job, self.norms)
        steps = np.floor(np.log(sizes) / np.log(POINTS_GROWTH))
        self.points = np.cumsum(np.diff(steps + 1e4 * self.kinds.band, prepend=0) > 0)
        self.places = np.bincount(self.points, sizes) / np.bincount(self.points)
        self.bands = np.zeros(len(self.places), np.int64)
        self.bands[self.points] = self.kinds.band
        # The count of the worths, then weighted sums of variety², variety × gain and gain²,
        # and of the squared surprises that a total is left with.
        self.lessons_shape, self.mirrored = (len(self.places), 5), job.sampling.mirrored

    def design(self, lessons: np.ndarray) -> Design:
        curve = self._curve(lessons)
        counts, misses = self._misses(lessons, curve)
        misses = np.bincount(self.bands, lessons[:, 4]) if self.mirrored else misses
        variances = band_variances(self.kinds, counts, misses)
        rates, n_classes = best_rates(self.kinds, variances), self.classes.max() + 1
        return Design(tuple(rates.tolist()), tuple(curve.tolist()), (0.0,) * n_classes)

    def _curve(self, lessons: np.ndarray) -> np.ndarray:
        seen = lessons[:, 1] > 0
        if not seen.any():
            return np.full(len(self.places), self.gain)
        counts, means = lessons[seen, 0], lessons[seen, 2] / lessons[seen, 1]
        monotone = isotonic_regression(means, weights=counts, increasing=self.gain >= 0).x
        known = monotone + (means - monotone) * counts / (counts + TRUSTED_WORTHS)
        places = [0, *self.places[seen], len(self.classes)]
        return np.interp(self.places, places, [0, *known, self.gain])

    def _misses(self, lessons: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By band: the count of the terms, and the sum of their squares had this been the curve."""
        counts, varieties, products, squares, _ = lessons.T
        misses = np.maximum(squares - 2 * curve * products + curve**2 * varieties, 0)
        return np.bincount(self.bands, counts), np.bincount(self.bands, misses)

    def whole_variance(self, lessons: np.ndarray) -> float:
        counts, misses = self._misses(lessons, self._curve(lessons))
        return float(misses @ (self.kinds.n_terms / np.maximum(counts, 1)))

    def by_size(self, design: Design) -> np.ndarray:
        """The guess at the gain of a subset that holds every class, from nobody to everybody."""
        n_players = len(self.classes)
        places = [0, *self.places, n_players]
        return np.interp(np.arange(n_players + 1), places, [0, *design.guess, self.gain])

    def known_part(self, design: Design) -> np.ndarray:
        curve, n_players = self.by_size(design), len(self.classes)
        steps, sizes = self.weights * np.diff(curve) / n_players, np.bincount(self.classes)
        if len(sizes) == 1:
            return steps.sum(keepdims=True)
        # A player brings the curve's step for the classes that are there, and its own if it is not.
        reached = self.weights * curve[1:] / n_players
        lost, brought = np.zeros((2, len(sizes)))
        for label, size in enumerate(sizes):
            of_another, of_its_own = (_absence(n_players - 1, m) for m in (size, size - 1))
            lost[label] = steps @ of_another
            brought[label] = (reached - steps) @ of_its_own + lost[label]
        return steps.sum() + (brought - lost.sum()) / (len(sizes) - 1)

    def counter(self, design: Design) -> "_Counter":
        return _Counter(self, design)


def _absence(n_others: int, n_marked: int) -> np.ndarray:
    """For each k up to `n_others`, the chance that k of them hold none of `n_marked`."""
    left = np.arange(n_others, 0, -1)
    return np.cumprod(np.append(1, np.maximum(1 - n_marked / left, 0)))


def _kinds(job: Job, norms: np.ndarray) -> Kinds:
    n_players = job.game.n_players
    sizes, edges = np.arange(1, n_players), band_edges(n_players, BAND_GROWTH)
    band = np.searchsorted(edges, sizes)
    n_subsets = 2 if job.sampling.mirrored else 1
    seconds = n_subsets * fit_seconds(job.game, edges)[band]
    # Worths spread as a mean's do, but a tree's stays noisy even when few rows are left out.
    spread = norms * (1 - sizes / n_players) ** 0.25 / np.sqrt(sizes)
    widest = np.maximum.reduceat(spread, np.flatnonzero(np.diff(band, prepend=-1)))
    level = spread / np.maximum(widest, 1e-300)[band]
    return Kinds(
        first=sizes,
        last=sizes,
        removing=np.zeros(len(sizes), bool),
        band=band,
        series=series_of(job, band),
        level=level,
        seconds=seconds,
        n_nested=0,
        n_terms=np.bincount(band, level),
        prices=np.bincount(band, level if job.sampling.by_fits else level * seconds),
        prior=np.bincount(band, spread) * widest,
        orderings_a_draw=n_subsets,
    )


class _Counter:
    def __init__(self, scheme: SubsetDraws, design: Design) -> None:
        self.scheme, self.curve = scheme, scheme.by_size(design)
        self.chances = scheme.kinds.chances(np.array(design.rates))
        self.boosts = class_boosts(scheme.classes)

    def count(self, draws: Draws, sums: Sums) -> None:
        scheme, (numbers, subsets, size, worths) = self.scheme, draws
        kind, n_classes, labels = size - 1, len(self.boosts), scheme.classes[subsets]
        holds = np.zeros((len(subsets), n_classes), bool)
        holds[np.arange(len(subsets))[:, None], labels] = True
        variety = (holds.sum(axis=1) - 1) / (n_classes - 1) if n_classes > 1 else holds[:, 0] * 1.0
        gains, boosts = worths[:, 0] - scheme.baseline, self.boosts[labels].mean(axis=1)
        surprises = (gains - variety * self.curve[size])[:, None] / (
            boosts[:, None] * self.chances[kind]
        )
        inside, outside = scheme.inside[kind], scheme.outside[kind]
        own = np.repeat(surprises * (inside + outside), size, axis=1)
        common, lopsided = np.repeat(-surprises * outside, n_classes, axis=1), 0.0
        if scheme.mirrored:
            (subsets, own), common = as_one_draw(subsets, own), (common[::2] + common[1::2]) / 2
            gaps = (surprises[::2] - surprises[1::2]) * self.chances[kind]
            lopsided = np.sum((gaps * scheme.norms[kind] / scheme.kinds.level[kind]) ** 2)
        sums.add(numbers, subsets, own, common)
        squared = (scheme.norms[kind] / scheme.kinds.level[kind] / boosts) ** 2
        moments = np.array([variety**2, variety * gains, gains**2]) @ squared
        sums.lessons[scheme.points[kind]] += [len(gains), *moments, lopsided]
