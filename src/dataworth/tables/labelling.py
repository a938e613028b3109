"""The labels and weights that a user gives beside a table, in any container."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from dataworth.base.errors import InputError
from dataworth.tables.alignment import count_rows, in_row_order, to_pandas

PLAIN_KINDS = ("boolean", "floating", "integer", "mixed-integer-float")


def label_column(given: Any, name: str, rows: Any = None) -> pd.Series:
    """One label a row, in the user's own type, numbered from 0 in the order of `rows`.

    `rows` is the table as the user gave it, which `in_row_order` matches a Series with.
    """
    labels = one_a_row(given, name, rows, "label")
    if labels.dtype == object and labels.map(pd.api.types.is_list_like).any():
        raise InputError(
            f"{name} holds several labels a row: give one a row, and run once for each target."
        )
    if n_missing := int(labels.isna().sum()):
        raise InputError(f"{name} lacks a label in {n_missing} rows: drop or label them.")
    return labels


def as_labels(given: Any, name: str, rows: Any = None) -> np.ndarray:
    """`label_column` as numbers or text, which is all that estimators and scorers take."""
    labels = label_column(given, name, rows)
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "biuf":
        return labels.to_numpy()
    codes, distinct = pd.factorize(labels)
    cells = distinct.tolist()
    kind = pd.api.types.infer_dtype(cells)
    if kind == "decimal":
        return np.array(cells, np.float64)[codes]
    return np.array(cells if kind in PLAIN_KINDS else list(map(str, cells)))[codes]


def check_labels(parts: dict[str, np.ndarray], task: str) -> None:
    """Whether these results of `as_labels`, by name, can serve one task together."""
    numeric = {name: labels.dtype.kind in "biuf" for name, labels in parts.items()}
    if task == "regression":
        if not all(numeric[name] and np.isfinite(parts[name]).all() for name in parts):
            raise InputError("A regression needs finite numbers as labels: use a classifier.")
    elif len(set(numeric.values())) > 1:
        raise InputError(
            f"Of {' and '.join(parts)}, one holds numbers and one text: spell them alike."
        )


def as_weights(given: Any, rows: Any, name: str = "sample_weight") -> np.ndarray | None:
    """One weight for each of `rows`, which is the table as the user gave it."""
    if given is None:
        return None
    column, n_rows = one_a_row(given, name, rows, "weight"), count_rows(rows)
    if len(column) != n_rows:
        raise InputError(f"{name} has {len(column)} weights for {n_rows} rows: give one a row.")
    weights = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if n_bad := np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise InputError(
            f"{name} is missing, negative or no finite number in {n_bad} rows: "
            "give each row a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"{name} is 0 in every row: give some rows a weight above 0.")
    return weights


def one_a_row(given: Any, name: str, rows: Any, what: str) -> pd.Series:
    """Anything that holds one `what` a row, as a column in the order of `rows`."""
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    # Matched first: a Polars column has no index, though it gets one by conversion.
    given = to_pandas(in_row_order(given, rows, name))
    if isinstance(given, list | tuple):
        # NumPy would spell a missing cell among texts as 'nan'.
        given = np.array(given, object)
    elif not isinstance(given, np.ndarray | pd.Series | pd.DataFrame | pd.Index | ExtensionArray):
        given = np.asarray(given)
    if given.shape[1:] == (1,) and isinstance(given, pd.DataFrame | np.ndarray):
        given = pd.DataFrame(given).iloc[:, 0]
    if len(given.shape) != 1:
        raise InputError(f"{name} has shape {given.shape}: give one {what} a row.")
    if isinstance(given, pd.MultiIndex):
        given = given.to_flat_index()
    return pd.Series(given).reset_index(drop=True).infer_objects()
