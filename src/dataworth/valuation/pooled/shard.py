"""A shard of pooled values: batches of fits, reduced to a few sums a row."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dataworth.compute.cutting import add, join
from dataworth.compute.engine import Arrays
from dataworth.compute.simd.compiling import kernel
from dataworth.games.learners.predicting import Predictor
from dataworth.shapley.game import replace_failures
from dataworth.shapley.keys import hashed
from dataworth.valuation.pooled.sizes import Strata
from dataworth.valuation.pooled.subsets import draw

# The subsets of a batch have one size. They are compared with each other only, so that what size
# does to the worth cancels exactly.
BATCH = 8
# Added to probabilities before their logarithm, since trees and neighbours give 0 and 1.
SMOOTHING = np.float32(0.01)
# In standard deviations of the target. A regression on a few rows can be out by any amount.
MAX_ERROR = 4.0
# The other arrays of a result have a line a fit.
ADDED = ("sums", "counts")


class Sum(IntEnum):
    """What is summed for a row, over the fits that lack it.

    A margin is the logit of the row's own label, or for a regression the prediction. Its fit is
    the log-likelihood, or the negated absolute error. Its miss is what the prediction falls short.
    """

    DEGREES = 0
    MISS = 1
    MARGIN_BY_WORTH = 2
    FIT_BY_WORTH = 3
    MARGIN_SQUARED = 4
    # Last, since only models of trees have it.
    PULL = 5


@dataclass(frozen=True)
class PooledJob:
    """`identities` are distinct, and decide which subsets each row is in."""

    predictor: Predictor
    strata: Strata
    identities: np.ndarray
    salt: int

    @property
    def n_sums(self) -> int:
        return len(Sum) if self.predictor.has_pulls else Sum.PULL


@dataclass(frozen=True)
class PooledShard:
    """Each of `batches` is a stratum and a number. `deadline` is on the wall clock.

    The result has the `sums` by row, and for each fit its `stratum`, `batch`, `size`, `key`,
    `cutoff` and `surprise`: its worth less the mean of its batch.
    """

    batches: tuple[tuple[int, int], ...]
    deadline: float | None = None

    def run(self, job: PooledJob) -> Arrays:
        sums = np.zeros((job.n_sums, len(job.identities)), np.float32)
        strata, numbers = np.array(self.batches).T
        sizes = job.strata.sizes(strata, numbers)
        # Strata are counted from the top, since more rows may add one at the bottom.
        draws = (
            ((len(job.strata) - strata[:, None]) << 40)
            + numbers[:, None] * BATCH
            + np.arange(BATCH)
        )
        keys = hashed(draws.ravel(), np.uint64(job.salt)).reshape(-1, BATCH)
        cutoffs, surprises = np.zeros_like(keys), np.full(keys.shape, np.nan)
        n_fits = n_failures = 0
        for at, size in enumerate(sizes):
            if self._is_late():
                break
            subsets, cutoffs[at] = draw(job.identities, keys[at], size)
            worths, outputs, pulls = job.predictor.fit(subsets, self._is_late)
            worths, n_failed = replace_failures(worths, job.predictor.metric.baseline)
            n_fits, n_failures = n_fits + len(worths), n_failures + n_failed
            if len(worths) > 1:
                # Less the first worth before the mean, so that equal worths leave exactly zero.
                gains = worths - worths[0]
                surprises[at, : len(worths)] = surprise = gains - gains.mean()
                readings = _readings(outputs, bool(job.predictor.metric.problem.n_classes))
                _add_batch(subsets, surprise, *readings, pulls, sums)
        done = ~np.isnan(surprises)
        of_batches = {"stratum": strata, "batch": numbers, "size": sizes}
        fits = {name: np.repeat(column, done.sum(axis=1)) for name, column in of_batches.items()}
        fits |= {"key": keys[done], "cutoff": cutoffs[done], "surprise": surprises[done]}
        return fits | {"sums": sums, "counts": np.array([n_fits, n_failures])}

    def _is_late(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline


def merge_shards(results: Iterable[Arrays]) -> Arrays:
    """One result for several shards of one band and one fold."""
    total: Arrays = {}
    fits = []
    for result in results:
        total = add([total, {name: result[name] for name in ADDED}])
        fits.append({name: result[name] for name in result if name not in ADDED})
    return join(fits) | total


def _readings(outputs: np.ndarray, of_classes: bool) -> tuple[np.ndarray, ...]:
    """Misses, margins and fits, from probabilities of the rows' labels or from their errors."""
    if not of_classes:
        misses = np.clip(outputs, -MAX_ERROR, MAX_ERROR)
        return misses, -misses, -np.sqrt(misses * misses + np.float32(0.1))
    misses, fits = 1 - outputs, np.log(outputs + SMOOTHING)
    return misses, fits - np.log(misses + SMOOTHING), fits


@kernel
def _add_batch(
    subsets: np.ndarray,
    surprises: np.ndarray,
    misses: np.ndarray,
    margins: np.ndarray,
    fits: np.ndarray,
    pulls: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Covariances within the batch, as sums of products, in the order of `Sum`."""
    n_fits, n_rows = misses.shape
    next_member = np.zeros(n_fits, np.int64)
    for row in range(n_rows):
        count = worth = miss = margin = fit = margin_by_worth = fit_by_worth = square = pull = 0.0
        for line in range(n_fits):
            if next_member[line] < subsets.shape[1] and subsets[line, next_member[line]] == row:
                next_member[line] += 1
                continue
            own_margin, own_fit = np.float64(margins[line, row]), np.float64(fits[line, row])
            count, worth, miss = count + 1, worth + surprises[line], miss + misses[line, row]
            margin, fit, square = margin + own_margin, fit + own_fit, square + own_margin**2
            margin_by_worth += own_margin * surprises[line]
            fit_by_worth += own_fit * surprises[line]
            pull += pulls[line, row] if pulls.size else 0.0
        if count > 1:
            each = 1 / count
            sums[0, row] += count - 1
            sums[1, row] += (count - 1) * miss * each
            sums[2, row] += margin_by_worth - margin * worth * each
            sums[3, row] += fit_by_worth - fit * worth * each
            sums[4, row] += max(square - margin * margin * each, 0.0)
            if pulls.size:
                sums[5, row] += (count - 1) * pull * each
