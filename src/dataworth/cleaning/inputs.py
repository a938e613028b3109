"""Checks of what the cleaning functions are handed."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.errors import InputError


def as_table(X: Any, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """X as a frame; with `like`, in that frame's columns."""
    if sparse.issparse(X):
        raise InputError("X is sparse; give a table, or reduce it first with TruncatedSVD.")
    table = pd.DataFrame(X)
    if like is None:
        return table
    if not isinstance(X, pd.DataFrame) and table.shape[1] == like.shape[1]:
        return table.set_axis(like.columns, axis="columns")
    absent = [name for name in like.columns if name not in table.columns]
    if absent:
        raise InputError(f"The other rows lack the columns {absent}; give the same as in X.")
    return table[like.columns]


def one_a_row(entries: Any, table: Any, name: str) -> pd.Series:
    """One entry for each row of `table`, in its order. A Series in another order is realigned."""
    if isinstance(entries, pd.DataFrame):
        entries = entries.squeeze(axis="columns")
    if not isinstance(entries, pd.Series):
        entries = pd.Series(np.ravel(entries))
    elif isinstance(table, pd.DataFrame) and _is_reordered(entries.index, table.index):
        entries = entries.loc[table.index]
    if len(entries) != table.shape[0] or entries.isna().any():
        raise InputError(
            f"{name} must hold one entry for each of {table.shape[0]:,} rows, with no gaps."
        )
    return entries.reset_index(drop=True)


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    return index.is_unique and len(index) == len(other) and bool(index.isin(other).all())
