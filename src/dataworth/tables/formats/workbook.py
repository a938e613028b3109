"""Excel and OpenDocument workbooks."""

from pathlib import Path

from python_calamine import CalamineWorkbook

from dataworth.base.errors import InputError
from dataworth.base.names import name_key
from dataworth.base.words import quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import (
    HEAD_ROWS,
    RawFile,
    cell_text,
    find_header,
    no_header_error,
    read_grid,
)


def read_workbook(path: Path, settings: DataSettings) -> RawFile:
    with CalamineWorkbook.from_path(path) as workbook:
        names = workbook.sheet_names
        chosen = [n for n in names if not settings.sheet or name_key(n) == name_key(settings.sheet)]
        if not chosen:
            raise InputError(
                f"{path} has no sheet {settings.sheet!r}; set data.sheet to one of {quoted(names)}."
            )
        opened = {n: workbook.get_sheet_by_name(n, load_merged_cells=False) for n in chosen}
        sheets = {n: sheet.to_python(skip_empty_area=False) for n, sheet in opened.items()}
    heads = {n: [list(map(cell_text, row)) for row in sheets[n][:HEAD_ROWS]] for n in chosen}
    headers = {n: found for n in chosen if (found := find_header(heads[n], settings))}
    if not headers:
        raise no_header_error(path, max(heads.values(), key=len), settings)
    if len(headers) > 1:
        raise InputError(
            f"The sheets {quoted(headers)} of {path} all hold the target; set data.sheet to one."
        )
    [(name, header)] = headers.items()
    rows = (list(map(cell_text, row)) for row in sheets[name])
    return read_grid(path, enumerate(rows, start=1), header, separator=None)
