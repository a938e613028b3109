"""Parquet and Feather files."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dataworth.base.names import match_column, tidy
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile, cell_text, name_columns
from dataworth.tables.limits import check_size

# What pandas and Dask call an index that has no name.
NAMELESS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
TEXT = pa.large_string()


def read_parquet(path: Path, settings: DataSettings) -> RawFile:
    with pq.ParquetFile(path) as parquet:
        check_size(path, parquet.metadata.num_rows, len(parquet.schema_arrow))
        return _raw_file(path, parquet.read(), settings)


def read_feather(path: Path, settings: DataSettings) -> RawFile:
    with pa.ipc.open_file(path) as feather:
        table = feather.read_all()
    check_size(path, *table.shape)
    return _raw_file(path, table, settings)


def _raw_file(path: Path, table: pa.Table, settings: DataSettings) -> RawFile:
    wanted, categories = settings.named_columns(), _categories(table)
    table = _with_wanted_index(table, wanted)
    table = pa.table(list(map(_without_extension, table.columns)), names=table.column_names)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    columns, unusable = [], {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            columns.append(_cells(column.combine_chunks(), match_column(name, wanted) is not None))
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            columns.append(pa.nulls(len(table), TEXT))
            unusable[tidy(name)] = str(column.type)
    named = name_columns(path, table.column_names, columns)
    return RawFile(path, named, np.arange(len(table)) + 1, unusable=unusable, categories=categories)


def _categories(table: pa.Table) -> frozenset[str]:
    """Parquet stores categories that are numbers as plain numbers, and only pandas' notes tell."""
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    names = [one.get("name") for one in described if one.get("pandas_type") == "categorical"]
    names += [one.name for one in table.schema if pa.types.is_dictionary(one.type)]
    return frozenset(tidy(str(name)) for name in names)


def _with_wanted_index(table: pa.Table, wanted: list[str]) -> pa.Table:
    """An index that has no name, or that pandas stored as a range, is there only if a setting asks.

    Without a name, it answers to "index".
    """
    indexes = {n: table[n] for n in table.column_names if NAMELESS_INDEX.fullmatch(n)}
    described = (table.schema.pandas_metadata or {}).get("index_columns", [])
    table = table.drop_columns(list(indexes))
    for index in described:
        if isinstance(index, dict) and index["kind"] == "range":
            numbers = np.arange(index["start"], index["stop"], index["step"])
            # A partition keeps the description of the whole table's index.
            if len(numbers) == len(table):
                indexes[str(index["name"] or "__index_level_0__")] = pa.array(numbers)
    for stored, cells in indexes.items():
        for name in [stored, "index"] if NAMELESS_INDEX.fullmatch(stored) else [stored]:
            if match_column(name, wanted) and not match_column(name, table.column_names):
                table = table.append_column(name, cells)
    return table


def _cells(column: pa.Array, is_wanted: bool) -> pa.Array:
    """Numbers stay numbers, and all else becomes the text that a CSV file would hold."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_duration(kind):
        return pa.array(column.to_pandas().dt.total_seconds())
    if pa.types.is_integer(kind) or pa.types.is_float64(kind):
        return column
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(TEXT).cast(pa.float64())  # through text, so that 0.1 stays 0.1
    if "binary" in str(kind) and not pa.types.is_nested(kind) and is_wanted:
        texts = [cell and cell.decode(errors="backslashreplace") for cell in column.to_pylist()]
        return pa.array(texts, TEXT)
    if pa.types.is_map(kind) or "binary" in str(kind):
        raise TypeError(kind)
    if not pa.types.is_nested(kind):
        return column.cast(TEXT)
    if pa.types.is_floating(getattr(kind, "value_type", pa.null())):
        comma, opening, closing, nothing = pa.array([",", "[", "]", ""], TEXT)
        joined = pc.binary_join(column.cast(pa.large_list(TEXT)), comma)
        return pc.binary_join_element_wise(opening, joined, closing, nothing)
    return pa.array(map(cell_text, column.to_pylist()), TEXT)


def _without_extension(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As it is stored, since Arrow knows pandas' types only once pandas has told it of them."""
    if column.type == pa.uuid():
        return pa.chunked_array([[cell and str(cell) for cell in column.to_pylist()]], TEXT)
    if isinstance(column.type, pa.BaseExtensionType):
        return pa.chunked_array([part.storage for part in column.chunks], column.type.storage_type)
    return column
