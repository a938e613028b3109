"""Brings a project's imported tables up to date: all of them, or none."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dataworth.base.errors import InputError, RunError, SourceError
from dataworth.base.files import remove, swapping
from dataworth.base.logs import logger
from dataworth.pipeline.outputs import make_private
from dataworth.services.dvc_project import pointer_of, read_text, tool_environment
from dataworth.services.tether import tethered
from dataworth.settings.operations import OWN_FOLDER
from dataworth.settings.root import Settings
from dataworth.settings.source import IMPORTS_FOLDER, is_url

# DVC deletes an import before it fetches it again. So it fetches here, and the result is moved.
_STAGING = Path(IMPORTS_FOLDER, ".incoming")


def import_places(settings: Settings) -> dict[str, Path]:
    """Where in the project each table that has a source goes. Its paths start from the project."""
    places: dict[str, Path] = {}
    for table, origin in settings.source.origins.items():
        # The rest may be a pattern within a fetched folder.
        place = Path(*(getattr(settings.data, table) or Path()).parts[:2])
        is_named_well = is_url(origin) or place.suffix == ".csv"
        if place.parent != Path(IMPORTS_FOLDER) or not is_named_well or place in places.values():
            ending = Path(origin).suffix if is_url(origin) else ".csv"
            raise InputError(
                f"source.{table} needs a place of its own in {IMPORTS_FOLDER}/; set data.{table} "
                f"to {IMPORTS_FOLDER}/{table}{ending}."
            )
        places[table] = place
    return places


def fetch_sources(project: Path, settings: Settings) -> list[Path]:
    """Returns the tables that were replaced."""
    if not (places := import_places(settings)):
        return []
    make_private(project / OWN_FOLDER)
    try:
        with FileLock(project / OWN_FOLDER / "fetch.lock", blocking=False):
            return _fetch(project, settings, places)
    except Timeout:
        raise RunError(f"Another fetch is under way in {project}; wait for it.") from None


def _fetch(project: Path, settings: Settings, places: dict[str, Path]) -> list[Path]:
    staging = project / _STAGING
    remove(staging)
    staging.mkdir(parents=True)
    try:
        found = _import(project, settings, places)
        for note in found["notes"]:
            logger.info(note)
        fresh = {name: place for name, place in places.items() if (staging / place.name).exists()}
        with swapping:
            for table, place in fresh.items():
                _replace(project, place, is_edited=table in found["edited"])
        return list(fresh.values())
    finally:
        remove(staging)


def _import(project: Path, settings: Settings, places: dict[str, Path]) -> dict[str, Any]:
    request = {
        "project": str(project.resolve()),
        "source": settings.source.model_dump(),
        "staging": str(_STAGING),
        "places": {table: str(place) for table, place in places.items()},
    }
    command = [sys.executable, "-P", "-m", "dataworth.services.dvc_imports", json.dumps(request)]
    with tethered(command, tool_environment()) as importer:
        last_line = ["", *(importer.stdout or ())][-1]
        if importer.wait():
            raise SourceError(f"The fetch was cut short ({last_line.strip() or 'killed'}).")
    found = json.loads(last_line)
    if "error" in found:
        raise (InputError if found["is_input"] else SourceError)(found["error"])
    return found


def _replace(project: Path, place: Path, is_edited: bool) -> None:
    staged, table = project / _STAGING / place.name, project / place
    ignored = table.with_name(".gitignore")
    if f"/{place.name}" not in (lines := read_text(ignored).splitlines()):
        ignored.write_text("".join(f"{line}\n" for line in (*lines, f"/{place.name}")))
    if is_edited:
        kept = project / OWN_FOLDER / "edited" / time.strftime("%Y%m%d-%H%M%S") / place.name
        kept.parent.mkdir(parents=True, exist_ok=True)
        table.rename(kept)
        logger.warning("%s was changed by hand, so it is kept as %s.", table, kept)
    elif table.exists():
        table.rename(staged.with_name(f".old-{place.name}"))
    staged.rename(table)
    pointer_of(staged).replace(pointer_of(table))
