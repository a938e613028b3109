"""From a cell to the image file that it names.

Cells come from providers, so a file counts only if it lies in the data's own folder or in
`data.image_folder`, wherever links and ".." lead.
"""

import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unicodedata import normalize

import pyarrow as pa

from dataworth.base.names import match_column
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.image_folder import is_image_name

MISSING = "the image is missing"
OUTSIDE = "the image lies outside the data's folder"
_LEVELS_UP = 3


def path_cells(file: RawFile, column: str) -> list[str]:
    """As they were written, since a file's name may be in either of Unicode's forms."""
    if (name := match_column(column, file.columns)) is None:
        return [""] * len(file)
    return [(cell or "").strip() for cell in file.columns[name].cast(pa.large_string()).to_pylist()]


def find_images(
    cells: list[str], table: Path, root: Path, settings: DataSettings
) -> Iterator[Path | str]:
    """For each cell of `table` its file, or why it has none. `root` is the data's folder."""
    extra = [settings.image_folder] if settings.image_folder else []
    allowed = [folder.resolve() for folder in (root, *extra)]
    own = table if table.is_dir() else table.parent
    starts = [own]
    if not table.is_dir():
        # A table in data/ may call its images data/images/1.png.
        starts = [*extra, own, *(own / ("../" * up) for up in range(1, _LEVELS_UP + 1))]
    return (_find(cell.replace("\\", "/"), starts, allowed) for cell in cells)


def _find(cell: str, starts: list[Path], allowed: list[Path]) -> Path | str:
    reason = None
    # A Mac writes é as two characters, and most other systems as one.
    spellings = dict.fromkeys([cell, normalize("NFC", cell), normalize("NFD", cell)])
    for start, spelling in product(starts, spellings) if is_image_name(cell) else ():
        file = Path(os.path.normpath(start / spelling))
        try:
            inside = any(map(file.resolve().is_relative_to, allowed))
            if inside and file.is_file():
                return file
        except (OSError, RuntimeError, ValueError):  # Too long, a loop of links, or a NUL.
            return MISSING
        reason = reason or (MISSING if inside else OUTSIDE)
    return reason or MISSING
