"""Whether something changes enough decisions to count as used, of everyone or within one group."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from dataworth.audit.groups import judged_groups
from dataworth.compute.engine import Engine
from dataworth.qii.cohorts import Cohort, set_influence
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings

Columns = tuple[str, ...]


class Scope(NamedTuple):
    """People among whom use is judged: one group, or everyone if `protected` is None."""

    protected: str | None
    group: str | None
    people: np.ndarray


class Changes(NamedTuple):
    """By scope, the share of decisions that an intervention changes, and its standard error."""

    shares: np.ndarray
    stderr: np.ndarray


class Gauge:
    """Measures and judges in each of its `scopes`. The first is everyone."""

    def __init__(
        self,
        system: System,
        groups: Mapping[str, pd.Categorical],
        settings: AuditSettings,
        seed: int,
        engine: Engine,
    ) -> None:
        self.system, self.seed, self._engine = system, seed, engine
        self.threshold, self._precision = settings.influence_threshold, settings.precision
        self.scopes = [Scope(None, None, np.arange(system.n_donors))] + [
            Scope(name, group, np.flatnonzero(of_rows == group))
            for name, of_rows in groups.items()
            for group in judged_groups(of_rows, settings.min_group)
        ]
        self.sizes = np.array([len(scope.people) for scope in self.scopes])
        self.measured: dict[Columns, Changes] = {}

    def groups_of(self, protected: str) -> np.ndarray:
        return np.array([scope.protected == protected for scope in self.scopes])

    def measure(self, sets: Sequence[Columns]) -> None:
        """Replace each set of inputs, sampling most precisely where the result is in doubt."""
        if not (sets := [columns for columns in sets if columns not in self.measured]):
            return
        # A group's share is uncertain from its size, and more draws would not help.
        finest = np.maximum(self.threshold / 10, np.sqrt(self.threshold / self.sizes) / 3)
        finest[0] = self.threshold / 10
        finest = np.minimum(finest, self._precision)[:, None]

        def strictness(shares: np.ndarray) -> np.ndarray:
            return finest / np.clip(np.abs(shares - self.threshold) / 4, finest, self._precision)

        cohorts = [
            Cohort(scope.people, keep=True, precision=precision)
            for scope, precision in zip(self.scopes, finest[:, 0].tolist(), strict=True)
        ]
        found = set_influence(
            self.system, self._masks(sets), cohorts, self.seed, self._engine, strictness=strictness
        )
        changes = map(Changes, found.values.T, found.stderr.T)
        self.measured |= dict(zip(sets, changes, strict=True))

    def settle(self, sets: Sequence[Columns]) -> None:
        """Measure again, more finely, where the draws could decide the verdict on everyone."""
        for columns in sets:
            shares, stderr = self.measured[columns]
            if abs(shares[0] - self.threshold) < 3 * stderr[0]:
                everyone = [Cohort(self.scopes[0].people, True, self.threshold / 40)]
                masks = self._masks([columns])
                found = set_influence(self.system, masks, everyone, self.seed, self._engine)
                shares[0], stderr[0] = found.values.item(), found.stderr.item()

    def _masks(self, sets: Sequence[Columns]) -> np.ndarray:
        return np.array([[name in columns for name in self.system.names] for columns in sets])

    def used_in(self, changes: Changes, protected: str, level: float) -> np.ndarray:
        """By scope. Everyone's share must be over the threshold, and a group's clearly so.

        `level` is the chance that one group at the threshold is taken to be over it.
        """
        used = self.groups_of(protected) & (self._chance_at_threshold(changes) < level)
        used[0] = changes.shares[0] > self.threshold
        return used

    def _chance_at_threshold(self, changes: Changes) -> np.ndarray:
        """A binomial tail, with fewer people to allow for the error of sampling their donors."""
        shares = np.clip(changes.shares, 1e-9, 1 - 1e-9)
        spread = np.maximum(shares * (1 - shares), self.threshold * (1 - self.threshold))
        people = 1 / (1 / self.sizes + changes.stderr**2 / spread)
        return betainc(shares * people, (1 - shares) * people + 1, self.threshold)
