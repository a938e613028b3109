"""Encode a pipeline's rows once, where each encoded column depends on one input alone.

An intervention can then swap encoded columns, and only the last step runs on the mixed rows.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from dataworth.models.fitted import adapted, unwrapped
from dataworth.models.known import Unsupported, check_known
from dataworth.models.native import NativeEncoder
from dataworth.models.outside.boosters import Boosted, FittedXGBoost
from dataworth.qii.inputs import FrameInputs, Inputs, MatrixInputs, as_frame
from dataworth.tables.alignment import hashable_cells, to_pandas
from dataworth.tables.encoder import TableEncoder

OUR_ENCODERS = (TableEncoder, NativeEncoder)
COLUMN_WISE = (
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
# None of these makes one column depend on another.
SETTINGS = """
    accept_sparse add_indicator categories check_inverse clip copy cv degree drop dtype encode
    encoded_missing_value extrapolation feature_name_combiner feature_names_out feature_range
    fill_value func handle_missing handle_unknown ignore_implicit_zeros include_bias inv_kw_args
    inverse_func keep_empty_features knots kw_args max_categories memory method min_frequency
    missing_values n_bins n_jobs n_knots n_quantiles order output_distribution quantile_method
    quantile_range random_state remainder shuffle smooth sparse_output sparse_threshold standardize
    steps strategy subsample target_type threshold transform_input transformer_weights transformers
    unit_variance unknown_value validate verbose verbose_feature_names_out with_centering with_mean
    with_scaling with_std
"""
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


def split_pipeline(estimator: Any) -> tuple[list, Any]:
    """The steps that encode, and the model after them."""
    steps, last = [], unwrapped(estimator)
    while type(last) is Pipeline:
        steps += [step for _, step in last.steps[:-1]]
        last = unwrapped(last.steps[-1][1])
    return steps, adapted(last)


def check_column_wise(step: Any) -> None:
    """Types are matched exactly, since a subclass may do anything."""
    step = unwrapped(step)
    if step is None or isinstance(step, str) or type(step) in OUR_ENCODERS:
        return
    if type(step) is Pipeline:
        parts = [inner for _, inner in step.steps]
    elif type(step) is ColumnTransformer:
        parts = [inner for _, inner, of in step.transformers_ if not isinstance(of, str | int)]
    elif type(step) in COLUMN_WISE or (
        type(step) is preprocessing.FunctionTransformer
        and (step.func is None or isinstance(step.func, np.ufunc))
    ):
        parts = []
    else:
        raise Unsupported(
            f"its step {type(step).__name__} may combine columns",
            "use only steps that work column by column, such as scalers, encoders and imputers",
        )
    check_known(step, SETTINGS)
    for part in parts:
        check_column_wise(part)


def is_indifferent(model: Any) -> bool:
    return isinstance(model, Boosted) or type(model).__module__.startswith(INDIFFERENT)


def encode_once(steps: list, last: Any, inputs: Inputs, n_rows: int) -> Inputs | None:
    """The rows as `last` takes them. None for a model that may mind how they are stored."""
    if isinstance(last, Boosted) and not steps:
        return inputs
    if not is_indifferent(last):
        return None
    for step in steps:
        check_column_wise(step)
    n_columns = last.n_features_in_
    if steps and (n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS):
        raise Unsupported(
            f"it encodes {n_rows:,} rows as {n_columns:,} columns",
            f"keep to {MAX_COLUMNS:,} encoded columns and {MAX_CELLS:,} cells",
        )
    encoded = _transform(steps, last, inputs.take(slice(None)))
    owners = _find_owners(steps, last, inputs, encoded) if steps else np.arange(n_columns)
    matrix, is_frame = _as_matrix(encoded), isinstance(encoded, pd.DataFrame)
    if is_frame and (matrix is None or isinstance(last, Boosted)):
        return FrameInputs(encoded, owners, as_frame)
    if matrix is None:
        return None
    return MatrixInputs(matrix, owners, encoded.columns if is_frame else None)


def _transform(steps: list, last: Any, rows: Any) -> Any:
    for step in steps:
        if step is not None and not isinstance(step, str):
            rows = step.transform(rows)
    if not sparse.issparse(rows):
        return last.taken(to_pandas(rows)) if isinstance(last, Boosted) else to_pandas(rows)
    if not isinstance(last, FittedXGBoost):
        return rows.toarray()
    # To XGBoost, a cell that a sparse matrix does not store is missing.
    stored, cells = rows.tocoo(), np.full(rows.shape, np.nan)
    cells[stored.row, stored.col] = stored.data
    return cells


def _as_matrix(encoded: Any) -> np.ndarray | None:
    dtypes = set(encoded.dtypes) if isinstance(encoded, pd.DataFrame) else {encoded.dtype}
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    return np.array(encoded, np.float32 if dtypes == {np.dtype("f4")} else float, order="C")


def _comparable(encoded: Any) -> np.ndarray:
    """Finite numbers, which are equal where the cells are."""
    if (matrix := _as_matrix(encoded)) is None:
        matrix = np.column_stack(
            [
                column.to_numpy(float, na_value=np.nan)
                if column.dtype.kind in "biuf"
                else pd.util.hash_array(hashable_cells(column).to_numpy(object)) >> np.uint64(12)
                for _, column in pd.DataFrame(encoded).items()
            ]
        )
    return np.nan_to_num(matrix, nan=1e30, posinf=1e31, neginf=-1e31, copy=False)


def _find_owners(steps: list, last: Any, inputs: Inputs, encoded: Any) -> np.ndarray:
    """Which input each encoded column comes from, read off one binary digit at a time.

    For each column, a second row is found where it differs most from the first row. Replacing the
    inputs whose number has a digit set moves the column only if its owner's number has that digit.
    """
    filled = _comparable(encoded)
    columns = np.arange(filled.shape[1])
    farthest = np.abs(filled - filled[0]).argmax(axis=0)
    donors, probe_of = np.unique(farthest, return_inverse=True)
    digits = np.arange(inputs.width.bit_length())
    replaced = (np.arange(inputs.width) >> digits[:, None] & 1).astype(bool)
    everyone = np.tile(donors, len(digits))
    mixed = inputs.mix(np.zeros_like(everyone), everyone, replaced.repeat(len(donors), axis=0))
    probes = _comparable(_transform(steps, last, mixed))
    probes = probes.reshape(len(digits), len(donors), -1)[:, probe_of, columns]
    moved = np.abs(probes - filled[farthest, columns]) < np.abs(probes - filled[0])
    return (1 << digits) @ moved
