"""Finds the accounts whose rows show a sign, alone or together, and how many of them count."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from dataworth.market.invented.information import independent_rows, kindred, kinship
from dataworth.market.invented.siblings import MANY_MERGED
from dataworth.market.invented.signs import Sign, SignReading
from dataworth.market.invented.unreal import HONEST_SHARE
from dataworth.market.invented.weighing import CERTAIN, FAINT, FEWEST_ROWS, Weighing

_SMALLEST_SHARE = 0.005  # of an account that is judged by itself
_FEWEST_IN_A_GROUP, _MOST_POOLED, _KINDREDS = 8, 20_000, 3
# How alike their chance errors make small accounts: one by one in standard errors, and a row.
_SMALL_KIN, _ALL_KIN = 2.0, 0.35
# Made-up rows are often more typical than real ones, and so earn more each.
_COUNTED = 0.75
# Rows that are found nearly as often as a forest's own fakes have few real ones among them.
_NONE_REAL = 0.9


class Case(NamedTuple):
    """`accounts` hold `rows`, of which `dropped` do not count. `sources` keep all of theirs."""

    accounts: np.ndarray
    sources: np.ndarray
    rows: np.ndarray
    dropped: np.ndarray
    signs: list[str]


@dataclass(frozen=True)
class Inquiry:
    """`holdings` is 1 where an account holds a row. Only `judged` accounts can lose rows.

    Rows that are `owned`, from earlier periods, are the first to count.
    """

    weighing: Weighing
    holdings: sparse.csr_array
    judged: np.ndarray
    owned: np.ndarray

    def cases(self) -> list[Case]:
        alone = (np.array([account]) for account in np.flatnonzero(self.judged & self._large))
        found = [(one, signs) for one in alone if (signs := self._signs_of(one))]
        free = self.judged.copy()
        for one, _ in found:
            free[one] = False
        for group, picked in self._groups(free, alerted=bool(found)):
            if free[group].all() and (signs := self._signs_of(group, picked)):
                found.append((group, signs))
                free[group] = False
        found = [(self._with_kin(one, free), signs) for one, signs in self._joined(found)]
        return [self._case(accounts, signs, free | ~self.judged) for accounts, signs in found]

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.holdings.sum(axis=1)

    @cached_property
    def _large(self) -> np.ndarray:
        return self.sizes >= max(FEWEST_ROWS, _SMALLEST_SHARE * self.holdings.shape[1])

    def _rows(self, accounts: np.ndarray) -> np.ndarray:
        return np.unique(self.holdings[accounts].indices)

    def _signs_of(self, accounts: np.ndarray, picked: bool = False) -> list[SignReading]:
        return self.weighing.signs_of(self._rows(accounts), picked)

    def _groups(self, free: np.ndarray, alerted: bool) -> Iterator[tuple[np.ndarray, bool]]:
        """Sets of the accounts that are still `free`, which may be one provider's."""
        if self.weighing.merged is not None:
            yield (
                np.flatnonzero(
                    free & (self.holdings @ self.weighing.merged > MANY_MERGED * self.sizes)
                ),
                False,
            )
        for forest in self.weighing.forests:
            hits = self.holdings @ forest.verdicts(None).unreal
            if alerted or _too_many(hits[free], self.sizes[free]):
                yield np.flatnonzero(free & (hits > 2.2 * HONEST_SHARE * self.sizes)), True
        yield np.flatnonzero(free & (self.sizes < _FEWEST_IN_A_GROUP)), False
        untried = self.sizes >= _FEWEST_IN_A_GROUP
        for _ in range(_KINDREDS):
            if len(pool := np.flatnonzero(free & untried)) > 1:
                group = pool[
                    kindred(self.weighing.cells, self.weighing.features, self.holdings[pool])
                ]
                untried[group] = False
                yield group, True
        for sign in self.weighing.of_siblings:
            pool = np.flatnonzero(free & (self.sizes >= _FEWEST_IN_A_GROUP))
            if len(pool) < 2 or self.sizes[pool].sum() > _MOST_POOLED:
                return
            means, spread = self._scores(sign, pool)
            excess = means - np.average(means, weights=self.sizes[pool])
            group = pool[excess * np.sqrt(self.sizes[pool]) > spread]
            if len(group) > 1:
                # An honest account that came in by chance has no siblings in the group.
                means = self._scores(sign, group)[0]
                yield group[means > np.average(means, weights=self.sizes[group]) / 2], True

    def _scores(self, sign: Sign, accounts: np.ndarray) -> tuple[np.ndarray, float]:
        """Each account's mean score among all of them, and how the rows' scores spread."""
        rows = self._rows(accounts)
        scores = sign(rows, None).scores
        return self.holdings[accounts][:, rows] @ scores / self.sizes[accounts], float(scores.std())

    def _kin(self, accounts: np.ndarray, certainty: float = CERTAIN) -> np.ndarray:
        """Mask of the accounts whose rows err by chance as these accounts' rows do."""
        scores = kinship(self.weighing.cells, self.weighing.features, self._rows(accounts))
        return self.holdings @ scores > certainty * np.sqrt(self.sizes)

    def _with_kin(self, accounts: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Of several names, some show no clear sign. They join, and are `free` no longer."""
        scores = self.holdings @ kinship(
            self.weighing.cells, self.weighing.features, self._rows(accounts)
        )
        joins = np.zeros(len(free), bool)
        for one in np.flatnonzero(free & self._large & (scores > CERTAIN * np.sqrt(self.sizes))):
            # The account of the real rows is kin too, but has no sign at all.
            rows = self._rows(np.array([one]))
            joins[one] = max(sign(rows, None).certainty for sign in self.weighing.signs) > FAINT
        if len(accounts) > 1:
            small = self.sizes <= min(self.sizes[accounts].max(), 2 * FEWEST_ROWS)
            joins |= free & small & (scores > _SMALL_KIN * np.sqrt(self.sizes))
            tiny = free & small & (self.sizes < _FEWEST_IN_A_GROUP)
            joins |= tiny & (scores[tiny].sum() > _ALL_KIN * self.sizes[tiny].sum())
        free[joins] = False
        return np.r_[accounts, np.flatnonzero(joins)]

    def _joined(
        self, found: list[tuple[np.ndarray, list[SignReading]]]
    ) -> list[tuple[np.ndarray, list[SignReading]]]:
        """Accounts that were filled from one source are one case, and share one allowance."""
        merged: list[tuple[np.ndarray, list[SignReading]]] = []
        for accounts, signs in found:
            kin = self._kin(accounts)
            related = [case for case in merged if kin[case[0]].any()]
            merged = [case for case in merged if not kin[case[0]].any()]
            everyone = np.concatenate([accounts, *(case[0] for case in related)])
            merged.append((everyone, (self._signs_of(everyone) if related else []) or signs))
        return merged

    def _case(self, accounts: np.ndarray, signs: list[SignReading], spared: np.ndarray) -> Case:
        cells, rows = self.weighing.cells, self._rows(accounts)
        classes = cells.classes[cells.n_valid :]
        real = independent_rows(cells, self.weighing.features, rows)
        by_signs = min(sign.independent for sign in signs)
        allowed = _COUNTED * real * min(1.0, len(rows) * by_signs / real.sum())
        # An honest provider of one kind has unusual averages, but not the errors of fewer rows.
        least = min(by_signs, self.weighing.chance_errors(rows).independent ** 2)
        allowed = np.maximum(allowed, least * np.bincount(classes[rows], minlength=len(real)))
        sources = np.flatnonzero(spared & self._kin(accounts))
        if self.weighing.forests[0].saturation(rows) > _NONE_REAL:
            allowed /= 10
        allowed -= np.bincount(classes[self._rows(sources)], minlength=len(real))
        # Rows are in the order of their hashes, so among equals it is chance which ones count.
        doubts = np.sum([forest(rows, None).scores for forest in self.weighing.forests], axis=0)
        ranked = rows[np.lexsort([doubts, ~self.owned[rows]])]
        dropped = [
            ranked[classes[ranked] == one][max(round(count), 0) :]
            for one, count in enumerate(allowed)
        ]
        return Case(accounts, sources, rows, np.concatenate(dropped), [one.words for one in signs])


def _too_many(hits: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether unreal rows are too common in all these accounts, or in too many of them."""
    unlikely = bdtrc(hits - 1, sizes, HONEST_SHARE) < 0.01
    chances = bdtrc(
        [hits.sum() - 1, unlikely.sum() - 1], [sizes.sum(), len(sizes)], [HONEST_SHARE, 0.01]
    )
    return bool(chances.min() < 1e-3)
