"""A library user's tables, typed as they would be if they had been read from files."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.tables.alignment import (
    count_rows,
    hashable_cells,
    in_row_order,
    row_index,
    to_pandas,
)
from dataworth.tables.identity import distinct_ids
from dataworth.tables.parsing.columns import whole_if_possible
from dataworth.tables.table import Table


def by_row(given: Any, X: Any, name: str) -> pd.Series:
    """`X` is the table as the user gave it."""
    column, n_rows = to_pandas(in_row_order(given, X, name)), count_rows(X)
    if np.shape(column) != (n_rows,):
        raise InputError(
            f"{name} has shape {np.shape(column)}: give one entry for each of the "
            f"{n_rows:,} rows of X."
        )
    return pd.Series(column).reset_index(drop=True)


def name_of(column: Any) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def input_names(X: Any) -> list[str]:
    if sparse.issparse(X):
        raise InputError("Sparse rows cannot be screened for copies; give a frame or an array.")
    names = X.columns if isinstance(X, pd.DataFrame) else range(int(np.prod(X.shape[1:])))
    check_distinct(pd.Index(map(str, names)), "X")
    return list(map(str, names))


def as_tables(
    train: tuple[Any, np.ndarray], valid: tuple[Any, np.ndarray], providers: pd.Series
) -> tuple[Table, Table]:
    """From inputs and labels. Both are typed together, so that a column has one type."""
    names, n = input_names(train[0]), len(train[1])
    frames = [
        pd.DataFrame(X if np.ndim(X) <= 2 else np.reshape(X, (len(y), -1))).set_axis(names, axis=1)
        for X, y in (train, valid)
    ]
    features = pd.DataFrame({name: typed(*(one[name] for one in frames)) for name in sorted(names)})
    labels = typed(pd.Series(np.concatenate([train[1], valid[1]])))
    tables = []
    for (X, y), rows, owners in ((train, slice(n), providers), (valid, slice(n, None), None)):
        ids = pd.Series(row_index(X, len(y)).map(str), dtype="str")
        table = Table(
            features=features[rows].reset_index(drop=True),
            labels=labels[rows].reset_index(drop=True),
            row_ids=distinct_ids(ids, owners)[0],
            providers=owners,
            withheld=pd.DataFrame(index=range(len(y))),
            position=np.arange(len(y)),
        )
        tables.append(table)
    return tables[0], tables[1]


def typed(*parts: pd.Series) -> pd.Series:
    """True or false, numbers, dates or text. The model never sees these, only the screens do."""
    column = pd.concat(parts, ignore_index=True)
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        column = column.astype("category")
    column = hashable_cells(column).infer_objects()
    kind = column.dtype.kind
    if kind == "b" and column.notna().all():
        return column.astype(bool)
    if kind == "m":
        column, kind = column.dt.total_seconds(), "f"
    if kind in "biuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        return whole_if_possible(np.where(np.isinf(numbers), np.nan, numbers))
    if kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")
    return column.astype(object).map(str, na_action="ignore").astype("str")
