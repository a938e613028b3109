"""Checks of what the cleaning functions are handed."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.games.problem import as_labels
from dataworth.tables.alignment import label_rows, row_index
from dataworth.valuation.result import ValueResult


def as_frame(X: Any, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """X as a frame; with `like`, in that frame's columns."""
    if sparse.issparse(X):
        raise InputError("The rows are sparse; make them a table first, as TruncatedSVD does.")
    if np.ndim(X) not in (1, 2):
        raise InputError(f"The rows have shape {np.shape(X)}; give a table of rows and columns.")
    table = pd.DataFrame(X)
    check_distinct(table.columns, "The table")
    if like is None:
        return table
    if not isinstance(X, pd.DataFrame) and table.shape[1] == like.shape[1]:
        return table.set_axis(like.columns, axis="columns")
    absent = [name for name in like.columns if name not in table.columns]
    if absent:
        raise InputError(f"The other rows lack the columns {absent}; give the same as in X.")
    return table[like.columns]


def labels_of(y: Any, table: pd.DataFrame, name: str) -> pd.Series:
    """Labels go with rows by position, as in scikit-learn."""
    if y is None:
        raise InputError(f"{name} is missing: give one label a row.")
    labels = as_labels(y, name)
    if len(labels) != len(table):
        raise InputError(f"{name} has {len(labels)} labels for {len(table)} rows: give one a row.")
    return pd.Series(labels)


def numbers_of(numbers: Any, X: Any, name: str) -> np.ndarray:
    """One number a row of X. A Series in another order, such as a ranking, is matched by index."""
    if isinstance(numbers, ValueResult):
        numbers = numbers.values
    given = np.asarray(numbers)
    if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise InputError(f"{name} holds text, a gap or an infinity: give one number a row.")
    # Our rankings of an array's rows are indexed by row number, so here it has labels too.
    codes, distinct = label_rows(numbers, row_index(X, np.shape(X)[0]), name)
    return distinct.to_numpy(dtype=float)[codes]
