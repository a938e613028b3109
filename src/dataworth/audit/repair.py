"""A model that cannot use some of its columns."""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.models.fitted import Batch, TorchProbabilities, load_model
from dataworth.models.presets import is_torch_module
from dataworth.models.repaired import RepairedModel


def repair(model: Any, X: Batch, columns: Any) -> RepairedModel:
    """Wrap a model so that some columns stay at one value, whatever a row holds.

    Nothing is checked: the wrapped model may favour more people, or widen a gap between groups.
    The pipeline's `audit.repair` compares it with other alternatives.

    Parameters
    ----------
    model : estimator, function, torch module or path
        The fitted model, as `dataworth.influence` takes it.
    X : DataFrame or ndarray
        Rows like the model's. Each column is held at its median here, or at its commonest value.
    columns : column name or list of them
        The columns to hold.

    Returns
    -------
    RepairedModel
        It has the model's `predict` and `predict_proba`, and the held values as `reference`.

    Examples
    --------
    >>> import pandas as pd
    >>> from dataworth.audit.repair import repair
    >>> X = pd.DataFrame({"age": [30, 50, 60], "sex": ["m", "f", "m"]})
    >>> repaired = repair(lambda rows: (rows["age"] > 40) & (rows["sex"] == "m"), X, "sex")
    >>> repaired.reference, repaired.predict(X).tolist()
    ({'sex': 'm'}, [False, True, True])
    """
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
