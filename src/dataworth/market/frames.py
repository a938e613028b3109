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


def as_rows(
    X: Any,
    labels: pd.Series,
    names: list[str],
    providers: pd.Series | None = None,
    withheld: dict[str, pd.Series] | None = None,
) -> Table:
    """`names` are those of X's columns, in their order."""
    n = len(labels)
    cells = pd.DataFrame(X if np.ndim(X) <= 2 else np.reshape(X, (n, -1)))
    cells = cells.set_axis(names, axis="columns").reset_index(drop=True)
    ids = pd.Series(row_index(X, n).map(str), dtype="str")
    return Table(
        features=pd.DataFrame({name: typed(cells[name]) for name in sorted(names)}),
        labels=typed(labels),
        row_ids=distinct_ids(ids, providers)[0],
        providers=providers,
        withheld=pd.DataFrame(
            {name: typed(column) for name, column in (withheld or {}).items()}, index=range(n)
        ),
        position=np.arange(n),
    )


def typed(column: pd.Series) -> pd.Series:
    """True or false, numbers, dates or text. The model never sees these, only the screens do."""
    column = hashable_cells(column).infer_objects().reset_index(drop=True)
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
