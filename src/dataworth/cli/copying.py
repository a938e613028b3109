"""Copies a table's images into a new project, for `dataworth init`."""

import os
import shutil
from pathlib import Path

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.files import named_images


def images_to_copy(source: Path, settings: DataSettings) -> dict[Path, Path]:
    """Each image that the source names, by its place from the folder of the copied table."""
    places = {}
    for cell, file in named_images(source, settings):
        place = Path(os.path.normpath(cell.replace("\\", "/")))
        if place.is_absolute() or ".." in place.parts:
            raise InputError(
                f"{source} names the image {cell}, which would not lead to the project's copy; "
                "write the paths from the table's own folder, or from data.image_folder."
            )
        places[place] = file
    return places


def copy_with_images(source: Path, place: Path, settings: DataSettings) -> None:
    """A link that leads out of the source is not followed, since a provider may have made it."""
    folder = place if source.is_dir() else place.parent
    images = images_to_copy(source, settings)

    def links_out(parent: str, names: list[str]) -> list[str]:
        inside = source.resolve()
        return [name for name in names if not Path(parent, name).resolve().is_relative_to(inside)]

    if source.is_dir():
        shutil.copytree(source, place, ignore=links_out, ignore_dangling_symlinks=True)
    else:
        images[Path(place.name)] = source
    for name, file in images.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
