"""The population and the people to explain, as one pandas table."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.models.columns import check_columns


def as_cells(rows: Any, name: str) -> np.ndarray:
    try:
        cells = np.asarray(rows)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length: make them alike.") from None
    # NumPy makes text of the numbers in a list that also holds text.
    return np.array(rows, object) if cells.dtype.kind == "U" else cells


def _as_frame(rows: Any, name: str) -> pd.DataFrame:
    if sparse.issparse(rows):
        raise InputError(f"{name} is sparse: pass the columns that people know, as a table.")
    if not isinstance(rows, pd.DataFrame):
        rows = as_cells(rows, name)
    if rows.ndim != 2 or not rows.size:
        raise InputError(
            f"{name} must be a table with rows and columns, not of shape {rows.shape}."
        )
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows).infer_objects()
    check_distinct(frame.columns, name)
    return frame


def as_population(X: Any) -> pd.DataFrame:
    return _as_frame(X, "X")


def as_people(rows: Any, population: pd.DataFrame, X: Any) -> pd.DataFrame:
    if isinstance(rows, pd.Series):
        rows = rows.to_frame().T.infer_objects()
    elif not isinstance(rows, pd.DataFrame) and as_cells(rows, "`rows`").ndim == 1:
        rows = [rows]
    people = _as_frame(rows, "`rows`")
    if isinstance(rows, pd.DataFrame) and isinstance(X, pd.DataFrame):
        check_columns(list(population.columns), list(people.columns), "`rows`", "X")
        return people[population.columns]
    if people.shape[1] != population.shape[1]:
        raise InputError(
            f"`rows` must have the {population.shape[1]} columns of X, not {people.shape[1]}: "
            "pass the people's inputs, not their row numbers."
        )
    return people.set_axis(population.columns, axis=1).infer_objects()


def stack(population: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """One table, in the population's types wherever they can hold the people's values."""
    people = people.copy(deep=False)
    for name in people.columns[people.dtypes != population.dtypes]:
        column, dtype = people[name], population[name].dtype
        if (
            isinstance(dtype, pd.CategoricalDtype)
            and not column.dropna().isin(dtype.categories).all()
        ):
            continue
        try:
            converted = column.astype(dtype)
        except (TypeError, ValueError):
            if dtype.kind in "iuf" and is_string_dtype(column):
                raise InputError(f"Column {name!r} is numeric in X, but text in `rows`.") from None
            continue
        if dtype.kind not in "biu" or (converted == column).all():
            people[name] = converted
    return pd.concat([population, people], ignore_index=True)
