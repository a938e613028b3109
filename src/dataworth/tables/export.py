"""CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

# The report's script uses these too, so they must mean the same in JavaScript.
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def spreadsheet_safe(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def without_apostrophe(cell: str) -> str:
    """The text that `spreadsheet_safe` made this cell of."""
    return cell[1:] if cell[:1] == "'" and spreadsheet_safe(cell[1:]) == cell else cell


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write UTF-8, without the index. Numbers keep every digit."""
    safe = frame.rename(columns=spreadsheet_safe)
    for index, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            safe.isetitem(index, safe.iloc[:, index].map(spreadsheet_safe))
    # Only characters of the line ending get a cell quoted, so it has to hold both.
    safe.to_csv(path, index=False, lineterminator="\r\n")
