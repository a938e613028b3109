"""The data of a valuation, checked once so that no fit has to check it again."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.tables.alignment import as_table, in_columns_of
from dataworth.tables.labelling import check_labels

HELD_OUT = {"valid": "validation", "test": "test"}
ROWS_A_FRACTION = 10


@dataclass(frozen=True)
class Problem:
    """`y` holds codes into `classes`, or floats where `classes` is None: a regression.

    `weights` has one for each training row. `fit_params` go whole to each fit. `identities` are
    distinct, and decide each training row's place in random draws; by default its position does.
    """

    X: Any
    y: np.ndarray
    X_valid: Any
    y_valid: np.ndarray
    classes: np.ndarray | None
    weights: np.ndarray | None = None
    fit_params: dict[str, Any] = field(default_factory=dict)
    identities: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    training_classes: np.ndarray | None = field(init=False)

    def __post_init__(self) -> None:
        held = None if self.classes is None else self.classes[np.bincount(self.y).nonzero()]
        object.__setattr__(self, "training_classes", held)
        if len(self.identities) != self.n_rows:
            object.__setattr__(self, "identities", np.arange(self.n_rows, dtype=np.uint64))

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

    def weights_of(self, subset: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[subset]

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.weights is None else np.array(self.weights)

    def class_counts(self, subset: np.ndarray) -> np.ndarray:
        """Of the rows that weigh anything."""
        return np.bincount(self.y[self._weighing(subset)], minlength=self.n_classes)

    def is_constant(self, subset: np.ndarray) -> bool:
        """Whether the rows that weigh anything all have one label."""
        return len(np.unique(self.y[self._weighing(subset)])) < 2

    def _weighing(self, subset: np.ndarray) -> np.ndarray:
        return subset if self.weights is None else subset[self.weights[subset] > 0]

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


def check_shapes(
    X: Any, y: np.ndarray, X_valid: Any, y_valid: np.ndarray, held_out: str = "valid"
) -> tuple[Any, Any]:
    """Return both tables, with the same columns in the same order, since kernels go by position."""
    for name, table, labels in [("X", X, y), (f"X_{held_out}", X_valid, y_valid)]:
        if not len(labels):
            raise InputError(f"{name} has no rows: give at least one.")
        if not table.ndim:
            raise InputError(f"{name} is not a table: give a data frame or an array.")
        if table.shape[0] != len(labels):
            raise InputError(f"{name} has {table.shape[0]} rows but {len(labels)} labels.")
    return X, in_columns_of(X, X_valid, f"X_{held_out}")


def make_problem(
    X: Any, y: np.ndarray, X_valid: Any, y_valid: np.ndarray, task: str, held_out: str = "valid"
) -> Problem:
    """`held_out` is what messages call the second table: "valid" or "test"."""
    X, X_valid, role = as_table(X), as_table(X_valid), HELD_OUT[held_out]
    check_labels({"y": y, f"y_{held_out}": y_valid}, task)
    if task == "regression":
        if np.ptp(y_valid.astype(float)) == 0:
            raise InputError(f"Every {role} row has the same target: give rows that differ.")
        return Problem(X, y.astype(np.float64), X_valid, y_valid.astype(np.float64), None)
    classes, codes = np.unique(_as_classes(np.concatenate([y, y_valid])), return_inverse=True)
    train, valid = np.split(codes.astype(np.int32), [len(y)])
    for name, part in [("training", train), (role, valid)]:
        if np.ptp(part) == 0:
            only = classes.tolist()[part[0]]
            raise InputError(f"The {name} rows hold one class only, {only!r}: add another.")
    if not np.isin(valid, train).any():
        raise InputError(f"y and y_{held_out} have no label in common: spell them alike.")
    return Problem(X, train, X_valid, valid, classes)


def _as_classes(labels: np.ndarray) -> np.ndarray:
    """Fractions that recur, such as half stars, become text: scikit-learn refuses them."""
    if labels.dtype.kind != "f" or (np.isfinite(labels) & (labels == labels.round())).all():
        return labels
    if len(np.unique(labels)) > max(2, len(labels) / ROWS_A_FRACTION):
        raise InputError("The labels are fractions, not classes: use a regressor, such as 'ridge'.")
    return labels.astype(str)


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
