"""CSV, TSV and their kin, plain or gzipped.

From the first irregular line on, the standard library's reader is used, because it alone both
reports a short row with its line and takes spaces before a quoted field.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import (
    HEAD_ROWS,
    Header,
    RawFile,
    Row,
    find_header,
    no_header_error,
    read_grid,
)
from dataworth.tables.formats.regular import read_regular_start
from dataworth.tables.formats.text import read_text
from dataworth.tables.limits import MAX_TEXT_BYTES, check_size

SEPARATORS = ",\t;|"
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class QuoteError(InputError):
    """The double quotes of a file do not pair up as CSV has them."""


def read_delimited(path: Path, settings: DataSettings) -> RawFile:
    text, notes = read_text(path, settings)
    csv.field_size_limit(MAX_TEXT_BYTES)
    quotes = settings.quotes is not False
    separator, header = _find_layout(path, text, quotes, settings)
    check_size(path, text.count("\n") - HEAD_ROWS, len(header.names))

    def read(text: str, quotes: bool) -> RawFile:
        above, text = read_regular_start(text, header, separator, quotes) or (None, text)
        lines_above = 0 if above is None else header.first_row + len(above)
        rows = _rows(path, text, lines_above, separator, quotes, settings.quotes is None)
        return read_grid(path, rows, header, separator, above)

    try:
        raw = read(text, quotes)
    except QuoteError:
        if separator == "\t" and settings.quotes is None:
            raw = read(text, quotes=False)
            notes.append(f"Double quotes in {path.name} do not pair up, so they are plain text.")
        else:
            padded_quote = rf'" +(?={re.escape(separator)}|\r|\n|\Z)'
            raw = read(re.sub(padded_quote, '"', text), quotes)
    raw.notes += notes
    return raw


def _find_layout(path: Path, text: str, quotes: bool, settings: DataSettings) -> tuple[str, Header]:
    """Of the separators that show a header, the one under which most rows are as wide as it."""
    lines = list(islice(_lines(text), HEAD_ROWS))
    heads = {
        separator: list(csv.reader(lines, **_dialect(separator, quotes)))
        for separator in settings.separator or SEPARATORS + " "
    }
    headers = {sep: found for sep, head in heads.items() if (found := find_header(head, settings))}
    rows_split = {sep: sum(len(row) > 1 for row in head) for sep, head in heads.items()}
    # Titles and free text hold spaces, so a space separates fields only where nothing else does.
    if not settings.separator and any(rows_split[sep] > len(heads[" "]) / 2 for sep in SEPARATORS):
        headers.pop(" ", None)
    if not headers:
        raise no_header_error(path, heads[max(heads, key=rows_split.__getitem__)], settings)
    separator = max(
        headers, key=lambda sep: sum(len(row) == len(headers[sep].names) for row in heads[sep])
    )
    header = headers[separator]
    as_r_writes = not settings.columns and (separator in " \t" or lines[0].startswith('"'))
    if as_r_writes and _start_with_row_names(heads[separator][header.first_row :], header):
        header = replace(header, names=["", *header.names], lacks_first_name=True)
    return separator, header


def _start_with_row_names(rows: list[list[str]], header: Header) -> bool:
    """R's write.table starts each row with its name, and leaves that field out of the header."""
    rows = [row for row in rows[:-1] if row]  # the last may be cut short
    return (
        len(rows) > 1
        and all(len(row) == len(header.names) + 1 and row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _lines(text: str) -> Iterator[str]:
    """Unlike StringIO this makes no copy, and unlike splitlines it breaks only at CR and LF."""
    return map(re.Match.group, LINE.finditer(text))


def _dialect(separator: str, quotes: bool) -> dict:
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return {"delimiter": separator, "quoting": quoting, "skipinitialspace": True}


def _rows(
    path: Path, text: str, lines_above: int, separator: str, quotes: bool, doubt_line_breaks: bool
) -> Iterator[Row]:
    reader = csv.reader(_lines(text), strict=True, **_dialect(separator, quotes))
    line = lines_above + 1
    try:
        for row in reader:
            last_line = lines_above + reader.line_num
            if last_line > line and doubt_line_breaks and _swallowed_rows(row, separator):
                raise QuoteError(
                    f"The quote on line {line} of {path} runs on over lines that look like rows; "
                    "set data.quotes to false if quotes are plain text, or true if it is one cell."
                )
            yield line, row
            line = last_line + 1
    except csv.Error:
        raise QuoteError(
            f"A double quote on line {line} of {path} is not closed at the end of its field; "
            "correct it, or set data.quotes to false if quotes are plain text."
        ) from None


def _swallowed_rows(row: list[str], separator: str) -> bool:
    """Whether two stray quotes would explain a row of several lines as well as one cell does."""
    lines = separator.join(row).splitlines()
    return all(line.count(separator) == len(row) - 1 for line in lines if line)
