"""Rows of text, from a delimited file or a sheet, become named columns."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dataworth.base.errors import InputError
from dataworth.base.names import name_key, suggestion, tidy
from dataworth.base.words import counted, quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.limits import check_size

HEAD_ROWS = 100  # the header is looked for in this many rows
CELLS_AT_ONCE = 20_000
TOTALS = {"total", "totals", "grand total", "sum"}
# An empty row, or a line ruled across the table.
RULE_MARKS = "-–—=_"
NO_ROW = re.compile(rf"[{RULE_MARKS}+|:\s]*")
NAMELESS = "unnamed"
Row = tuple[int, list[str]]  # its line, and its fields


@dataclass
class RawFile:
    """One file's cells before they are typed."""

    path: Path
    columns: dict[str, pa.Array]
    lines: np.ndarray  # where each row is, for messages
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)  # columns left empty, and their types
    table: str | None = None  # its name among the tables of a folder
    categories: frozenset[str] = frozenset()  # columns that the file declares to be categories
    row_names: list[str] | None = None  # ids to use in place of row numbers

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]} of {self.path}"


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int  # the index of the first row of data
    n_titles: int
    lacks_first_name: bool = False
    rows_may_be_short: bool = False


def find_header(head: Sequence[list[str]], settings: DataSettings) -> Header | None:
    """The header is the first full row that holds the target's name, or else `data.columns`."""
    target = name_key(settings.landmark)
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    holders = [i for i, row in enumerate(head) if filled[i] > 1 and target in map(name_key, row)]
    if not (target or settings.columns):
        holders = [i for i in range(len(head)) if filled[i] > 1 and not any(filled[:i])]
    if settings.columns:
        expected = set(map(name_key, settings.columns))
        holders = [i for i in holders if expected <= set(map(name_key, head[i]))]
    if holders:
        # A title may name the target too, but is narrower. A header may leave one name blank.
        fullest = max(filled[i] for i in holders)
        index = next(i for i in holders if filled[i] >= max(fullest - 1, min(fullest, 3)))
        names, n_titles = [tidy(name) for name in head[index]], sum(map(bool, filled[:index]))
        return Header(names, index + 1, n_titles, rows_may_be_short=settings.rows_may_be_short)
    if settings.columns:
        width = len(settings.columns)
        starts = [i for i, n_filled in enumerate(filled) if n_filled > 1]
        if any(len(row) >= width and not "".join(row[width:]).strip() for row in head if any(row)):
            index = starts[0] if starts else 0
            return Header([tidy(name) for name in settings.columns], index, sum(filled[:index]))
    return None


def no_header_error(path: Path, head: Sequence[list[str]], settings: DataSettings) -> InputError:
    widest = max(head, key=len, default=[])
    if not any(cell.strip() for row in head for cell in row):
        return InputError(f"{path} is empty; give a table with a header and rows.")
    if len(widest) == 1:
        return InputError(
            f"{path} has only one column; give inputs beside the target, or set data.separator."
        )
    if settings.columns:
        return InputError(
            f"data.columns names {len(settings.columns)} columns but the rows of {path} have "
            f"{len(widest)} fields; give one name a field."
        )
    if not settings.landmark:
        return InputError(f"The first row of {path} is no header; name a column in data.id.")
    hint = suggestion(settings.landmark, [tidy(cell) for cell in widest])
    if not hint.endswith("?"):
        hint = hint[:-1] + ", or set data.columns if the file has no header."
    return InputError(f"There is no column {settings.landmark!r} in {path}; {hint}")


