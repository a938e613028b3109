"""Rows of inputs, and the rows that an intervention makes from a person and a donor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dataworth.compute.jit import compiled
from dataworth.models.fitted import Batch
from dataworth.tables.alignment import hashable_cells

# Turns a pandas frame into what the model is handed.
Container = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class MatrixInputs:
    """Numbers. Column j belongs to input `owners[j]`; `names` are set if the model wants them."""

    matrix: np.ndarray
    owners: np.ndarray
    names: pd.Index | None

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def mix(self, people: np.ndarray, donors: np.ndarray, replaced: np.ndarray) -> Batch:
        """Each person's row, with the `replaced` inputs (rows, inputs) taken from their donor."""
        return self._named(mix_cells(self.matrix, self.owners, people, donors, replaced))

    def take(self, rows: slice | np.ndarray) -> Batch:
        # A copy, since a step may work in place.
        return self._named(self.matrix[rows].copy())

    def hashes(self) -> np.ndarray:
        return _hashes(pd.DataFrame(self.matrix, copy=False))

    def _named(self, matrix: np.ndarray) -> Batch:
        if self.names is None:
            return matrix
        return pd.DataFrame(matrix, columns=self.names, copy=False)


@dataclass(frozen=True)
class FrameInputs:
    """Columns of any types. Column j belongs to input `owners[j]`."""

    frame: pd.DataFrame
    owners: np.ndarray
    container: Container

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    def mix(self, people: np.ndarray, donors: np.ndarray, replaced: np.ndarray) -> Batch:
        columns = {
            name: column.take(np.where(replaced[:, owner], donors, people)).reset_index(drop=True)
            for (name, column), owner in zip(self.frame.items(), self.owners, strict=True)
        }
        return self.container(pd.DataFrame(columns, copy=False))

    def take(self, rows: slice | np.ndarray) -> Batch:
        return self.container(self.frame.iloc[rows])

    def hashes(self) -> np.ndarray:
        return _hashes(self.frame.apply(hashable_cells))


Inputs = MatrixInputs | FrameInputs


def _hashes(frame: pd.DataFrame) -> np.ndarray:
    """A number for each row, which follows from its cells alone."""
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def as_frame(frame: pd.DataFrame) -> pd.DataFrame:
    return frame


def as_array(frame: pd.DataFrame) -> np.ndarray:
    return frame.to_numpy()


def as_column(frame: pd.DataFrame) -> pd.Series:
    return frame.iloc[:, 0]


def _as_polars(types: dict, frame: pd.DataFrame) -> Any:
    import polars

    return polars.from_pandas(frame).cast(types)


def _as_arrow(schema: Any, frame: pd.DataFrame) -> Any:
    import pyarrow

    fields = pyarrow.schema([schema.field(name) for name in frame.columns])
    return pyarrow.Table.from_pandas(frame, fields, preserve_index=False)


def container_like(X: Any) -> Container | None:
    """What gives rows back as a table of Polars or Arrow, if `X` is one."""
    match type(X).__module__.partition(".")[0]:
        case "polars":
            return partial(_as_polars, dict(X.collect_schema()))
        case "pyarrow":
            return partial(_as_arrow, X.schema)
    return None


def as_inputs(frame: pd.DataFrame, container: Container) -> Inputs:
    """The quickest form that still hands the model the types it would get from the user."""
    dtypes, owners = set(frame.dtypes), np.arange(frame.shape[1])
    alike = len(dtypes) == 1 and dtypes.pop() in (np.float64, np.float32, np.int64)
    if not alike or container not in (as_frame, as_array):
        return FrameInputs(frame, owners, container)
    names = None if container is as_array else frame.columns
    return MatrixInputs(np.array(frame, order="C"), owners, names)


def mix_cells(
    cells: np.ndarray,
    owners: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    replaced: np.ndarray,
) -> np.ndarray:
    """The people's `cells`, with the columns of the `replaced` inputs taken from their donors."""
    if not np.array_equal(owners, np.arange(replaced.shape[1])):
        replaced = replaced.take(owners, axis=1)
    return _mix(cells, people, donors, replaced)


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
