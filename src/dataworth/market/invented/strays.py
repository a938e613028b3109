"""Rows made from m real ones keep the chance errors of those m, whatever generator made them.

A provider with a population of its own differs from the validation rows too, but a few columns
explain most of that. Chance errors are in all columns alike, and remain when those are allowed for.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dataworth.market.invented.cells import CellArrays

_BINS, _FEWEST_IN_A_BIN, _FEWEST_ROWS, _MOST_ROWS = 8, 3, 10, 2000
_EXPLAINING, _COLUMNS_FOR_EACH = 3, 4  # the most columns that are allowed for, and one in so many
_RIDGE, _NEWTON_STEPS = 0.3, 6


class Strays(NamedTuple):
    """`excess` is 1 for independent rows, and `certainty` is in standard errors above that.

    `independent` is the share of the rows that would stray so far.
    """

    excess: float
    certainty: float
    independent: float

    @property
    def words(self) -> str:
        return (
            "in column after column, the rows stray from the validation rows as far as "
            f"{self.independent:.0%} as many real rows would"
        )


@dataclass
class ChanceErrors:
    cells: CellArrays

    def __call__(self, rows: np.ndarray) -> Strays:
        cells = self.cells
        # Rows are in the order of their hashes, so the first are a fair sample.
        both = cells.beside_validation(rows[:_MOST_ROWS])
        sides = []
        for one in np.unique(cells.classes[both]):
            within = both[cells.classes[both] == one]
            own = within >= cells.n_valid
            if min(own.sum(), (~own).sum()) >= _FEWEST_ROWS:
                sides.append(_Side(self._bins[within], own))
        explaining: list[int] = []
        for _ in range(min(_EXPLAINING, len(cells.is_number) // _COLUMNS_FOR_EACH) * bool(sides)):
            squares, freedom, _ = np.sum([side.by_column(explaining) for side in sides], axis=0)
            explaining.append(int(np.argmax(squares - freedom)))
        squares, freedom, room = sum(
            (side.together(explaining) for side in sides), np.full(3, 1e-9)
        )
        excess = squares / freedom
        uses = 1 + max(squares - freedom, 0) / room
        return Strays(excess, (np.cbrt(excess) - 1) * np.sqrt(4.5 * freedom), 1 / uses)

    @cached_property
    def _bins(self) -> np.ndarray:
        places = self.cells.places
        return np.where(self.cells.is_number, np.floor(_BINS * places) + 2, places).astype(int)


class _Side:
    """The rows of one class, with a column of 0 and 1 for each bin."""

    def __init__(self, bins: np.ndarray, own: np.ndarray) -> None:
        blocks = [
            column[:, None] == np.flatnonzero(np.bincount(column) >= _FEWEST_IN_A_BIN)
            for column in bins.T
        ]
        self.traits, self.own = np.hstack(blocks).astype(float), own
        self.n_columns = len(blocks)
        self.column_of = np.repeat(np.arange(len(blocks)), [one.shape[1] for one in blocks])

    def by_column(self, explaining: list[int]) -> np.ndarray:
        parts = self._left_over(explaining)
        return np.transpose([_test(*parts, self.column_of == at) for at in range(self.n_columns)])

    def together(self, explaining: list[int]) -> np.ndarray:
        return _test(*self._left_over(explaining), ~np.isin(self.column_of, explaining))

    def _left_over(self, explaining: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A logistic model tells the provider's rows by these columns. The gaps that it leaves in
        all traits, their covariance, and the part of that which comes from the provider's rows.
        """
        known = self.traits[:, np.isin(self.column_of, explaining)]
        known = np.column_stack([np.full(len(known), 10.0), known])
        slopes, ridge = np.zeros(known.shape[1]), _RIDGE * np.eye(known.shape[1])
        for _ in range(_NEWTON_STEPS):
            chances = expit(known @ slopes)
            weighted = known.T * chances * (1 - chances)
            curvature, errors = weighted @ known + ridge, self.own - chances
            slopes += np.linalg.solve(curvature, known.T @ errors - ridge @ slopes)
        left = self.traits - known @ np.linalg.solve(curvature, weighted @ self.traits)
        spread = left.T * chances * (1 - chances)
        return left.T @ errors, spread @ left, spread * (1 - chances) @ left


def _test(gaps: np.ndarray, spread: np.ndarray, of_own: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The squared gaps in standard errors; their sum by chance; what using rows twice would add."""
    square = np.ix_(kept, kept)
    inverse = np.linalg.inv(spread[square] + _RIDGE * np.eye(kept.sum()))
    squares = gaps[kept] @ inverse @ gaps[kept]
    return np.array([squares, (inverse * spread[square]).sum(), (inverse * of_own[square]).sum()])
