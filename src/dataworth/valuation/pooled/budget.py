"""How many batches each stratum gets, and how they are cut into shards."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dataworth.compute.cutting import bundle, bundle_size
from dataworth.compute.engine import Shard
from dataworth.valuation.pooled.evidence import N_FOLDS, fold_of, noise_of
from dataworth.valuation.pooled.shard import BATCH, PooledShard, merge_shards
from dataworth.valuation.pooled.sizes import GOLDEN, Strata

PILOT_BATCHES = 2
# A pilot takes at most this share of a budget, unless that would leave strata out.
PILOT_SHARE = 0.3
# A stratum that has shown no noise may only have been lucky.
NEIGHBOURS_SHARE, LEAST_SHARE = 0.1, 1e-4
# A shard returns, and may store, sums for every row, so it holds work in proportion to them.
SHARD_SECONDS, ROWS_A_SECOND, MAX_SHARD_SECONDS = 2.0, 5000, 30.0


@dataclass(frozen=True)
class Allowance:
    """What may still be spent, in fits and in estimated seconds."""

    fits: float
    seconds: float

    def allows(self, counts: np.ndarray, costs: np.ndarray) -> bool:
        """`costs` are the estimated seconds of a batch in each stratum."""
        return bool(BATCH * counts.sum() <= self.fits and counts @ costs <= self.seconds)

    def scaled(self, share: float) -> "Allowance":
        return Allowance(self.fits * share, self.seconds * share)


def pilot(costs: np.ndarray, budget: Allowance) -> np.ndarray:
    """A few batches in each stratum, or else one in as many as the budget allows."""
    counts = np.full(len(costs), PILOT_BATCHES)
    if budget.scaled(PILOT_SHARE).allows(counts, costs):
        return counts
    counts[:] = 0
    # A stratum is left out if it would crowd out the others.
    affordable = costs <= max(budget.seconds / 8, 2 * costs.min())
    for stratum in np.argsort((0.5 + np.arange(len(costs)) * GOLDEN) % 1):
        counts[stratum] = affordable[stratum]
        counts[stratum] *= budget.allows(counts, costs)
    return counts


def proportions(fits: pd.DataFrame, costs: np.ndarray) -> np.ndarray:
    """Neyman's allocation: batches in proportion to a batch's noise over the root of its cost."""
    n_batches = np.bincount(fits["stratum"], 1 / fits["in_batch"], len(costs))
    variances = np.bincount(fits["stratum"], noise_of(fits), len(costs)) * n_batches
    if not variances.any():
        return 1 / np.sqrt(costs)
    padded = np.pad(variances, 1)
    least = NEIGHBOURS_SHARE * np.maximum(padded[:-2], padded[2:]) + LEAST_SHARE * variances.max()
    variances = np.where(n_batches > 0, np.maximum(variances, least), variances.mean())
    return np.sqrt(variances / variances.max() / costs)


def top_up(done: np.ndarray, shape: np.ndarray, costs: np.ndarray, budget: Allowance) -> np.ndarray:
    """The most batches that the budget allows, towards `shape` and one in every stratum."""

    def counts(scale: float) -> np.ndarray:
        return np.maximum(np.ceil(scale * shape / shape.max() - 0.1) - done, 0).astype(np.int64)

    low, high = 0.0, done.max() + budget.fits / BATCH + 1
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if budget.allows(counts(middle), costs) else (low, middle)
    return counts(low)


def cut_into_shards(
    strata: Strata, first: np.ndarray, counts: np.ndarray, costs: np.ndarray, deadline: float | None
) -> list[Shard]:
    """Each of one band and one fold. Folds come in turn, so a deadline leaves no band without.

    The last fold goes from the largest subsets to the smallest, so that workers finish together.
    """
    owners = np.repeat(np.arange(len(strata)), counts)
    numbers = first[owners] + np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    folds, bands = fold_of(owners, numbers), strata.bands[owners]
    cells = folds * len(strata) + np.where(folds == N_FOLDS - 1, len(strata) - 1 - bands, bands)
    seconds = np.clip(strata.n_rows / ROWS_A_SECOND, SHARD_SECONDS, MAX_SHARD_SECONDS)
    whole = float(counts @ costs)
    size = bundle_size(int(np.ceil(whole / seconds)), whole)
    shards: list[Shard] = []
    for cell in np.unique(cells):
        chosen = np.flatnonzero(cells == cell)
        n_parts = min(len(chosen), int(np.ceil(costs[owners[chosen]].sum() / seconds)))
        batches = list(zip(owners[chosen].tolist(), numbers[chosen].tolist(), strict=True))
        parts = [PooledShard(tuple(batches[at::n_parts]), deadline) for at in range(n_parts)]
        shards += bundle(parts, size, merge_shards)
    return shards
