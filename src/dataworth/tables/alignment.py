"""Matches what a user gives for each row, such as its group, with the rows of a table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError


def row_index(X: Any, n_rows: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(n_rows)


def hashable_cells(column: pd.Series) -> pd.Series:
    """So that rows can be compared: a list or an array becomes the text that a file would hold."""

    def hashable(cell: Any) -> Any:
        cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
        return cell if pd.api.types.is_hashable(cell) else str(cell)

    return column.map(hashable) if column.dtype == object else column


class Labelling(NamedTuple):
    """A code for each row, into sorted names."""

    codes: np.ndarray
    names: pd.Index

    def members(self) -> tuple[np.ndarray, ...]:
        by_code = np.argsort(self.codes, kind="stable")
        return tuple(np.split(by_code, np.bincount(self.codes).cumsum()[:-1]))


def in_row_order(given: Any, rows: Any, name: str) -> Any:
    """A Series with the labels of `rows` (a table, or its index) in another order goes by label.

    All else goes by position, and so does everything beside an array, which has no labels.
    """
    index = rows.index if isinstance(rows, pd.DataFrame | pd.Series) else rows
    labelled = isinstance(given, pd.Series) and isinstance(index, pd.Index)
    if not labelled or not _is_reordering(given.index, index):
        return given
    if given.index.equals(pd.RangeIndex(len(index))):
        raise InputError(
            f"X's index is shuffled and that of {name} is not, so they could be matched either "
            f"way: pass {name}.loc[X.index] to go by index, or {name}.to_numpy() by position."
        )
    return given.loc[index]


def label_rows(labels: Any, rows: Any, name: str) -> Labelling:
    """One label for each of `rows`, matched as `in_row_order` says."""
    labels, n_rows = in_row_order(labels, rows, name), np.shape(rows)[0]
    if isinstance(labels, pd.MultiIndex):
        labels = labels.to_flat_index()
    codes, names = pd.factorize(
        pd.Series(labels if np.ndim(labels) == 1 else np.ravel(labels)), sort=True
    )
    if len(codes) != n_rows:
        raise InputError(f"{name} has {len(codes)} labels for {n_rows} rows: give one a row.")
    if n_missing := np.count_nonzero(codes < 0):
        raise InputError(f"{name} lacks a label in {n_missing} rows: give every row one.")
    return Labelling(codes, names)


def _is_reordering(one: pd.Index, other: pd.Index) -> bool:
    comparable = len(one) == len(other) and one.is_unique and other.is_unique
    return comparable and not one.equals(other) and bool(one.isin(other).all())
