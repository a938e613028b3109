"""Columns of image paths become columns of the files' hashes.

So an edited image is an edited row, and a copy under another name is a copy.
"""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.embedding.images import MOST_BYTES, UnreadableImage, open_image
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.files import data_folder
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.image_folder import is_image_name
from dataworth.tables.formats.image_paths import find_images, path_cells

_THREADS = 4


@dataclass(frozen=True)
class ImageColumn:
    """One entry a row: `hashes` is missing where `faults` says why, and where the cell is empty."""

    hashes: pd.Series
    faults: pd.Series
    files: dict[str, Path]  # by hash


def names_images(cells: pd.Series) -> bool:
    distinct = cells.dropna().unique()
    return 2 * sum(map(is_image_name, distinct)) > len(distinct)


def read_images(
    name: str, cells: pd.Series, files: list[RawFile], path: Path, settings: DataSettings
) -> ImageColumn:
    """`files` are the tables at `path`, and `cells` their column `name`."""
    places = list(_places(name, files, data_folder(path), settings))
    distinct = [place for place in dict.fromkeys(places) if isinstance(place, Path)]
    with ThreadPoolExecutor(_THREADS) as pool:
        read = dict(zip(distinct, pool.map(_hash_or_fault, distinct), strict=True))
    pairs = [read[place] if isinstance(place, Path) else (None, place) for place in places]
    hashes, faults = (pd.Series(part, dtype="str") for part in zip(*pairs, strict=True))
    faults = faults.where(cells.notna())
    if hashes.isna().all() and (first := faults.first_valid_index()) is not None:
        raise InputError(
            f"No image that {path} names can be used: for {cells[first]!r}, {faults[first]}. "
            "Set data.image_folder to the folder that holds the images, or correct them."
        )
    return ImageColumn(hashes, faults, {key: file for file, (key, _) in read.items() if key})


def _places(
    name: str, files: list[RawFile], root: Path, settings: DataSettings
) -> Iterator[Path | str]:
    for file in files:
        yield from find_images(path_cells(file, name), file.path, root, settings)


def _hash_or_fault(file: Path) -> tuple[str | None, str | None]:
    try:
        if file.stat().st_size > MOST_BYTES:
            return None, "the image is too large"
        open_image(content := file.read_bytes(), enough=1)
    except UnreadableImage as fault:
        return None, str(fault)
    except OSError:
        return None, "the image cannot be opened"
    return hashlib.sha256(content).hexdigest(), None
