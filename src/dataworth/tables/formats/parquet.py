"""Parquet files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dataworth.base.names import find_column
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile, cell_text, name_columns
from dataworth.tables.limits import check_size


def read_parquet(path: Path, settings: DataSettings) -> RawFile:
    with pq.ParquetFile(path) as parquet:
        names = parquet.schema_arrow.names
        check_size(path, parquet.metadata.num_rows, len(names))
        table = parquet.read()
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    # pandas saves the row numbers of a shuffled or filtered frame under this name.
    table = table.drop_columns([name for name in names if name.startswith("__index_level_")])
    find_column(settings.target, table.column_names, str(path))
    columns = [_cells(column.combine_chunks()) for column in table.columns]
    return RawFile(path, name_columns(path, table.column_names, columns), np.arange(len(table)) + 1)


def _cells(column: pa.Array) -> pa.Array:
    """Numbers stay numbers, and all else becomes the text that a CSV file would hold."""
    text = pa.large_string()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_duration(column.type):
        return pa.array(column.to_pandas().dt.total_seconds())
    if pa.types.is_integer(column.type) or pa.types.is_float64(column.type):
        return column
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return column.cast(text).cast(pa.float64())  # through text, so that 0.1 stays 0.1
    if not (pa.types.is_nested(column.type) or "binary" in str(column.type)):
        return column.cast(text)
    if pa.types.is_floating(getattr(column.type, "value_type", pa.null())):
        comma, opening, closing, nothing = pa.array([",", "[", "]", ""], text)
        joined = pc.binary_join(column.cast(pa.large_list(text)), comma)
        return pc.binary_join_element_wise(opening, joined, closing, nothing)
    return pa.array(map(cell_text, column.to_pylist()), text)
