"""When sampling has done enough, and how far the next round should aim."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dataworth.shapley.estimate import Estimate

# Each round aims at the next of these errors, not at the one asked for, so a tighter request
# continues the same sequence of shards. Round figures are rungs, and are hardly overshot.
LADDER = np.outer(10.0 ** -np.arange(12), [0.7, 0.5, 0.3, 0.2, 0.15, 0.1]).ravel()
MARGIN = 1.04
MIN_GROWTH, MAX_GROWTH = 1.05, 8.0
DEFAULT_FITS_A_PLAYER = 10_000
# Values smaller than their own noise, at an error this far under that of a single permutation,
# cannot be told from zero.
MOSTLY_NOISE, NOISE_FLOOR = 1.0, 0.1
# Estimated seconds that count as quick, for subsets and for marginals. The values that subsets
# leave when totals are precise are rough but of use, and those of marginals are not.
QUICK_SUBSETS, QUICK_MARGINALS = 15, 120


@dataclass(frozen=True)
class Stopping:
    """`precision` bounds `Estimate.precision`.

    `until` is a further condition. Without `waits`, it is what matters: once it holds, sampling
    goes on to `precision` only if that is quick.

    `max_seconds` counts from `started`, by `time.time`, or else from the first round. `pace` is a
    first guess at real seconds an estimated second.
    """

    precision: float = 0.1
    max_fits: int | None = None
    max_seconds: float | None = None
    until: Callable[[Estimate], bool] | None = None
    pace: float = 1.0
    waits: bool = True
    started: float | None = None

    def patience(self, subsets: bool) -> float:
        """Estimated seconds that `precision` may take once `until` holds."""
        return np.inf if self.waits else QUICK_SUBSETS if subsets else QUICK_MARGINALS

    def fit_limit(self, n_players: int) -> float:
        if self.max_fits is not None:
            return self.max_fits
        tighter = max(1.0, 0.1 / max(self.precision, LADDER[-1])) ** 2 if self.precision else 1.0
        # What a further condition takes does not fall with the number of players.
        fewest = 20 if self.until is None else 2000
        return DEFAULT_FITS_A_PLAYER * max(n_players, fewest) * tighter


def growth_to(target: float, estimate: Estimate) -> float:
    """By what factor the variance must fall for the precision to reach `target`."""
    return (estimate.precision / max(target, LADDER[-1])) ** 2


def next_growth(estimate: Estimate) -> float:
    rungs = LADDER[estimate.precision > LADDER]
    if not len(rungs):
        return 2.0
    return float(np.clip(MARGIN * growth_to(rungs[0], estimate), MIN_GROWTH, MAX_GROWTH))


def is_negligible(estimate: Estimate, one_permutation: float) -> bool:
    """`one_permutation` is the variance of values from a single one, summed over the players."""
    floor = NOISE_FLOOR * np.sqrt(one_permutation / max(len(estimate.values), 100))
    lost_in_noise = estimate.precision > MOSTLY_NOISE or not estimate.values.any()
    return bool(lost_in_noise and np.linalg.norm(estimate.stderr) <= floor)


def relative_movement(before: np.ndarray, after: np.ndarray) -> float:
    """Ghorbani and Zou's measure of convergence, between running means 100 permutations apart."""
    return float(np.mean(np.abs(after - before) / (np.abs(after) + 1e-12)))
