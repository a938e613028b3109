"""A model that cannot use some of its columns."""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.models.fitted import Batch, TorchProbabilities, load_model
from dataworth.models.presets import is_torch_module
from dataworth.models.repaired import RepairedModel


def repair(model: Any, X: Batch, columns: Any) -> RepairedModel:
    """Wrap `model` so that `columns`, one or many, stay at their median or mode in `X`."""
    frame, model = pd.DataFrame(X), load_model(model)
    columns = list(columns) if pd.api.types.is_list_like(columns) else [columns]
    if unknown := [name for name in columns if name not in frame]:
        raise InputError(f"Cannot hold {unknown}: X has no such columns.")
    if is_torch_module(model):
        model = TorchProbabilities.of(model)
    return RepairedModel(model, {name: usual_value(frame[name]) for name in columns})


def usual_value(column: pd.Series) -> Any:
    """A value that the column really takes, so that codes and counts stay valid."""
    known = column.dropna()
    if known.empty:
        return np.nan
    if column.dtype.kind in "iufmM":
        return known.sort_values().tolist()[(len(known) - 1) // 2]
    return known.mode().tolist()[0]
