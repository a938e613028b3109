"""JSON: a record a line, an array of records, or a table as pandas lays it out.

Arrow's reader will not do: it refuses a key that holds both 5 and "n/a".
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa

from dataworth.base.errors import InputError
from dataworth.base.names import match_column
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile, cell_text, name_columns, no_header_error
from dataworth.tables.formats.text import read_text
from dataworth.tables.limits import check_size


def read_json(path: Path, settings: DataSettings) -> RawFile:
    text, notes = read_text(path, settings)
    columns: dict[str, list[str]] = {}
    lines: list[int] = []
    try:
        for line, record in _records(path, text, settings.landmark):
            if not isinstance(record, dict):
                raise InputError(
                    f"Record {line} of {path} is not a JSON object; give one object a row, "
                    "with the columns' names as its keys."
                )
            for name, cell in _flatten(record).items():
                if name not in columns:
                    columns[name] = []
                    check_size(path, len(lines), len(columns))
                column = columns[name]
                column += [""] * (len(lines) - len(column)) + [cell]
            lines.append(line)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply; give one flat object a row.") from None
    if not lines:
        raise no_header_error(path, [], settings)
    arrays = [
        pa.array(cells + [""] * (len(lines) - len(cells)), pa.large_string())
        for cells in columns.values()
    ]
    return RawFile(path, name_columns(path, list(columns), arrays), np.array(lines), None, notes)


def _records(path: Path, text: str, target: str) -> Iterable[tuple[int, Any]]:
    """Each record, with its line or its number."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if text.lstrip().startswith("["):
            raise InputError(
                f"{path} is not valid JSON at line {error.lineno}, column {error.colno} "
                f"({error.msg}); correct it."
            ) from None
        return _records_of_lines(path, text)
    records = _records_of_object(document, target) if isinstance(document, dict) else document
    records = records if isinstance(records, list) else [records]
    check_size(path, len(records), 1)
    return enumerate(records, start=1)


def _records_of_lines(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    check_size(path, text.count("\n"), 1)
    for line, content in enumerate(text.split("\n" if "\n" in text else "\r"), start=1):
        try:
            if content.strip():
                yield line, json.loads(content)
        except ValueError:
            raise InputError(
                f"Line {line} of {path} is not a JSON object; put one whole object on each line, "
                "or all of them in one array."
            ) from None


def _records_of_object(document: dict[str, Any], target: str) -> list[Any]:
    """The layouts of pandas' to_json, and an array of records under some key."""
    parts = list(document.values())
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and _is_list_of(rows, list) and set(map(len, rows)) == {len(names)}:
        return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if match_column(target, document) is None:
        if len(arrays := [part for part in parts if _is_list_of(part, dict)]) == 1:
            return arrays[0]
        if _is_list_of(parts, dict) and match_column(target, parts[0]):
            return parts
    if _is_list_of(parts, dict):
        labels = dict.fromkeys(label for part in parts for label in part)
        return [{name: part.get(label) for name, part in document.items()} for label in labels]
    if _is_list_of(parts, list) and len(set(map(len, parts))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    return [document]


def _is_list_of(items: Any, kind: type) -> TypeGuard[list[Any]]:
    return isinstance(items, list) and bool(items) and all(isinstance(i, kind) for i in items)


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    cells = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells.update(_flatten(value, f"{prefix}{name}."))
        else:
            cells[prefix + name] = cell_text(value)
    return cells
