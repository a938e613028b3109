"""What `dataworth init` makes of --train, --valid and --test: a path, a URL or a query."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from dataworth.base.errors import InputError
from dataworth.cli.copying import images_to_copy
from dataworth.services.credentials import checked_database_url, is_web_address, remote_url
from dataworth.settings.data import DataSettings
from dataworth.settings.source import IMPORTS_FOLDER, is_url
from dataworth.tables.formats.files import is_pattern
from dataworth.tables.formats.readers import file_stem, has_table_ending

_QUERY = re.compile(r"\s*(\(|--|/\*|(select|with|table|values)[\s*(])", re.IGNORECASE)
_DATABASE = re.compile(r"(postgres|mysql|mariadb|sqlite|mssql|oracle)[\w+]*://")


@dataclass
class Origins:
    """Where the tables come from.

    `places` and `sources` are the project's settings by key, and hold no secret. `copies` has the
    user's paths by their places in the project, and `web` has addresses by table.
    """

    places: dict[str, Path] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    copies: dict[Path, Path] = field(default_factory=dict)
    web: dict[str, str] = field(default_factory=dict)
    database: str | None = None


def read_origins(
    project: Path,
    flags: dict[str, str],
    sources: dict[str, str],
    database: str | None,
    reading: DataSettings,
) -> Origins:
    """`flags` and `sources` are by table. The latter, from --set, are queries or URLs."""
    origins = Origins()
    for name, given in (flags | sources).items():
        if is_url(given):
            source, place = given, Path(IMPORTS_FOLDER, name + _ending(name, given))
            if is_web_address(given):
                source, origins.web[name] = remote_url(name), given
            origins.sources[f"source.{name}"] = source
        elif query := _query(given) or sources.get(name):
            if not database:
                how = f"source.{name}" if name in sources else f"--{name}"
                raise InputError(f"{how} is a query; name its database with --database URL.")
            origins.database = checked_database_url(database)
            origins.sources[f"source.{name}"], place = query, Path(IMPORTS_FOLDER, f"{name}.csv")
        else:
            place = _place(project, name, Path(given), reading).relative_to(project)
            origins.copies[project / place] = Path(given)
        origins.places[f"data.{name}"] = place
    return origins


def _query(given: str) -> str | None:
    # Unlike Path.exists, this takes a text that is too long for a name.
    if not os.path.exists(given):  # noqa: PTH110
        return given if _QUERY.match(given) else None
    if not given.lower().endswith(".sql"):
        return None
    try:
        return Path(given).read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{given} is not UTF-8; save it as that.") from None


def _ending(name: str, url: str) -> str:
    """Such as .csv.gz, by which the table's reader is chosen. A folder has none."""
    if _DATABASE.match(url):
        raise InputError(f'--{name} takes the query; write --database URL --{name} "SELECT ...".')
    last = Path(PurePosixPath(unquote(re.split("[?#]", url)[0])).name)
    if "*" in last.name:
        raise InputError(
            f"--{name} cannot fetch a pattern; give it the folder, and add "
            f'--set "data.{name}={IMPORTS_FOLDER}/{name}/{last.name}".'
        )
    return last.name.removeprefix(file_stem(last)) if has_table_ending(last) else ""


def embedding_settings(
    reading: DataSettings, project: Path, places: Collection[Path]
) -> dict[str, Any]:
    """A model's folder as the project will find it. Copied images lie beside their table."""
    models = {
        column: os.path.relpath(model, project) if Path(model).is_dir() else model
        for column, model in reading.embed.items()
    }
    is_copied = places and not any(map(Path.exists, places))
    return {"data.embed": models} | ({"data.image_folder": None} if is_copied else {})


def _place(project: Path, name: str, source: Path, reading: DataSettings) -> Path:
    """Where in data/ a table is, or will be copied to."""
    if is_pattern(source):
        raise InputError(
            f"--{name} cannot copy a pattern; give it the folder, and add "
            f'--set "data.{name}=data/{name}/{source.name}".'
        )
    if not source.exists():
        raise InputError(f"There is no {source}; correct --{name}.")
    if source.resolve().is_relative_to((project / "data").resolve()):
        return project / source.resolve().relative_to(project.resolve())
    if project.resolve().is_relative_to(source.resolve()):
        raise InputError(f"The project would be inside {source}; choose a folder outside it.")
    place = project / "data" / (name if source.is_dir() else name + "".join(source.suffixes))
    if images_to_copy(source, reading) and not source.is_dir():
        place = project / "data" / name / source.name
    if place.is_dir() and not any(place.iterdir()):
        place.rmdir()
    if place.exists():
        raise InputError(f"{place} is there already; leave out --{name}, or give it that path.")
    return place
