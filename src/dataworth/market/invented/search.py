"""Finds the accounts whose rows show a sign, alone or together, and how many of them count."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from dataworth.market.invented.cells import Cells
from dataworth.market.invented.echoes import ChanceCorrelations
from dataworth.market.invented.information import features_of, independent_rows, kinship
from dataworth.market.invented.siblings import MANY_MERGED, CloseTogether, SharedNumbers
from dataworth.market.invented.signs import Measure, Sign
from dataworth.market.invented.unreal import HONEST_SHARE, Unreal, blurred, shuffled

# In standard errors, beyond all that each sign allows an honest provider.
_CERTAIN = 2.5
# Several faint signs add up, where the rows' averages stray about as those of padded rows do.
_FAINT, _CERTAIN_TOGETHER, _AS_IF_PADDED = 0.75, 3.0, (0.2, 0.5)
_FEWEST_FOR_FAINT = 150
FEWEST_ROWS, _SMALLEST_SHARE = 30, 0.005  # of an account that is judged by itself
_FEWEST_IN_A_GROUP, _MOST_POOLED = 8, 20_000
# A sign that finds under this share of rows independent needs no support from their averages.
_PLAIN, _PLAINLY_UNREAL, _ROUGHLY = 0.3, 0.25, 0.45
# Accounts that were picked for their siblings seem to have some, however honest they are.
_IN_A_GROUP = 0.45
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
class Search:
    """`holdings` is 1 where an account holds a row. Only `judged` accounts can lose rows.

    Rows that are `owned`, from earlier periods, are the first to count. Those that are `merged`
    stand for several near copies; without that mask, rows that are merely near are no sign.
    """

    cells: Cells
    holdings: sparse.csr_array
    judged: np.ndarray
    owned: np.ndarray
    merged: np.ndarray | None

    def cases(self) -> list[Case]:
        large = self.sizes >= max(FEWEST_ROWS, _SMALLEST_SHARE * self.holdings.shape[1])
        alone = (np.array([account]) for account in np.flatnonzero(self.judged & large))
        found = [(one, signs) for one in alone if (signs := self._signs_of(one))]
        free = self.judged.copy()
        for one, _ in found:
            free[one] = False
        for group, picked in self._groups(free, alerted=bool(found)):
            if free[group].all() and (signs := self._signs_of(group, picked)):
                found.append((group, signs))
                free[group] = False
        found = [(self._with_small_kin(one, free), signs) for one, signs in self._joined(found)]
        return [self._case(accounts, signs, free | ~self.judged) for accounts, signs in found]

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.holdings.sum(axis=1)

    @cached_property
    def _forests(self) -> list[Unreal]:
        return [
            Unreal(self.cells, shuffled, "combine cells as real rows seldom do"),
            Unreal(self.cells, blurred, "hold numbers that look smoothed"),
        ]

    @cached_property
    def _of_siblings(self) -> list[Sign]:
        signs: list[Sign] = [SharedNumbers(self.cells, binned=False)]
        if self.merged is not None:
            signs += [
                SharedNumbers(self.cells, binned=True),
                CloseTogether(self.cells, self.merged),
            ]
        return signs

    @cached_property
    def _features(self) -> np.ndarray:
        return features_of(self.cells)

    def _rows(self, accounts: np.ndarray) -> np.ndarray:
        return np.unique(self.holdings[accounts].indices)

    def _signs_of(self, accounts: np.ndarray, picked: bool = False) -> list[Measure]:
        """`picked` says that the accounts were chosen for how they score."""
        rows = self._rows(accounts)
        if len(rows) < FEWEST_ROWS:
            return []
        signs: list[Sign] = [*self._forests, *self._of_siblings, ChanceCorrelations(self.cells)]
        measures = [sign(rows, None) for sign in signs]
        real = independent_rows(self.cells, self._features, rows).sum() / len(rows)
        found = [
            measure
            for sign, measure in zip(signs, measures, strict=True)
            if self._is_enough(sign, measure, rows, real, picked)
        ]
        faint = [measure for measure in measures if measure.certainty > _FAINT]
        together = len(faint) > 1 and sum(one.certainty for one in faint) > _CERTAIN_TOGETHER
        # In a small provider of one kind, faint signs come by chance too.
        together &= not picked and (len(rows) >= _FEWEST_FOR_FAINT or len(accounts) > 1)
        if not found and together and _AS_IF_PADDED[0] < real < _AS_IF_PADDED[1]:
            return faint
        return found

    def _is_enough(
        self, sign: Sign, measure: Measure, rows: np.ndarray, real: float, picked: bool
    ) -> bool:
        """`real` is the share of the rows that their averages show to be independent."""
        if measure.certainty <= _CERTAIN:
            return False
        is_plain = measure.independent < _PLAIN
        if isinstance(sign, Unreal):
            is_plain = measure.scores.mean() > _PLAINLY_UNREAL
        elif picked and measure.independent > _IN_A_GROUP:
            return False
        # Averages that stray far more than the sign explains show a population of its own.
        fits = real > _ROUGHLY * measure.independent
        # It must outlast the loss of one column, which may have other units or be absent.
        odd = self.cells.most_unlike(rows)
        return (is_plain or fits) and sign(rows, odd).certainty > _CERTAIN / 2

    def _groups(self, free: np.ndarray, alerted: bool) -> Iterator[tuple[np.ndarray, bool]]:
        """Sets of the accounts that are still `free`, which may be one provider's."""
        if self.merged is not None:
            yield (
                np.flatnonzero(free & (self.holdings @ self.merged > MANY_MERGED * self.sizes)),
                False,
            )
        for forest in self._forests:
            hits = self.holdings @ forest.verdicts(None).unreal
            if alerted or _too_many(hits[free], self.sizes[free]):
                yield np.flatnonzero(free & (hits > 2.2 * HONEST_SHARE * self.sizes)), True
        for sign in self._of_siblings:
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

    def _kin(self, accounts: np.ndarray, certainty: float = _CERTAIN) -> np.ndarray:
        """Mask of the accounts whose rows err by chance as these accounts' rows do."""
        scores = kinship(self.cells, self._features, self._rows(accounts))
        return self.holdings @ scores > certainty * np.sqrt(self.sizes)

    def _with_small_kin(self, accounts: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Of many names, some are too small to show a sign. They join, and are `free` no longer."""
        if len(accounts) == 1:
            return accounts
        small = self.sizes <= min(self.sizes[accounts].max(), 2 * FEWEST_ROWS)
        joining = np.flatnonzero(free & small & self._kin(accounts, certainty=2.0))
        free[joining] = False
        return np.r_[accounts, joining]

    def _joined(
        self, found: list[tuple[np.ndarray, list[Measure]]]
    ) -> list[tuple[np.ndarray, list[Measure]]]:
        """Accounts that were filled from one source are one case, and share one allowance."""
        merged: list[tuple[np.ndarray, list[Measure]]] = []
        for accounts, signs in found:
            kin = self._kin(accounts)
            related = [case for case in merged if kin[case[0]].any()]
            merged = [case for case in merged if not kin[case[0]].any()]
            everyone = np.concatenate([accounts, *(case[0] for case in related)])
            merged.append((everyone, (self._signs_of(everyone) if related else []) or signs))
        return merged

    def _case(self, accounts: np.ndarray, signs: list[Measure], spared: np.ndarray) -> Case:
        cells, rows = self.cells, self._rows(accounts)
        classes = cells.classes[cells.n_valid :]
        real = independent_rows(cells, self._features, rows)
        real *= min(1.0, len(rows) * min(sign.independent for sign in signs) / real.sum())
        sources = np.flatnonzero(spared & self._kin(accounts))
        if self._forests[0].saturation(rows) > _NONE_REAL:
            real /= 10
        allowed = _COUNTED * real - np.bincount(classes[self._rows(sources)], minlength=len(real))
        # Rows are in the order of their hashes, so among equals it is chance which ones count.
        doubts = np.sum([forest(rows, None).scores for forest in self._forests], axis=0)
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
