"""The pipeline's model, fitted on a whole table of the dataset."""

from typing import Any

import numpy as np

from dataworth.base.errors import InputError
from dataworth.compute.engine import one_thread
from dataworth.models.adapters import final_step, fit_model, takes_weights, task_of
from dataworth.tables.table import Table


def check_trainable(model: Any, table: Table, task: str) -> None:
    name = type(final_step(model)[1]).__name__
    if (own := task_of(model)) and own != task:
        raise InputError(f"{name} is for {own}, not {task}; change model.name or data.task.")
    if table.weights is not None and not takes_weights(model):
        raise InputError(
            f"{name} takes no weights; move the column from data.weight to data.exclude, or set "
            "model.name to a model that does, such as 'forest'."
        )


def train_on(model: Any, table: Table, task: str) -> Any:
    """A fitted copy of a result of `make_model`."""
    classes = np.unique(table.labels) if task == "classification" else None
    try:
        with one_thread():
            return fit_model(model, table.features, table.labels, table.weights, None, classes)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model cannot be fitted on the training rows ({cause}); "
            "change model.name or model.params."
        ) from error
