"""Weighs the signs in one set of rows: which of them, if any, show that it is invented."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dataworth.market.invented.cells import CellArrays
from dataworth.market.invented.echoes import ChanceCorrelations
from dataworth.market.invented.information import features_of, independent_rows
from dataworth.market.invented.siblings import CloseTogether, SharedNumbers
from dataworth.market.invented.signs import Sign, SignReading
from dataworth.market.invented.strays import ChanceErrors
from dataworth.market.invented.unreal import Unreal, blurred, shuffled

FEWEST_ROWS = 30
# In standard errors, beyond all that each sign allows an honest provider.
CERTAIN = 2.5
# Faint signs are enough where the rows also have the chance errors of fewer rows.
FAINT, _TOGETHER, _APART = 0.75, 5.5, 0.35
_PICKED, _SMALL, _FEWEST_FOR_FAINT = 1.0, 2.0, 150
# A sign that finds under this share of rows independent needs no support from their averages.
_PLAIN, _PLAINLY_UNREAL, _ROUGHLY = 0.3, 0.25, 0.45
# Accounts that were picked for their siblings seem to have some, however honest they are.
_IN_A_GROUP = 0.45


@dataclass(frozen=True)
class Weighing:
    """`merged` rows stand for near copies; without that mask, rows that are near are no sign."""

    cells: CellArrays
    merged: np.ndarray | None

    @cached_property
    def signs(self) -> list[Sign]:
        return [*self.forests, *self.of_siblings, ChanceCorrelations(self.cells)]

    @cached_property
    def forests(self) -> list[Unreal]:
        return [
            Unreal(self.cells, shuffled, "combine cells as real rows seldom do"),
            Unreal(self.cells, blurred, "hold numbers that look smoothed"),
        ]

    @cached_property
    def of_siblings(self) -> list[Sign]:
        signs: list[Sign] = [SharedNumbers(self.cells, binned=False)]
        if self.merged is not None:
            signs += [
                SharedNumbers(self.cells, binned=True),
                CloseTogether(self.cells, self.merged),
            ]
        return signs

    @cached_property
    def features(self) -> np.ndarray:
        return features_of(self.cells)

    @cached_property
    def chance_errors(self) -> ChanceErrors:
        return ChanceErrors(self.cells)

    def signs_of(self, rows: np.ndarray, picked: bool = False) -> list[SignReading]:
        """`picked` says that the rows' accounts were chosen for how they score."""
        if len(rows) < FEWEST_ROWS:
            return []
        measures = [sign(rows, None) for sign in self.signs]
        real = independent_rows(self.cells, self.features, rows).sum() / len(rows)
        found = [
            measure
            for sign, measure in zip(self.signs, measures, strict=True)
            if self._is_enough(sign, measure, rows, real, picked)
        ]
        faint = [measure for measure in measures if measure.certainty > FAINT]
        if found or not faint:
            return found
        strays = self.chance_errors(rows)
        # Both grow less certain as the accounts are picked, and as a provider is small.
        certainty = strays.certainty - _PICKED * picked - _SMALL * (len(rows) < _FEWEST_FOR_FAINT)
        together = certainty + sum(one.certainty for one in faint)
        # Where a few columns explain most of how the rows differ, they are a population apart.
        if certainty > CERTAIN and together > _TOGETHER and real > _APART * strays.independent:
            scores = np.zeros(len(rows))
            return [SignReading(strays.independent, certainty, scores, strays.words), *faint]
        return []

    def _is_enough(
        self, sign: Sign, measure: SignReading, rows: np.ndarray, real: float, picked: bool
    ) -> bool:
        """`real` is the share of the rows that their averages show to be independent."""
        if measure.certainty <= CERTAIN:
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
        return (is_plain or fits) and sign(rows, odd).certainty > CERTAIN / 2
