"""The data of a valuation, checked once so that no fit has to check it again."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError


@dataclass(frozen=True)
class Problem:
    """`y` holds codes into `classes`, or floats where `classes` is None: a regression."""

    X: Any
    y: np.ndarray
    X_valid: Any
    y_valid: np.ndarray
    classes: np.ndarray | None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_columns(self) -> int:
        return int(np.prod(self.X.shape[1:]))

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def positive(self) -> int:
        """Of two classes, the code of the label 1 as in scikit-learn, or else of the second."""
        return int(self.labels(np.arange(2)).tolist()[0] != 1)

    def cells_a_row(self) -> float:
        """Non-zero cells, for cost models: the same whether the table is stored sparse or dense."""
        count = self.X.count_nonzero() if sparse.issparse(self.X) else np.count_nonzero(self.X)
        return count / self.n_rows

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """The labels as the user gave them."""
        return codes if self.classes is None else self.classes[codes]

    def is_numeric(self) -> bool:
        """Whether both tables are matrices of finite numbers."""
        return all(_is_finite_matrix(table) for table in (self.X, self.X_valid))


def _is_finite_matrix(table: Any) -> bool:
    kinds = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    if table.ndim != 2 or any(kind.kind not in "biuf" for kind in kinds):
        return False
    if isinstance(table, pd.DataFrame):
        table = table.to_numpy(np.float64, na_value=np.nan)
    return bool(np.isfinite(table.data if sparse.issparse(table) else table).all())


def as_table(table: Any) -> Any:
    """Frames, series and arrays stay as they are; sparse matrices become CSR."""
    if sparse.issparse(table):
        return table.tocsr()
    return table if isinstance(table, pd.DataFrame | pd.Series) else np.asarray(table)


def as_labels(labels: Any, name: str) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"{name} has shape {labels.shape}: give one label a row.")
    if n_missing := int(pd.isna(labels).sum()):
        raise InputError(f"{name} lacks a label in {n_missing} rows: drop or label them.")
    return np.asarray(labels.tolist()) if labels.dtype == object else labels


def check_shapes(X: Any, y: np.ndarray, X_valid: Any, y_valid: np.ndarray) -> tuple[Any, Any]:
    """Return both tables, with the same columns in the same order."""
    for name, table, labels in [("X", X, y), ("X_valid", X_valid, y_valid)]:
        if not len(labels):
            raise InputError(f"{name} has no rows: give at least one.")
        if table.shape[0] != len(labels):
            raise InputError(f"{name} has {table.shape[0]} rows but {len(labels)} labels.")
    return X, _with_columns_of(X, X_valid)


def make_problem(X: Any, y: np.ndarray, X_valid: Any, y_valid: np.ndarray, task: str) -> Problem:
    X, X_valid = as_table(X), as_table(X_valid)
    numeric = [labels.dtype.kind in "biuf" for labels in (y, y_valid)]
    if task == "regression":
        if not all(numeric) or not (np.isfinite(y).all() and np.isfinite(y_valid).all()):
            raise InputError("A regression needs finite numbers as labels: use a classifier.")
        if np.ptp(y_valid.astype(float)) == 0:
            raise InputError("Every validation row has the same target: give rows that differ.")
        return Problem(X, y.astype(np.float64), X_valid, y_valid.astype(np.float64), None)
    if numeric[0] != numeric[1]:
        raise InputError("Of y and y_valid, one holds numbers and one text: spell them alike.")
    if y.dtype.kind == "f" and (y % 1).any():
        raise InputError("The labels are fractions, not classes: use a regressor, such as 'ridge'.")
    classes, codes = np.unique(np.concatenate([y, y_valid]), return_inverse=True)
    train, valid = np.split(codes.astype(np.int32), [len(y)])
    for name, part in [("training", train), ("validation", valid)]:
        if np.ptp(part) == 0:
            only = classes.tolist()[part[0]]
            raise InputError(f"The {name} rows hold one class only, {only!r}: add another.")
    if not np.isin(valid, train).any():
        raise InputError("y and y_valid have no label in common: spell them alike.")
    return Problem(X, train, X_valid, valid, classes)


def _with_columns_of(X: Any, X_valid: Any) -> Any:
    """Named columns are matched by name, since the kernels go by position."""
    if isinstance(X, pd.DataFrame) and isinstance(X_valid, pd.DataFrame):
        if odd := sorted(map(str, set(X.columns) ^ set(X_valid.columns))):
            raise InputError(
                f"Only one of X and X_valid has the columns {odd}: give both the same."
            )
        return X_valid if X.columns.equals(X_valid.columns) else X_valid[X.columns]
    if X.shape[1:] != X_valid.shape[1:]:
        raise InputError(f"X has shape {X.shape} and X_valid {X_valid.shape}: columns must match.")
    return X_valid


class SparseRows(NamedTuple):
    """A matrix in CSR form, as the kernels read it. Unsigned indices spare Numba a check."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def as_matrix(table: Any) -> sparse.csr_array:
    """A copy of a numeric table in float64, with each non-zero cell stored once."""
    if not sparse.issparse(table):
        return sparse.csr_array(np.asarray(table, dtype=np.float64))
    matrix = sparse.csr_array(table, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix


def as_rows(table: Any) -> SparseRows:
    matrix = as_matrix(table)
    return SparseRows(
        matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data
    )
