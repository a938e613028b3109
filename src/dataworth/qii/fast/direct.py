"""A bare linear regression's influences on people's predictions, with no machinery around them.

Each is a coefficient times the person's distance from the population's mean. That takes
microseconds, so building a `System` would be nearly all of the work.
"""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.models.known import Unsupported
from dataworth.models.linear import REGRESSORS, to_linear
from dataworth.qii.checking import are_close

# Which inputs are replaced in the rows that the model is checked on: none, all, and mixtures.
REPLACED = np.random.default_rng(0).random((16, 61)) < np.linspace(0, 1, 16)[:, None]


def direct_influence(model: Any, X: Any, rows: Any) -> np.ndarray | None:
    """Values (people, inputs). None if anything is unusual, for the general path to deal with."""
    if type(model) not in REGRESSORS or not hasattr(model, "coef_") or not _alike(model, X, rows):
        return None
    donors, people = np.asarray(X), np.asarray(rows)
    if not all(_are_numbers(each, model.n_features_in_) for each in (donors, people)):
        return None
    try:
        linear = to_linear(model)
    except Unsupported:
        return None
    if linear is None or linear.coefficients.shape[1] > 1:
        return None
    # Measured from the first row, the mean of a constant column is exact.
    first = donors[0].astype(float)
    values = people - (first + np.ones(len(donors)) @ (donors - first) / len(donors))
    values *= linear.coefficients[:, 0]
    if not np.isfinite(values.sum()):
        return None
    turns, replaced = np.arange(len(REPLACED)), REPLACED.take(np.arange(len(first)), 1, mode="wrap")
    mixed = np.where(
        replaced, donors.take(turns, 0, mode="wrap"), people.take(turns, 0, mode="wrap")
    )
    given = pd.DataFrame(mixed, columns=X.columns) if hasattr(model, "feature_names_in_") else mixed
    return values if are_close(linear.sums(mixed).ravel(), np.ravel(model.predict(given))) else None


def _alike(model: Any, X: Any, rows: Any) -> bool:
    """Whether both have the model's columns in its order."""
    names = getattr(model, "feature_names_in_", None)
    if type(X) is np.ndarray and type(rows) is np.ndarray:
        return names is None
    if type(X) is not pd.DataFrame or type(rows) is not pd.DataFrame or names is None:
        return False
    return X.columns.tolist() == rows.columns.tolist() == names.tolist()


def _are_numbers(table: np.ndarray, n_columns: int) -> bool:
    return table.shape[1:] == (n_columns,) and table.size > 0 and table.dtype.kind in "iuf"
