"""How a valuation is estimated, and where."""

from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Engine, local_engine
from dataworth.shapley.allocation import FEW_PLAYERS_PILOT
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping


@dataclass(frozen=True)
class Plan:
    """`members` holds each group's rows, where groups are the players."""

    method: str
    sampling: Sampling
    stopping: Stopping
    members: tuple[np.ndarray, ...] | None = None
    engine: Engine | None = None
    n_jobs: int | None = None

    @property
    def enumerates(self) -> bool:
        """A few groups have fewer coalitions than the first round of sampling would fit."""
        if self.members is None or self.method not in ("tmc", "beta"):
            return self.method == "exact"
        n_groups = len(self.members)
        by_default = self.sampling.truncation == "random" and self.stopping.precision > 0
        budget = min(FEW_PLAYERS_PILOT * n_groups, self.stopping.fit_limit(n_groups))
        return by_default and 2**n_groups <= budget

    def engine_for(self, releases_gil: bool) -> Engine:
        return self.engine or local_engine(self.n_jobs, threads=releases_gil)
