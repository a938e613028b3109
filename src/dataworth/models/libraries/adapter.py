"""What dataworth must know to fit a library's estimators many times over, on subsets."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone


class Trainer(Protocol):
    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Any:
        """A new model with the estimator's methods of prediction."""
        ...


class Shortcut(NamedTuple):
    """The library's own fit, without the conversions and checks that it would repeat each time.

    `X` and `X_valid` are the tables converted once, as `trainer` and its models read them.
    """

    trainer: Trainer | None
    X: Any
    X_valid: Any


class Adapter:
    """By itself, it serves any estimator that keeps to scikit-learn's conventions.

    Each method speaks of one estimator, and not of those nested in it.
    """

    def copy(self, model: Any) -> Any:
        """An unfitted copy."""
        return clone(model, safe=False)

    def settle(self, model: Any, seed: int) -> None:
        """Seed an unfitted model, and keep it to one thread, silent and off the disk."""

    def wants_codes(self, model: Any, classes: np.ndarray) -> bool:
        """Whether it would refuse these labels, and takes 0 to k - 1."""
        return False

    def narrow(self, model: Any, classes: np.ndarray, present: np.ndarray) -> None:
        """Adapt settings made for all `classes` to a subset that holds only those `present`."""
        weights = getattr(model, "class_weight", None)
        if isinstance(weights, dict):
            absent = set(classes[~present].tolist())
            model.class_weight = {
                label: weight for label, weight in weights.items() if label not in absent
            }

    def fit_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The user's arguments for one fit, silenced, and sharing no state with another fit."""
        return arguments

    def native_encoder(self, model: Any, X: pd.DataFrame) -> Any:
        """An unfitted `NativeEncoder`, if the library has categories of its own."""
        return None

    def declare_categories(self, model: Any, positions: list[int]) -> None:
        """Tell an unfitted model which columns are categories."""

    def shortcut(self, model: Any, X: Any, X_valid: Any, finite: bool) -> Shortcut | None:
        """None where there is nothing to gain. Raises `Unsupported` where there would be."""
        return None


def are_codes(classes: np.ndarray) -> bool:
    return classes.dtype.kind in "iu" and np.array_equal(classes, np.arange(len(classes)))


def as_array(table: Any, like: Any, dtype: Any) -> np.ndarray | None:
    """A dense table as one array with categories as their codes, if it is typed as `like` is."""
    if isinstance(table, np.ndarray) and isinstance(like, np.ndarray):
        plain = table.ndim == 2 and table.dtype.kind in "biuf"
        return np.ascontiguousarray(table, dtype) if plain else None
    if not (isinstance(table, pd.DataFrame) and isinstance(like, pd.DataFrame)):
        return None
    numbers = np.empty(table.shape, dtype)
    for at, ((_, column), kind) in enumerate(zip(table.items(), like.dtypes, strict=True)):
        if isinstance(kind, pd.CategoricalDtype) and column.dtype == kind:
            codes = column.cat.set_categories(kind.categories).cat.codes.to_numpy()
            numbers[:, at] = np.where(codes < 0, np.nan, codes)
        elif column.dtype.kind in "biuf" and kind.kind in "biuf":
            numbers[:, at] = column.to_numpy(dtype, na_value=np.nan)
        else:
            return None
    return numbers


def as_matrix(table: Any, like: Any, dtype: Any) -> Any:
    """As `as_array`, for a library that takes a sparse table too."""
    if sparse.issparse(table) and sparse.issparse(like):
        return sparse.csr_matrix(table, dtype=dtype)
    return as_array(table, like, dtype)


def category_types(X: Any) -> dict[int, pd.CategoricalDtype]:
    """By the column's position."""
    kinds = enumerate(X.dtypes if isinstance(X, pd.DataFrame) else [])
    return {at: kind for at, kind in kinds if isinstance(kind, pd.CategoricalDtype)}


class BoostedModel(BaseEstimator):
    """A library's own booster, with the methods of an estimator. `classes_` is None for numbers."""

    def __init__(self, booster_: Any, classes_: np.ndarray | None) -> None:
        self.booster_, self.classes_ = booster_, classes_

    def outputs(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        chances = self.outputs(X)
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances

    def predict(self, X: np.ndarray) -> np.ndarray:
        if self.classes_ is None:
            return self.outputs(X)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
