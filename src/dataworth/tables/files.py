"""Which files hold the rows, and one reader a format."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from dataworth.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.delimited import read_delimited, read_text
from dataworth.tables.grid import (
    HEAD_ROWS,
    RawFile,
    find_header,
    name_columns,
    no_header_error,
    read_grid,
)
from dataworth.tables.limits import check_size
from dataworth.tables.names import find_column, listing, name_key, tidy


def table_files(path: Path | None) -> list[Path]:
    """The file itself, or the tables directly inside a folder."""
    if path is None:
        return []
    if not path.exists():
        raise InputError(f"{path} does not exist; give the path of a table or a folder of tables.")
    if not path.is_dir():
        return [path]
    return [
        file
        for file in _entries(path)
        if not file.is_dir() and _suffix(file) in READERS and file_stem(file).lower() != "readme"
    ]


def other_entries(path: Path | None) -> list[Path]:
    """What a folder holds besides tables."""
    if path is None or not path.is_dir():
        return []
    return sorted(set(_entries(path)) - set(table_files(path)))


def input_files(settings: DataSettings) -> list[Path]:
    """Every file that `load_dataset` reads."""
    paths = (settings.train, settings.valid, settings.test)
    return [file for path in paths for file in table_files(path)]


def file_stem(path: Path) -> str:
    return _unzipped(path).stem


def read_file(path: Path, settings: DataSettings) -> RawFile:
    try:
        return READERS.get(_suffix(path), read_delimited)(path, settings)
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException, CalamineError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{path} cannot be read ({cause}); check that it is whole and is what its name says."
        ) from None


def _entries(folder: Path) -> list[Path]:
    # Hidden files, and the lock files of open workbooks, are nobody's data.
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _suffix(path: Path) -> str:
    return _unzipped(path).suffix.lower()


def _read_parquet(path: Path, settings: DataSettings) -> RawFile:
    with pq.ParquetFile(path) as parquet:
        names = parquet.schema_arrow.names
        check_size(path, parquet.metadata.num_rows, len(names))
        table = parquet.read()
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    # pandas saves the row numbers of a shuffled or filtered frame under this name.
    table = table.drop_columns([name for name in names if name.startswith("__index_level_")])
    find_column(settings.target, table.column_names, str(path))
    columns = [_parquet_cells(column.combine_chunks()) for column in table.columns]
    return RawFile(path, name_columns(path, table.column_names, columns), np.arange(len(table)) + 1)


def _parquet_cells(column: pa.Array) -> pa.Array:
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
    return pa.array(map(_cell_text, column.to_pylist()), text)


def _read_workbook(path: Path, settings: DataSettings) -> RawFile:
    with CalamineWorkbook.from_path(path) as workbook:
        names = workbook.sheet_names
        chosen = [n for n in names if not settings.sheet or name_key(n) == name_key(settings.sheet)]
        if not chosen:
            raise InputError(
                f"{path} has no sheet {settings.sheet!r}; "
                f"set data.sheet to one of {listing(names)}."
            )
        opened = {n: workbook.get_sheet_by_name(n, load_merged_cells=False) for n in chosen}
        sheets = {n: sheet.to_python(skip_empty_area=False) for n, sheet in opened.items()}
    heads = {n: [list(map(_cell_text, row)) for row in sheets[n][:HEAD_ROWS]] for n in chosen}
    headers = {n: found for n in chosen if (found := find_header(heads[n], settings))}
    if not headers:
        raise no_header_error(path, max(heads.values(), key=len), settings)
    if len(headers) > 1:
        raise InputError(
            f"The sheets {listing(headers)} of {path} all hold the target; set data.sheet to one."
        )
    [(name, header)] = headers.items()
    rows = (list(map(_cell_text, row)) for row in sheets[name])
    return read_grid(path, enumerate(rows, start=1), header, separator=None)


def _read_json_lines(path: Path, settings: DataSettings) -> RawFile:
    text, notes = read_text(path, settings)
    check_size(path, text.count("\n"), 1)
    columns: dict[str, list[str]] = {}
    lines: list[int] = []
    for line, content in enumerate(text.split("\n" if "\n" in text else "\r"), start=1):
        if not content.strip():
            continue
        try:
            cells = _flatten(json.loads(content))
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"Line {line} of {path} is not a JSON object; put one whole object on each line."
            ) from None
        for name, cell in cells.items():
            if name not in columns:
                columns[name] = []
                check_size(path, len(lines), len(columns))
            column = columns[name]
            column += [""] * (len(lines) - len(column)) + [cell]
        lines.append(line)
    if not lines:
        raise no_header_error(path, [], settings)
    find_column(settings.target, map(tidy, columns), str(path))
    arrays = [
        pa.array(cells + [""] * (len(lines) - len(cells)), pa.large_string())
        for cells in columns.values()
    ]
    return RawFile(path, name_columns(path, list(columns), arrays), np.array(lines), None, notes)


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    cells = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells.update(_flatten(value, f"{prefix}{name}."))
        else:
            cells[prefix + name] = _cell_text(value)
    return cells


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A true 1.234 must never be taken for a thousand with a separator.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, list):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
    return str(value)


READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".data", ".dat"], read_delimited),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _read_json_lines),
}
