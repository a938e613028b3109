"""How marginals are drawn at each position: along permutations, in windows, or by removals.

Most of the variance lies in the first positions, so most permutations stop early. Where fits grow
dear with depth, a permutation that ran to the end would take time in the square of the players.
Deep positions then have draws of their own:

- a window scores a short stretch of a permutation, and starts afresh to do so;
- a removal takes each player out of one subset in turn, where the game can guess at that cheaply.
"""

import numpy as np

from dataworth.shapley.design import Kinds
from dataworth.shapley.game import fit_seconds
from dataworth.shapley.removals import CHECK_FITS, n_checks
from dataworth.shapley.sampling import Job
from dataworth.shapley.weights import Banzhaf

# A window's fits fill whole blocks of a kernel's eight, and its start costs as much as so many.
WINDOW_FITS, RESTART_FITS = 128, 40
# Windows begin where a fit costs this many times what it does at the start, and not before.
DEARER, FIRST_WINDOW, FIRST_REMOVAL = 3, 2 * WINDOW_FITS, 64
TINY = 1e-300


def marginal_kinds(job: Job, edges: np.ndarray, weights: np.ndarray) -> Kinds:
    """`edges` end the bands, and `weights` are by position."""
    n_players, starts = int(edges[-1]), np.append(0, edges[:-1])
    a_fit = fit_seconds(job.game, edges)
    a_removal = _removal_seconds(job, edges, a_fit)
    n_nested, length = _n_nested(job, starts, a_fit, a_removal), _window_length(job)
    removes = (a_removal < a_fit * (1 + RESTART_FITS / length)) & (
        np.arange(len(edges)) >= n_nested
    )
    n_cuts = np.where(removes, edges - starts, -((starts - edges) // length))
    n_cuts[:n_nested] = 1
    band = np.repeat(np.arange(len(edges)), n_cuts)
    firsts_of_bands = np.cumsum(n_cuts) - n_cuts
    places = np.arange(len(band)) - firsts_of_bands[band]
    low = starts[band] + places * (edges - starts)[band] // n_cuts[band]
    last = np.append(low[1:], n_players)
    nested, removing = band < n_nested, removes[band]

    # Before any is seen, a marginal is taken to fall as a mean's does.
    variances = np.add.reduceat((weights / np.arange(1, n_players + 1)) ** 2, low)
    cover = np.sqrt(variances / (last - low))
    cover /= np.maximum(np.maximum.reduceat(cover, firsts_of_bands), TINY)[band]
    cover[nested] = 1
    level = np.where(removing, cover / last, cover)

    passing = a_fit[band] * (last - low)
    passed = np.cumsum(passing) - passing
    restart = (
        np.minimum(RESTART_FITS * a_fit[band], passed) if job.sampling.restarts else passed / 2
    )
    seconds = np.where(removing, a_removal[band] * last, passing + ~nested * restart)
    first = np.where(removing, last, low * ~nested)
    return Kinds(
        first=first,
        last=last,
        removing=removing,
        band=band,
        series=series_of(job, np.where(nested, 0, band)),
        level=level,
        seconds=seconds + nested * passed,
        n_nested=n_nested,
        n_terms=np.bincount(band, cover * (last - low)),
        prices=np.bincount(band, level * seconds),
        prior=np.bincount(band, variances / np.maximum(cover, TINY)),
    )


def series_of(job: Job, bands: np.ndarray) -> np.ndarray:
    """Banzhaf's sizes follow the number of players from band to band, so they have one series."""
    return np.zeros_like(bands) if job.sampling.weights == Banzhaf() else bands


def _removal_seconds(job: Job, edges: np.ndarray, a_fit: np.ndarray) -> np.ndarray:
    """By band, the estimated seconds of one marginal by removal."""
    if (removals := job.sampling.removals) is None:
        return np.full(len(edges), np.inf)
    middles = (np.append(1, edges[:-1]) + edges) // 2
    guessing = np.array([removals.cost(size) for size in middles.tolist()])
    checks = np.array([n_checks(size) for size in middles.tolist()])
    seconds = (guessing + (RESTART_FITS + CHECK_FITS * checks) * a_fit) / middles
    return np.where(middles >= FIRST_REMOVAL, seconds, np.inf)


def _n_nested(job: Job, starts: np.ndarray, a_fit: np.ndarray, a_removal: np.ndarray) -> int:
    """How many bands are reached by permutations that start at nobody."""
    sampling = job.sampling
    if not sampling.truncates(job.game.n_players):
        return len(starts)
    if sampling.weights == Banzhaf():
        return 0
    dear = (starts >= FIRST_WINDOW) & (a_fit >= DEARER * a_fit[np.searchsorted(starts, 15)])
    return int(np.argmax(np.append((dear & sampling.restarts) | (a_removal < a_fit), True)))


def _window_length(job: Job) -> int:
    if job.sampling.weights != Banzhaf():
        return WINDOW_FITS - 1
    # Its weights lie within a few times this length of the middle.
    return min(WINDOW_FITS, 8 * int(np.ceil(np.sqrt(job.game.n_players) / 8))) - 1
