"""What every estimator returns."""

from dataclasses import dataclass

import numpy as np

from dataworth.compute.progress import Progress


@dataclass(frozen=True)
class Estimate:
    """Values by player. `baseline` and `score` are the worths of nobody and of everybody."""

    values: np.ndarray
    stderr: np.ndarray
    baseline: float
    score: float
    n_fits: int
    n_failures: int = 0
    converged: bool = True
    # True when sampling stopped because the values cannot be told from zero.
    negligible: bool = False
    # Jackknife replicates of the accounts' totals, shape (replicates, accounts).
    replicates: np.ndarray | None = None
    history: tuple[Progress, ...] = ()
    # A relative error that was measured in another way, by an estimator with bias.
    error: float | None = None
    # Whether the stopping rule's further condition holds, even if `precision` was not reached.
    condition_met: bool = False

    @property
    def precision(self) -> float:
        """‖stderr‖ / ‖true values‖, which is the relative error to expect."""
        if self.error is not None:
            return self.error
        variances = self.stderr**2
        noise = variances.sum()
        if not 0 < noise < np.inf:
            return float(noise)
        # Noise inflates the values' own norm. Where it dominates, what is left after taking it
        # out is unsure too, and is taken one standard error low.
        size = self.values @ self.values - noise - np.sqrt(2 * variances @ variances)
        # Values with this sum are smallest when they are all equal.
        size = max(size, self.values.sum() ** 2 / len(self.values))
        return float(np.sqrt(noise / size)) if size > 0 else np.inf
