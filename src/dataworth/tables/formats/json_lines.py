"""JSON Lines. Arrow's reader will not do: it refuses a key that holds both 5 and "n/a"."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dataworth.base.errors import InputError
from dataworth.base.names import find_column, tidy
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile, cell_text, name_columns, no_header_error
from dataworth.tables.formats.text import read_text
from dataworth.tables.limits import check_size


def read_json_lines(path: Path, settings: DataSettings) -> RawFile:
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
            cells[prefix + name] = cell_text(value)
    return cells
