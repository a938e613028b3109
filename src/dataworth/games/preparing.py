"""From what a user passes to a bare estimator and a checked problem."""

from typing import Any

from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from dataworth.base.errors import InputError
from dataworth.games.problem import Problem, check_shapes, make_problem
from dataworth.models.presets import make_estimator, make_model, only_task
from dataworth.tables.alignment import as_table
from dataworth.tables.labelling import as_labels, label_column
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
) -> tuple[Any, Problem]:
    """Build a preset, apply leading frozen steps once, and return what is left to fit."""
    labels = label_column(y, "y", X)
    y, y_valid = as_labels(labels, "y"), as_labels(y_valid, f"y_{held_out}", X_valid)
    X, X_valid = check_shapes(as_table(X), y, as_table(X_valid), y_valid, held_out)
    own_task = _task_of(model)
    if task and own_task and task != own_task:
        raise InputError(f"The model is for {own_task}, not {task}: change the model or the task.")
    task = task or own_task or infer_task(labels)
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class: give an instance, {model.__name__}().")
    if isinstance(model, str):
        encode = not sparse.issparse(X)
        model = (
            make_model(model, task, None, X_valid, seed, X, providers)
            if encode
            else make_estimator(model, task)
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
    return model, make_problem(X, y, X_valid, y_valid, task, held_out)


def _task_of(model: Any) -> str | None:
    if isinstance(model, str):
        return only_task(model)
    if hasattr(model, "__sklearn_tags__") and not isinstance(model, type):
        if is_classifier(model):
            return "classification"
        if is_regressor(model):
            return "regression"
    return None
