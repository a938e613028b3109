"""Encode a pipeline's rows once, where each encoded column depends on one input alone.

An intervention can then swap encoded columns, and only the last step runs on the mixed rows.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from dataworth.qii.inputs import Inputs, MatrixInputs
from dataworth.tables.encoder import TableEncoder

COLUMN_WISE = (
    TableEncoder,
    SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
)
# These predict the same from dense floats as from what they were fitted on. Other libraries may
# tell a sparse zero from a dense one, and nearest neighbours break their ties differently.
INDIFFERENT = tuple(
    f"sklearn.{module}"
    for module in (
        "discriminant_analysis",
        "ensemble",
        "linear_model",
        "naive_bayes",
        "neural_network",
        "svm",
        "tree",
    )
)
MAX_COLUMNS, MAX_CELLS = 2_000, 50_000_000


def unwrapped(step: Any) -> Any:
    """The estimator inside a wrapper that only passes calls on."""
    if type(step) in (GridSearchCV, RandomizedSearchCV):
        return unwrapped(step.best_estimator_)
    return unwrapped(step.estimator) if type(step) is FrozenEstimator else step


def is_column_wise(step: Any) -> bool:
    """Types are matched exactly, since a subclass may do anything."""
    step = unwrapped(step)
    if step is None or isinstance(step, str):
        return True
    if type(step) is Pipeline:
        return all(is_column_wise(inner) for _, inner in step.steps)
    if type(step) is ColumnTransformer:
        return all(
            isinstance(columns, str | int) or is_column_wise(inner)
            for _, inner, columns in step.transformers_
        )
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None or isinstance(step.func, np.ufunc)
    return type(step) in COLUMN_WISE


def encode_once(estimator: Any, inputs: Inputs, n_rows: int) -> tuple[Any, Inputs]:
    """The last step and its encoded rows, or the arguments as they came if that would differ."""
    estimator = unwrapped(estimator)
    is_pipeline = type(estimator) is Pipeline
    steps = [step for _, step in estimator.steps] if is_pipeline else [estimator]
    last = unwrapped(steps.pop())
    if not type(last).__module__.startswith(INDIFFERENT) or not all(map(is_column_wise, steps)):
        return estimator, inputs
    if not hasattr(last, "n_features_in_") or not _is_compact(last.n_features_in_, n_rows):
        return estimator, inputs
    encoded = _transform(steps, inputs.take(slice(None)))
    matrix = _as_matrix(encoded)
    if matrix is None:
        return estimator, inputs
    names = encoded.columns if isinstance(encoded, pd.DataFrame) else None
    owners = _find_owners(steps, inputs, matrix) if steps else np.arange(matrix.shape[1])
    return last, MatrixInputs(matrix, owners, names)


def _is_compact(n_columns: int, n_rows: int) -> bool:
    return n_columns <= MAX_COLUMNS and n_rows * n_columns <= MAX_CELLS


def _transform(steps: list, rows: Any) -> Any:
    for step in steps:
        if step is not None and not isinstance(step, str):
            rows = step.transform(rows)
    return rows.toarray() if sparse.issparse(rows) else rows


def _as_matrix(encoded: Any) -> np.ndarray | None:
    dtypes = set(encoded.dtypes) if isinstance(encoded, pd.DataFrame) else {encoded.dtype}
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    return np.array(encoded, np.float32 if dtypes == {np.dtype("f4")} else float, order="C")


def _find_owners(steps: list, inputs: Inputs, matrix: np.ndarray) -> np.ndarray:
    """Which input each encoded column comes from, read off one binary digit at a time.

    For each column, a second row is found where it differs most from the first row. Replacing the
    inputs whose number has a digit set moves the column only if its owner's number has that digit.
    """
    filled = np.nan_to_num(matrix, nan=1e30)
    columns = np.arange(matrix.shape[1])
    farthest = np.abs(filled - filled[0]).argmax(axis=0)
    donors, probe_of = np.unique(farthest, return_inverse=True)
    digits = np.arange(inputs.width.bit_length())
    replaced = (np.arange(inputs.width) >> digits[:, None] & 1).astype(bool)
    everyone = np.tile(donors, len(digits))
    mixed = inputs.mix(np.zeros_like(everyone), everyone, replaced.repeat(len(donors), axis=0))
    probes = np.nan_to_num(np.asarray(_transform(steps, mixed), float), nan=1e30)
    probes = probes.reshape(len(digits), len(donors), -1)[:, probe_of, columns]
    moved = np.abs(probes - filled[farthest, columns]) < np.abs(probes - filled[0])
    return (1 << digits) @ moved
