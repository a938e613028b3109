"""A block of rows as the matrix that the judges take."""

import numpy as np
import pandas as pd

from dataworth.tables.encoder import TableEncoder
from dataworth.tables.encodings import CLIPPED_TAIL, LARGEST, MAX_DEVIATIONS

ROWS_FOR_QUANTILES = 2000
LARGEST_SINGLE = 1e15  # the sum of a block's squares is still a float32


def judges_matrix(table: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """These rows, which are in random order, centred, in single precision, column by column.

    Columns of numbers without gaps are scaled all at once. Column by column, as the encoder takes
    the others, they would cost more than the judges.
    """
    block = table.take(rows)
    is_plain = np.array([kind.kind in "biuf" for kind in table.dtypes], bool)
    numbers = _by_column(_columns(block, is_plain))
    is_whole = np.isfinite(numbers).all(axis=1)
    is_plain[is_plain] = is_whole
    parts = [_scaled(numbers if is_whole.all() else numbers[is_whole])]
    if not is_plain.all() or not len(is_plain):
        encoded = TableEncoder().fit_transform(_columns(block, ~is_plain))
        parts.append(np.ascontiguousarray((encoded - encoded.mean(axis=0)).T))
    return np.concatenate(parts, dtype=np.float32).T


def _by_column(table: pd.DataFrame) -> np.ndarray:
    """A copy. Vectors often come in single precision, and keeping that halves the work on them."""
    is_single = set(table.dtypes) == {np.dtype(np.float32)} and (
        np.abs(table.to_numpy()).max() < LARGEST_SINGLE
    )
    cells = table.to_numpy(np.float32 if is_single else np.float64)
    columns = np.empty(cells.shape[::-1], cells.dtype)
    # A few rows at a time stay in the cache while they are turned.
    for start in range(0, len(cells), 256):
        columns[:, start : start + 256] = cells[start : start + 256].T
    return columns


def _columns(table: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    return table if mask.all() else table.take(np.flatnonzero(mask), axis=1)


def _scaled(columns: np.ndarray) -> np.ndarray:
    """(columns, rows), with the tails clipped, in place. A column of 0 and 1 keeps its scale."""
    ordered = np.sort(columns[:, :ROWS_FOR_QUANTILES])
    tail = int(np.ceil(CLIPPED_TAIL * ordered.shape[1]))
    low, median, high = ordered[:, [tail, ordered.shape[1] // 2, -1 - tail]].T
    # Where most cells hold one value, clipping at it would erase the column.
    largest = min(LARGEST, float(np.finfo(columns.dtype).max))
    low = np.where(low < median, low, columns.min(axis=1)).clip(-largest, largest)
    high = np.where(high > median, high, columns.max(axis=1)).clip(-largest, largest)
    columns.clip(low[:, None], high[:, None], out=columns)
    is_binary = ((ordered == 0) | (ordered == 1)).all(axis=1) & (low == 0) & (high == 1)
    mean = columns.mean(axis=1)
    columns -= mean[:, None]
    deviation = np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])
    scale = np.maximum(deviation, np.maximum(high - mean, mean - low) / MAX_DEVIATIONS)
    columns /= np.where(is_binary | (low == high), 1, scale)[:, None]
    columns[low == high] = 0
    return columns
