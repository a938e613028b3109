"""Weka's ARFF, as far as SciPy reads it."""

import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile, name_columns
from dataworth.tables.formats.text import read_text
from dataworth.tables.limits import check_size


def read_arff(path: Path, settings: DataSettings) -> RawFile:
    from scipy.io import arff

    text, notes = read_text(path, settings)
    check_size(path, text.count("\n"), 1)
    try:
        records, _ = arff.loadarff(io.StringIO(text, newline=None))
    except (
        OSError,
        ValueError,
        IndexError,
        NotImplementedError,
        StopIteration,
        csv.Error,
    ) as error:
        raise InputError(
            f"{path} cannot be read as ARFF ({str(error)[:100] or 'it has no @data'}). Sparse "
            "rows, string attributes and letters beyond ASCII are not read; save it as CSV."
        ) from None
    names = list(records.dtype.names)
    check_size(path, len(records), len(names))
    columns = [_cells(records[name]) for name in names]
    named = name_columns(path, [name.strip("'\"") for name in names], columns)
    nominal = frozenset(name for name, cells in named.items() if cells.type != pa.float64())
    return RawFile(path, named, np.arange(len(records)) + 1, None, notes, categories=nominal)


def _cells(values: np.ndarray) -> pa.Array:
    if values.dtype.kind == "f":
        return pa.array(np.ascontiguousarray(values))
    return pa.array(np.char.strip(values.astype(str), "'\""), pa.large_string())
