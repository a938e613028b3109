"""Takes a table of any library, and matches other tables and columns with it by name."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError


def to_pandas(given: Any) -> Any:
    """A table or column of Polars or Arrow in pandas, names included. All else is left alone."""
    if hasattr(given, "collect_schema") and hasattr(given, "collect"):  # a lazy Polars query
        given = given.collect()
    if isinstance(given, np.ndarray) and given.dtype.names:
        return pd.DataFrame(given)
    # Asked of the type, since a pandas table answers to the names of its columns.
    if not hasattr(type(given), "to_pandas"):
        return given
    table = given.to_pandas()
    if isinstance(table, pd.DataFrame) and hasattr(given, "collect_schema"):
        # Polars numbers levels as it meets them, and a tree breaks its ties by those numbers.
        for name, kind in table.dtypes.items():
            if isinstance(kind, pd.CategoricalDtype) and not kind.ordered:
                table[name] = table[name].cat.reorder_categories(sorted(kind.categories))
    return table


def as_table(table: Any) -> Any:
    """A pandas frame or series if it has names, CSR if it is sparse, and an array otherwise."""
    table = to_pandas(table)
    if sparse.issparse(table):
        return table.tocsr()
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    if hasattr(table, "columns"):
        raise InputError(
            f"The columns of a {type(table).__name__} cannot be read by name: "
            "give a pandas, Polars or Arrow table."
        )
    return np.asarray(table)


def in_columns_of(X: Any, other: Any, name: str) -> Any:
    """`other` with the columns in the order of `X`: by name if both have names."""
    if isinstance(X, pd.DataFrame) and isinstance(other, pd.DataFrame):
        if odd := sorted(map(str, set(X.columns) ^ set(other.columns))):
            raise InputError(f"Only one of X and {name} has the columns {odd}: give both the same.")
        return other if X.columns.equals(other.columns) else other[X.columns]
    if X.shape[1:] != other.shape[1:]:
        raise InputError(f"X has shape {X.shape} and {name} {other.shape}: columns must match.")
    return other


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """The rows at these positions, of a result of `as_table`."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame | pd.Series) else table[rows]


def stack_rows(first: Any, second: Any) -> Any:
    """One table of the rows of two results of `as_table`."""
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_matrix(first), sparse.csr_matrix(second)], format="csr")
    if isinstance(second, pd.DataFrame | pd.Series) and type(first) is type(second):
        return pd.concat([first, second], ignore_index=True)
    return np.concatenate([first, second])


def count_rows(table: Any) -> int:
    return np.shape(table if hasattr(table, "shape") else to_pandas(table))[0]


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
    labels, n_rows = to_pandas(in_row_order(labels, rows, name)), count_rows(rows)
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
