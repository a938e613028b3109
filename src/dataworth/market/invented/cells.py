"""Validation and training rows as plain arrays, in which columns of all kinds look alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import entropy

from dataworth.tables.quality.overlap import fold_text
from dataworth.tables.table import Table

_MOST_COLUMNS, _MOST_REFERENCE_ROWS = 30, 3000
LEVELS = 20  # the commonest of a column; all others are one more
_MISSING = -0.2


@dataclass(frozen=True)
class CellArrays:
    """The first `n_valid` rows are validation rows, and the rest are training rows.

    `values` holds numbers, and for other columns the rank of the level's frequency. `classes`
    numbers the labels; a quantity makes two classes, below and above its median.
    """

    values: np.ndarray
    is_number: np.ndarray
    classes: np.ndarray
    n_valid: int

    @cached_property
    def places(self) -> np.ndarray:
        return self.places_of(self.values)

    def places_of(self, values: np.ndarray) -> np.ndarray:
        """Each number's place among the validation rows' numbers, from 0 to 1. Levels stay."""
        places = values.astype(np.float32)
        for column in np.flatnonzero(self.is_number):
            own, known = values[:, column], self.values[: self.n_valid, column]
            known = np.sort(known[~np.isnan(known)])
            middle = np.searchsorted(known, own, "left") + np.searchsorted(known, own, "right") + 1
            places[:, column] = np.where(np.isnan(own), _MISSING, middle / (2 * len(known) + 2))
        return places

    def beside_validation(self, rows: np.ndarray) -> np.ndarray:
        """The positions of all validation rows, and then of these training rows."""
        return np.r_[: self.n_valid, self.n_valid + rows]

    def most_unlike(self, rows: np.ndarray) -> int:
        """The column in which these training rows differ most from the validation rows."""
        bins = np.where(self.is_number, 10, 1) * self.places[self.beside_validation(rows)]
        distances = []
        for column in (bins + 3).astype(int).T:
            valid, own = (
                np.bincount(part, minlength=LEVELS + 4) / len(part)
                for part in np.split(column, [self.n_valid])
            )
            distances.append(1 - np.sqrt(valid * own).sum())
        return int(np.argmax(distances))


def read_cells(train: Table, valid: Table, task: str) -> CellArrays:
    valid = valid.take(slice(_MOST_REFERENCE_ROWS))
    n = len(valid)
    variety = valid.features.apply(lambda column: entropy(column.value_counts(dropna=False)))
    names = variety[variety > 0].nlargest(_MOST_COLUMNS).index.sort_values()
    columns = [pd.concat([valid.features[name], train.features[name]]) for name in names]
    labels = pd.concat([valid.labels, train.labels])
    if task == "regression":
        labels = labels > valid.labels.median()
    return CellArrays(
        values=np.array([_as_values(column, n) for column in columns]).reshape(-1, len(labels)).T,
        is_number=np.array([column.dtype.kind in "iufM" for column in columns], bool),
        classes=pd.factorize(labels)[0],
        n_valid=n,
    )


def _as_values(column: pd.Series, n_valid: int) -> np.ndarray:
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    codes = pd.factorize(fold_text(column), use_na_sentinel=False)[0]
    counts = np.bincount(codes[:n_valid], minlength=codes.max() + 1)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, LEVELS)[codes].astype(np.float64)