def read_grid(
    path: Path,
    rows: Iterable[Row],
    header: Header,
    separator: str | None,
    above: pa.Table | None = None,
) -> RawFile:
    """Collect the rows below the header, passing over empty rows, headers and a row of totals.

    `rows` start at the top of the file, or after `above`, the rows of data that are read already.
    """
    width = len(header.names)
    named_width = max(index for index, name in enumerate(header.names) if name) + 1
    fewest = 1 if header.rows_may_be_short else named_width
    keys = [name_key(name) for name in header.names]
    batches, batch, lines, repeats = [], [], [], 0
    for line, row in islice(rows, header.first_row if above is None else 0, None):
        if len(row) != width or not row[0][:1].isalnum():
            if _is_no_row(row):
                continue
            if len(row) < fewest or "".join(row[width:]).strip():
                raise InputError(
                    f"Line {line} of {path} has {counted(len(row), 'field')} where {width} are "
                    f"expected ({quoted(row, 3)}); correct or remove that line."
                )
            row = (row + [""] * width)[:width]
        if row[0].casefold() == keys[0] and list(map(name_key, row)) == keys:
            repeats += 1
            continue
        lines.append(line)
        batch += row
        if len(batch) >= CELLS_AT_ONCE:
            batches.append(pa.array(batch, pa.large_string()))
            batch = []
    places = np.array(lines, dtype=np.int64)
    if above is not None:
        places = np.append(header.first_row + 1 + np.arange(len(above)), places)
    check_size(path, len(places), width)
    batches.append(pa.array(batch, pa.large_string()))
    columns = _as_columns(batches, width, above)

    notes = []
    if _ends_in_totals(columns):
        notes.append(f"Passed over the totals in row {places[-1]} of {path.name}.")
        columns, places = [column[:-1] for column in columns], places[:-1]
    notes += _header_notes(path, header, repeats)
    return RawFile(path, name_columns(path, header.names, columns), places, separator, notes)


def _as_columns(batches: list[pa.Array], width: int, above: pa.Table | None) -> list[pa.Array]:
    """`batches` hold the cells row after row. They are emptied, to spare memory."""
    cells = pa.concat_arrays(batches)
    batches.clear()
    columns = [cells.take(np.arange(index, len(cells), width)) for index in range(width)]
    if above is None:
        return columns
    pairs = zip(above.columns, columns, strict=True)
    return [pa.concat_arrays([*start.chunks, rest]) for start, rest in pairs]


def _header_notes(path: Path, header: Header, n_repeats: int) -> Iterator[str]:
    if header.lacks_first_name:
        yield (
            f"The header of {path.name} is one name short, so each row's first field is taken for "
            "its name, as R writes it."
        )
    for n_rows, kind in ((header.n_titles, "title row"), (n_repeats, "repeated header")):
        if n_rows:
            yield f"Passed over {counted(n_rows, kind)} in {path.name}."


def _is_no_row(row: list[str]) -> bool:
    """Cells such as "+" may be data, so a rule is dashes alone or has a long run of them."""
    text = "".join(row)
    if not NO_ROW.fullmatch(text):
        return False
    return any("---" in cell for cell in row) or not any(mark in text for mark in "+|:")


def _ends_in_totals(columns: list[pa.Array]) -> bool:
    """The last row begins with "Total", which no other row has there. A table may be indented."""
    if len(columns[0]) < 2:
        return False
    first = next((column for column in columns if column[-1].as_py().strip()), columns[0])
    if name_key(first[-1].as_py()).rstrip(":") not in TOTALS:
        return False
    return first.index(first[-1]).as_py() == len(first) - 1


def name_columns(path: Path, names: list[str], columns: list[pa.Array]) -> dict[str, pa.Array]:
    """Drop columns with neither name nor content, and refuse a name that is used twice."""
    spare = chain([NAMELESS], (f"{NAMELESS} {number}" for number in count(2)))
    named = [
        (tidy(name) or next(spare), column)
        for name, column in zip(names, columns, strict=True)
        if tidy(name) or any(str(cell or "").strip() for cell in column.unique().to_pylist())
    ]
    repeated = [name for name, uses in Counter(name for name, _ in named).items() if uses > 1]
    if repeated:
        raise InputError(
            f"{path} has more than one column called {quoted(repeated)}; give each its own name."
        )
    return dict(named)


def cell_text(value: Any) -> str:
    """A cell that its format has typed, as a CSV file would hold it."""
    if value is None:
        return ""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A true 1.234 must never be taken for a thousand with a separator.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, list):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
    return str(value)
