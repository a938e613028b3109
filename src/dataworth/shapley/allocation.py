"""How many permutations the next round sends through each band, and how it is cut into shards.

Counts here are by band: those through a band reach its end, and those ending in it stop there.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from dataworth.compute.engine import count_shards
from dataworth.shapley.sampling import Runs, Sampling, Sums

# Fewer whole permutations than this give deep bands no variance worth trusting.
MIN_WHOLE = 32
PILOT_WHOLE, PILOT_PERMUTATIONS = 3, 500
# So few players leave nothing worth truncating.
FEW_PLAYERS = 16
FEW_PLAYERS_PILOT = 100
TOLERANCE_ROUND = 100
ENOUGH_SHARDS = 16


def _at_least_deeper(by_band: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(by_band[::-1])[::-1]


def truncates(sampling: Sampling, n_players: int) -> bool:
    return sampling.truncation == "random" and n_players > FEW_PLAYERS


def first_round(sampling: Sampling, edges: np.ndarray) -> np.ndarray:
    """Permutations through each band before anything is known."""
    if truncates(sampling, edges[-1]):
        return np.maximum(max(edges[-1], PILOT_PERMUTATIONS) / edges, PILOT_WHOLE)
    if sampling.truncation == "tolerance":
        return np.full(len(edges), TOLERANCE_ROUND)
    return np.full(len(edges), FEW_PLAYERS_PILOT if edges[-1] <= FEW_PLAYERS else PILOT_WHOLE)


def proportions(pilot: Sums, sampling: Sampling, costs: np.ndarray) -> np.ndarray:
    """Neyman allocation: each band in proportion to its spread over the root of its cost."""
    edges = pilot.edges
    if not truncates(sampling, edges[-1]):
        return np.ones(len(edges))
    widths = np.diff(edges, prepend=0)
    variances = pilot.players.band_variances(sampling.centred) / widths
    if sampling.subsets:
        # The last few sizes are noisier again, and must not lift all the sizes before them.
        variances = isotonic_regression(variances, weights=widths, increasing=False).x
    # Some learners score nothing until deep in a permutation, and a band that has shown no
    # spread so far may still have some.
    spread = _at_least_deeper(np.sqrt(variances))
    spread = np.maximum(spread, (spread[0] or 1) / (4 * edges))
    return _at_least_deeper(spread / np.sqrt(np.diff(costs, prepend=0) / widths))


def grown(sums: Sums, sampling: Sampling, shape: np.ndarray, growth: float) -> np.ndarray:
    """Permutations through each band, in proportion to `shape`, that divide the variance so."""
    done = sums.players.reached
    if sampling.truncation == "tolerance":
        return done + TOLERANCE_ROUND
    variances = sums.players.band_variances(sampling.centred)
    done, floor = np.maximum(done, 1), np.maximum(done, MIN_WHOLE)
    if not truncates(sampling, sums.edges[-1]) or not variances.any():
        return np.maximum(done * growth, floor)
    # The scale is searched on a fine grid, since bands that have enough take no more.
    scales = np.geomspace((floor / shape).min(), growth * (floor / shape).max(), 2000)
    options = np.maximum(scales[:, None] * shape, floor)
    short = (variances / options).sum(axis=1) > (variances / done).sum() / growth
    return options[min(np.count_nonzero(short), len(options) - 1)]


def to_reach(wanted: np.ndarray, done: np.ndarray) -> np.ndarray:
    """New permutations ending in each band, to bring those through it from `done` to `wanted`."""
    through = _at_least_deeper(np.ceil(np.maximum(wanted - done, 0)).astype(np.int64))
    return through - np.append(through[1:], 0)


def afford(counts: np.ndarray, prices: np.ndarray, budget: float, n_whole: int) -> np.ndarray:
    """Shrink a round to a budget, keeping the two whole permutations that error bars need."""
    if counts @ prices <= budget:
        return counts
    kept = np.zeros_like(counts)
    kept[-1] = min(max(2 - n_whole, 0), counts[-1], max(budget, 0) // prices[-1])
    rest = counts - kept
    fraction = max(budget - kept @ prices, 0) / (rest @ prices)
    return kept + np.floor(rest * fraction).astype(np.int64)


def cut_into_shards(
    counts: np.ndarray, earlier: np.ndarray, costs: np.ndarray, longer: float = 1
) -> list[Runs]:
    """Shards of about equal cost, deepest permutations first. `earlier` counts past rounds.

    They are `longer` times the usual length, as far as that leaves enough to share out.
    """
    total = float(counts @ costs)
    share = total / min(count_shards(total), max(ENOUGH_SHARDS, count_shards(total / longer)))
    runs: dict[int, list[tuple[int, int, int]]] = {}
    spent = 0.0
    for band in np.flatnonzero(counts)[::-1]:
        start, stop = int(earlier[band]), int(earlier[band] + counts[band])
        while start < stop:
            shard = int((spent + costs[band] / 2) / share)
            room = round(((shard + 1) * share - spent) / costs[band])
            taken = min(stop - start, max(1, room))
            runs.setdefault(shard, []).append((int(band), start, start + taken))
            start, spent = start + taken, spent + taken * costs[band]
    return [tuple(run) for run in runs.values()]
