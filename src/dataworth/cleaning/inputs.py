"""Checks of what the cleaning functions are handed."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.tables.alignment import (
    as_table,
    count_rows,
    in_columns_of,
    label_rows,
    row_index,
    to_pandas,
)
from dataworth.tables.labelling import label_column
from dataworth.valuation.result import ValueResult


def as_frame(X: Any, name: str = "X", like: pd.DataFrame | None = None) -> pd.DataFrame:
    """A table of any library in pandas. With `like`, in that one's columns; it may have more."""
    given = as_table(X)
    if sparse.issparse(given):
        raise InputError(f"{name} is sparse; make it a table first, as TruncatedSVD does.")
    if given.ndim not in (1, 2):
        raise InputError(f"{name} has shape {given.shape}; give a table of rows and columns.")
    table = pd.DataFrame(given, copy=False)
    check_distinct(table.columns, name)
    if like is None:
        return table
    both_named = isinstance(given, pd.DataFrame) and not isinstance(like.columns, pd.RangeIndex)
    if not both_named and table.shape[1] == like.shape[1]:
        return table.set_axis(like.columns, axis="columns")
    if absent := [column for column in like.columns if column not in table.columns]:
        raise InputError(f"{name} lacks the columns {absent}; give the same as in X.")
    return table[like.columns]


def stack_rows(X: Any, other: Any, name: str) -> Any:
    """The rows of X and then of `other`, in the form of X and numbered from 0."""
    X, other = as_table(X), as_table(other)
    if not other.ndim or not other.shape[0]:
        raise InputError(f"{name} has no rows: give at least one.")
    if isinstance(X, pd.DataFrame):
        both = pd.concat([X, as_frame(other, name, like=X)], ignore_index=True)
        # Categories with other levels would become plain text, which a model may read differently.
        for column in X.select_dtypes("category"):
            kind, cells = X[column].dtype, both[column].dropna().unique()
            levels = kind.categories.union(pd.Index(list(cells)), sort=False)
            both[column] = both[column].astype(pd.CategoricalDtype(levels, kind.ordered))
        return both
    other = in_columns_of(X, other, name)
    if isinstance(X, pd.Series):
        return pd.concat([X, pd.Series(other)], ignore_index=True)
    if sparse.issparse(X) or sparse.issparse(other):
        return sparse.vstack([sparse.csr_array(X), sparse.csr_array(other)], format="csr")
    return np.concatenate([X, np.asarray(other)])


def check_unique_index(table: Any, name: str) -> None:
    if not row_index(table, 0).is_unique:
        raise InputError(f"The index of {name} repeats, so it cannot name rows: use reset_index().")


def labels_of(y: Any, X: Any, name: str) -> pd.Series:
    """One label for each row of X, which is the table as the user gave it."""
    if y is None:
        raise InputError(f"{name} is missing: give one label a row.")
    labels, n_rows = label_column(y, name, X), count_rows(X)
    if len(labels) != n_rows:
        raise InputError(f"{name} has {len(labels)} labels for {n_rows} rows: give one a row.")
    return labels


def numbers_of(numbers: Any, X: Any, name: str) -> np.ndarray:
    """One number a row of X. A Series in another order, such as a ranking, is matched by index."""
    if isinstance(numbers, ValueResult):
        numbers = numbers.values
    given = np.asarray(to_pandas(numbers))
    if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise InputError(f"{name} holds text, a gap or an infinity: give one number a row.")
    # Our rankings of an array's rows are indexed by row number, so here it has labels too.
    codes, distinct = label_rows(numbers, row_index(X, count_rows(X)), name)
    return distinct.to_numpy(dtype=float)[codes]
