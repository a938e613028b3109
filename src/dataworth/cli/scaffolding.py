"""The files of a new project, and its first commit."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from dataworth.base.errors import InputError
from dataworth.base.files import remove
from dataworth.cli.copying import copy_with_images
from dataworth.cli.options import PARAMS
from dataworth.cli.origins import Origins
from dataworth.cli.terminal import say
from dataworth.pipeline.fetching import fetch_sources, import_places
from dataworth.services.commits import commit
from dataworth.services.credentials import keep_addresses
from dataworth.services.dvc_project import (
    DVC,
    DVC_CONFIG,
    DVC_IGNORES,
    GIT_IGNORES,
    call,
    pointer_of,
    read_text,
)
from dataworth.services.own_changes import whole
from dataworth.settings.data import DataSettings
from dataworth.settings.operations import OWN_FOLDER
from dataworth.settings.root import Settings
from dataworth.settings.source import IMPORTS_FOLDER
from dataworth.settings.template import commented_params
from dataworth.tables.formats.files import is_pattern

_FIRST_COMMIT = (
    ".dvc/.gitignore",
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
    "data.dvc",
    "dvc.yaml",
    "imports/.gitignore",
    "params.yaml",
)


def make_project(
    project: Path, settings: Settings, target: str | None, origins: Origins, reading: DataSettings
) -> None:
    """`reading` has the settings by which the tables can be read where they are now."""
    imports = import_places(settings).values()
    if imports and (project / PARAMS).exists():
        raise InputError(
            f"{project / PARAMS} is there already; put the query or URL in its `source` section, "
            "and run `dataworth fetch`."
        )
    is_new = not (project / ".git").exists()
    with _undone_on_failure(project, origins):
        (project / "data").mkdir(parents=True, exist_ok=True)
        for place, source in origins.copies.items():
            if not place.exists():
                _copy(source, place, reading)
        _write_files(project, settings, target)
        _start_version_control(project)
        keep_addresses(project, origins.database, origins.web)
        fetch_sources(project, settings)
    if call(project, "git", "ls-files", "data"):
        say("data/ is tracked already, and stays as it is.")
    elif not (project / "data.dvc").exists():
        call(project, *DVC, "add", "data")
    if is_new:
        names = [*_FIRST_COMMIT, *(pointer_of(place).as_posix() for place in imports)]
        changes = {name: whole(read_text(project / name)) for name in names}
        commit(project, "Start a dataworth project", changes)


def _copy(source: Path, place: Path, reading: DataSettings) -> None:
    if reading.embed:
        copy_with_images(source, place, reading)
    else:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, place)


@contextmanager
def _undone_on_failure(project: Path, origins: Origins) -> Iterator[None]:
    """So that the same command can be given again, with the query or the password corrected."""
    names = {name.partition("/")[0] for name in _FIRST_COMMIT} - {"data.dvc"}
    paths = [project / name for name in (*names, ".git", OWN_FOLDER, "data")]
    paths += [project, *origins.copies]
    new = [path for path in paths if not os.path.lexists(path)]
    try:
        yield
    except BaseException:
        for path in new:
            remove(path)
        raise


def _write_files(project: Path, settings: Settings, target: str | None) -> None:
    values = {f"{name}.{key}": value for name, section in settings for key, value in section}
    stages = files("dataworth.cli").joinpath("templates/stages.yaml").read_text()
    if is_pattern(settings.data.train):
        # DVC takes no pattern as a dependency.
        stages = stages.replace("      - ${data.train}\n", "")
    if settings.source.origins:
        stages = stages.replace("      - data\n", f"      - data\n      - {IMPORTS_FOLDER}\n")
    texts = {
        "params.yaml": commented_params({**values, "data.target": target}),
        "dvc.yaml": stages,
        ".dvcignore": "\n".join([*DVC_IGNORES, ""]),
        ".gitignore": "\n".join([*GIT_IGNORES, ""]),
    }
    for name, text in texts.items():
        if (project / name).exists():
            say(f"Kept the {name} that was there.")
        else:
            (project / name).write_text(text, encoding="utf-8")


def _start_version_control(project: Path) -> None:
    if not (project / ".git").exists():
        call(project, "git", "init", "--quiet")
    if not (project / ".dvc").exists():
        call(project, *DVC, "init", "--quiet")
        with (project / ".dvc" / "config").open("a") as config:
            config.write(DVC_CONFIG)
    ignored = project / ".dvcignore"
    if OWN_FOLDER not in ignored.read_text().splitlines():
        with ignored.open("a") as file:
            file.write(f"\n{OWN_FOLDER}\n")
