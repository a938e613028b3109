"""Rows of inputs, and the rows that an intervention makes from a person and a donor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dataworth.compute.jit import compiled
from dataworth.models.fitted import Rows


@dataclass(frozen=True)
class MatrixInputs:
    """Numbers. Column j belongs to input `owners[j]`; `names` are set if the model wants them."""

    matrix: np.ndarray
    owners: np.ndarray
    names: pd.Index | None

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def mix(self, people: np.ndarray, donors: np.ndarray, replaced: np.ndarray) -> Rows:
        """Each person's row, with the `replaced` inputs (rows, inputs) taken from their donor."""
        if not np.array_equal(self.owners, np.arange(replaced.shape[1])):
            replaced = replaced.take(self.owners, axis=1)
        return self._named(_mix(self.matrix, people, donors, replaced))

    def take(self, rows: slice) -> Rows:
        # A copy, since a step may work in place.
        return self._named(self.matrix[rows].copy())

    def _named(self, matrix: np.ndarray) -> Rows:
        if self.names is None:
            return matrix
        return pd.DataFrame(matrix, columns=self.names, copy=False)


@dataclass(frozen=True)
class FrameInputs:
    """Columns of any types, one an input."""

    frame: pd.DataFrame
    as_array: bool

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    def mix(self, people: np.ndarray, donors: np.ndarray, replaced: np.ndarray) -> Rows:
        columns = {
            name: column.take(np.where(from_donor, donors, people)).reset_index(drop=True)
            for (name, column), from_donor in zip(self.frame.items(), replaced.T, strict=True)
        }
        return self._typed(pd.DataFrame(columns, copy=False))

    def take(self, rows: slice) -> Rows:
        return self._typed(self.frame[rows])

    def _typed(self, frame: pd.DataFrame) -> Rows:
        return frame.to_numpy() if self.as_array else frame


Inputs = MatrixInputs | FrameInputs


def as_inputs(frame: pd.DataFrame, as_array: bool) -> Inputs:
    """The quickest form that still hands the model the types it would get from the user."""
    dtypes = set(frame.dtypes)
    if len(dtypes) > 1 or dtypes.pop() not in (np.float64, np.float32, np.int64):
        return FrameInputs(frame, as_array)
    names = None if as_array else frame.columns
    return MatrixInputs(np.array(frame, order="C"), np.arange(frame.shape[1]), names)


@compiled
def _mix(
    matrix: np.ndarray, people: np.ndarray, donors: np.ndarray, replaced: np.ndarray
) -> np.ndarray:
    mixed = np.empty(replaced.shape, matrix.dtype)
    for row in range(len(people)):
        person, donor = np.uintp(people[row]), np.uintp(donors[row])
        for column in range(matrix.shape[1]):
            # Both are loaded before one is chosen, so that the loop has no branch.
            own, donated = matrix[person, column], matrix[donor, column]
            mixed[row, column] = donated if replaced[row, column] else own
    return mixed
