"""Whether a target is classes or a quantity."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from dataworth.base.checks import check_choice

Task = Literal["classification", "regression"]
TASKS = get_args(Task)

MAX_NUMBERED_CLASSES = 20


def infer_task(labels: Any) -> Task:
    """Text, any two values, and a few whole numbers that recur are classes."""
    if isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype):
        return "classification"
    values = pd.Series(np.ravel(labels)).dropna().infer_objects()
    if not pd.api.types.is_numeric_dtype(values):
        return "classification"
    distinct = values.unique().astype(float)
    few = len(distinct) <= min(MAX_NUMBERED_CLASSES, len(values) / 2)
    if len(distinct) <= 2 or (few and (distinct == distinct.round()).all()):
        return "classification"
    return "regression"


def check_task(task: str | None) -> None:
    if task is not None:
        check_choice("task", task, TASKS)
