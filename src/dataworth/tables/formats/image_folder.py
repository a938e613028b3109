"""A folder of images, with one subfolder a class, as a table."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile

# The last three cannot be read, but are listed as such rather than passed over.
IMAGE_ENDINGS = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"),
    *(".webp", ".heic", ".heif", ".svg"),
)
_TABLE_ENDINGS = (".csv", ".jsonl", ".parquet", ".tsv", ".xlsx")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_ENDINGS)


def holds_images(folder: Path) -> bool:
    return any(is_image_name(place.name) for place in _places(folder))


def read_image_folder(folder: Path, settings: DataSettings) -> RawFile:
    """The settings name the columns. With `data.provider`, providers' folders hold the classes."""
    if len(settings.embed) != 1:
        raise InputError(
            f"{folder} is a folder of images; name one model to embed them with, as in "
            "--set data.embed.image=facebook/dinov2-small."
        )
    places = list(_places(folder))
    images = [place for place in places if is_image_name(place.name)]
    # Validation rows, and a delivery on offer, have classes but no providers.
    provider = settings.provider if any(len(place.parts) > 2 for place in images) else None
    levels = [name for name in (provider, settings.target or "label") if name]
    _check_not_splits(folder, images, len(levels))
    _check_no_tables(folder, places)
    paths = [_as_text(place.as_posix()) for place in images]
    columns = {next(iter(settings.embed)): paths}
    for depth, name in enumerate(levels):
        columns[name] = [(path.split("/")[:-1] + [""] * 2)[depth] for path in paths]
    if len(columns) <= len(levels):
        raise InputError(
            f"data.embed and data.target or data.provider give one name to two columns of "
            f"{folder}; call them image, label and provider."
        )
    others = [_as_text(place.as_posix()) for place in places if not is_image_name(place.name)]
    return RawFile(
        folder,
        {name: pa.array(cells, pa.large_string()) for name, cells in columns.items()},
        lines=np.arange(1, len(images) + 1),
        notes=[f"Passed over {quoted(others)} in {folder}: not images."] if others else [],
        categories=frozenset(levels[-1:]),
        row_names=paths,
    )


def _places(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, from the folder. A link to a folder counts only at the top."""
    for top in sorted(filter(_is_shown, os.listdir(folder))):  # noqa: PTH208
        if not (folder / top).is_dir():
            yield Path(top)
        for parent, folders, files in os.walk(folder / top):
            folders[:] = sorted(filter(_is_shown, folders))
            below = Path(parent).relative_to(folder)
            yield from (below / name for name in sorted(filter(_is_shown, files)))


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _as_text(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode(errors="replace").decode()


def _check_no_tables(folder: Path, places: list[Path]) -> None:
    """Subfolders with tables of their own are providers, and not classes."""
    for place in places:
        if len(place.parts) == 2 and place.suffix.lower() in _TABLE_ENDINGS:
            raise InputError(
                f"{folder} holds both images and tables, such as {_as_text(str(place))}; give "
                f'--train "{folder}/*/*{place.suffix}" to read the tables, or remove them to take '
                "the subfolders as classes."
            )


def _check_not_splits(folder: Path, images: list[Path], n_levels: int) -> None:
    tops = {place.parts[0] for place in images if len(place.parts) > n_levels + 1}
    if splits := sorted(top for top in tops if top.lower() in _SPLITS):
        first = next((top for top in splits if top.lower().startswith("train")), splits[0])
        raise InputError(
            f"In {folder}, {quoted(splits)} would be taken for classes; give such folders one by "
            f"one, as in --train {folder / first}."
        )
