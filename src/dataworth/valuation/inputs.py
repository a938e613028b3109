"""From what a user passes to a bare estimator, a checked problem, and labelled players."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from dataworth.errors import InputError
from dataworth.games.presets import make_estimator, make_model, only_task
from dataworth.games.problem import Problem, as_labels, as_table, check_shapes, make_problem
from dataworth.tables.task import infer_task


def prepare(
    model: Any, X: Any, y: Any, X_valid: Any, y_valid: Any, task: str | None, seed: int
) -> tuple[Any, Problem]:
    """Build a preset, apply leading frozen steps once, and return what is left to fit."""
    y, y_valid = as_labels(y, "y"), as_labels(y_valid, "y_valid")
    X, X_valid = check_shapes(as_table(X), y, as_table(X_valid), y_valid)
    own_task = _task_of(model)
    if task and own_task and task != own_task:
        raise InputError(f"The model is for {own_task}, not {task}: change the model or the task.")
    task = task or own_task or infer_task(pd.Series(y))
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class: give an instance, {model.__name__}().")
    if isinstance(model, str):
        encode = not sparse.issparse(X)
        model = (
            make_model(model, task, None, X_valid, seed) if encode else make_estimator(model, task)
        )
    while type(model) is Pipeline:
        first = model.steps[0][1]
        if len(model) == 1:
            model = first
        elif isinstance(first, FrozenEstimator):
            X, X_valid, model = first.transform(X), first.transform(X_valid), model[1:]
        else:
            break
    if isinstance(model[-1] if isinstance(model, Pipeline) else model, FrozenEstimator):
        raise InputError("A frozen model learns nothing from rows: give the estimator inside it.")
    return model, make_problem(X, y, X_valid, y_valid, task)


def _task_of(model: Any) -> str | None:
    if isinstance(model, str):
        return only_task(model)
    if hasattr(model, "__sklearn_tags__") and not isinstance(model, type):
        if is_classifier(model):
            return "classification"
        if is_regressor(model):
            return "regression"
    return None


def row_index(X: Any, n_rows: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(n_rows)


def hashable_cells(column: pd.Series) -> pd.Series:
    """So that rows can be compared: a list or an array becomes the text that a file would hold."""

    def hashable(cell: Any) -> Any:
        cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
        return cell if pd.api.types.is_hashable(cell) else str(cell)

    return column.map(hashable) if column.dtype == object else column


class Labelling(NamedTuple):
    """A code for each row, into sorted names."""

    codes: np.ndarray
    names: pd.Index

    def members(self) -> tuple[np.ndarray, ...]:
        by_code = np.argsort(self.codes, kind="stable")
        return tuple(np.split(by_code, np.bincount(self.codes).cumsum()[:-1]))


def in_row_order(given: Any, rows: Any, name: str) -> Any:
    """A Series with the labels of `rows` (a table, or its index) in another order goes by label.

    All else goes by position, and so does everything beside an array, which has no labels.
    """
    index = rows.index if isinstance(rows, pd.DataFrame | pd.Series) else rows
    labelled = isinstance(given, pd.Series) and isinstance(index, pd.Index)
    if not labelled or not _is_reordering(given.index, index):
        return given
    if given.index.equals(pd.RangeIndex(len(index))):
        raise InputError(
            f"X's index is shuffled and that of {name} is not, so they could be matched either "
            f"way: pass {name}.loc[X.index] to go by index, or {name}.to_numpy() by position."
        )
    return given.loc[index]


def label_rows(labels: Any, rows: Any, name: str) -> Labelling:
    """One label for each of `rows`, matched as `in_row_order` says."""
    labels, n_rows = in_row_order(labels, rows, name), np.shape(rows)[0]
    if isinstance(labels, pd.MultiIndex):
        labels = labels.to_flat_index()
    codes, names = pd.factorize(
        pd.Series(labels if np.ndim(labels) == 1 else np.ravel(labels)), sort=True
    )
    if len(codes) != n_rows:
        raise InputError(f"{name} has {len(codes)} labels for {n_rows} rows: give one a row.")
    if n_missing := np.count_nonzero(codes < 0):
        raise InputError(f"{name} lacks a label in {n_missing} rows: give every row one.")
    return Labelling(codes, names)


def _is_reordering(one: pd.Index, other: pd.Index) -> bool:
    comparable = len(one) == len(other) and one.is_unique and other.is_unique
    return comparable and not one.equals(other) and bool(one.isin(other).all())
