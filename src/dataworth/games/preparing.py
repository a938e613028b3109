"""From what a user passes to a bare estimator and a checked problem."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from dataworth.base.errors import InputError
from dataworth.games.identities import row_identities
from dataworth.games.problem import Problem, check_shapes, make_problem
from dataworth.models.adapters import final_step, takes_weights, task_of, through, with_native_table
from dataworth.models.held_out import map_held_out, read_fit_params
from dataworth.models.presets import make_model, only_task
from dataworth.tables.alignment import as_table, in_columns_of
from dataworth.tables.labelling import as_labels, as_weights, label_column
from dataworth.tables.task import infer_task


def prepare(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    task: str | None,
    seed: int,
    *,
    held_out: str = "valid",
    providers: Any = None,
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    ids: Any = None,
) -> tuple[Any, Problem]:
    """Build a preset, apply leading frozen steps once, and return what is left to fit."""
    labels = label_column(y, "y", X)
    y, y_valid = as_labels(labels, "y"), as_labels(y_valid, f"y_{held_out}", X_valid)
    weights, arguments = as_weights(sample_weight, X), read_fit_params(fit_params)
    X, X_valid = check_shapes(as_table(X), y, as_table(X_valid), y_valid, held_out)
    X_valid = _stored_like(X, X_valid)
    own_task = only_task(model) if isinstance(model, str) else task_of(model)
    if task and own_task and task != own_task:
        raise InputError(f"The model is for {own_task}, not {task}: change the model or the task.")
    task = task or own_task or infer_task(labels)
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class: give an instance, {model.__name__}().")
    if isinstance(model, str):
        if X.ndim > 2:
            raise InputError(f"X has shape {X.shape}: flatten its rows for the model {model!r}.")
        model = make_model(model, task, None, X_valid, seed, X, providers)
    else:
        model = with_native_table(model, X, declare="cat_features" not in arguments)
    problem = make_problem(X, y, X_valid, y_valid, task, held_out)
    arguments = _like_the_rows(arguments, problem)
    # Of the rows as given, since an encoder's output changes with the rows that it is fitted on.
    identities = row_identities(X, problem.y, ids)
    problem = replace(problem, weights=weights, fit_params=arguments, identities=identities)
    model, problem = _unwrapped(model, problem)
    _check_learns(model, problem)
    return model, problem


def _stored_like(X: Any, other: Any) -> Any:
    """Sparse if X is, and else dense. To XGBoost an absent cell is missing, and a zero is not."""
    if sparse.issparse(X) == sparse.issparse(other):
        return other
    return other.toarray() if sparse.issparse(other) else type(X)(np.asarray(other, float))


def _like_the_rows(arguments: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """Held-out rows among the arguments get the columns of X, and labels spelt as those of y."""

    def labelled(X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        if X.shape[:1] != y.shape:
            raise InputError(f"fit_params has rows of shape {X.shape} but {len(y)} labels.")
        if problem.classes is None:
            return X, y
        y = y.astype(str) if problem.classes.dtype.kind == "U" else y
        if not np.isin(y, problem.classes).any():
            raise InputError("y and the rows in fit_params share no label: spell them alike.")
        return X, y

    def ordered(X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        return _stored_like(problem.X, in_columns_of(problem.X, X, "the table in fit_params")), y

    return map_held_out(map_held_out(arguments, labelled), ordered, steps=False)


def _unwrapped(model: Any, problem: Problem) -> tuple[Any, Problem]:
    X, X_valid, arguments = problem.X, problem.X_valid, problem.fit_params
    while type(model) is Pipeline:
        name, first = model.steps[0]
        if len(model) == 1:
            model = first
            arguments = {key.removeprefix(f"{name}__"): arguments[key] for key in arguments}
        elif isinstance(first, FrozenEstimator):
            X, X_valid, model = first.transform(X), first.transform(X_valid), model[1:]
            arguments = through(first, arguments)
        else:
            break
    tables = {"X": as_table(X), "X_valid": as_table(X_valid)}
    return model, replace(problem, **tables, fit_params=arguments)


def _check_learns(model: Any, problem: Problem) -> None:
    _, last = final_step(model)
    if isinstance(last, FrozenEstimator):
        raise InputError("A frozen model learns nothing from rows: give the estimator inside it.")
    if problem.weights is None:
        return
    if not takes_weights(last):
        raise InputError(
            f"{type(last).__name__} takes no sample_weight: leave the weights out, "
            "or use a model that does, such as 'logistic' or 'forest'."
        )
    if problem.n_classes and problem.is_constant(np.arange(problem.n_rows)):
        raise InputError("Only one class has any weight: give rows of another a weight above 0.")
