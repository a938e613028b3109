"""A block of rows as the matrix that the judges take."""

import numpy as np
import pandas as pd

from dataworth.tables.encoder import TableEncoder
from dataworth.tables.encodings import CLIPPED_TAIL, LARGEST, MAX_DEVIATIONS

ROWS_FOR_QUANTILES = 2000


def judges_matrix(table: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """These rows, which are in random order, in single precision.

    Columns of numbers without gaps are scaled all at once. Column by column, as the encoder takes
    the others, they would cost more than the judges.
    """
    block = table.take(rows)
    is_plain = np.array([kind.kind in "biuf" for kind in table.dtypes], bool)
    numbers = _columns(block, is_plain).to_numpy(np.float64, na_value=np.nan).T
    is_whole = np.isfinite(numbers).all(axis=1)
    is_plain[is_plain] = is_whole
    parts = [_scaled(numbers[is_whole]).T]
    if not is_plain.all() or not len(is_plain):
        parts.append(TableEncoder().fit_transform(_columns(block, ~is_plain)))
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _columns(table: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    return table if mask.all() else table.take(np.flatnonzero(mask), axis=1)


def _scaled(columns: np.ndarray) -> np.ndarray:
    """(columns, rows), with the tails clipped, in place. A column of 0 and 1 keeps its scale."""
    ordered = np.sort(columns[:, :ROWS_FOR_QUANTILES])
    tail = int(np.ceil(CLIPPED_TAIL * ordered.shape[1]))
    low, median, high = ordered[:, [tail, ordered.shape[1] // 2, -1 - tail]].T
    # Where most cells hold one value, clipping at it would erase the column.
    low = np.where(low < median, low, columns.min(axis=1)).clip(-LARGEST, LARGEST)
    high = np.where(high > median, high, columns.max(axis=1)).clip(-LARGEST, LARGEST)
    columns.clip(low[:, None], high[:, None], out=columns)
    is_binary = ((ordered == 0) | (ordered == 1)).all(axis=1) & (low == 0) & (high == 1)
    mean = columns.mean(axis=1)
    columns -= mean[:, None]
    deviation = np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])
    scale = np.maximum(deviation, np.maximum(high - mean, mean - low) / MAX_DEVIATIONS)
    columns /= np.where(is_binary | (low == high), 1, scale)[:, None]
    columns[low == high] = 0
    return columns
