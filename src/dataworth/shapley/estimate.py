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

    @property
    def precision(self) -> float:
        """‖stderr‖ / ‖values‖."""
        noise, size = np.linalg.norm(self.stderr), np.linalg.norm(self.values)
        return float(noise / size) if size else (np.inf if noise else 0.0)
