"""`dataworth init`."""

import os
import shlex
import shutil
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dataworth.base.errors import InputError
from dataworth.cli.options import (
    Assignments,
    Budget,
    Id,
    Protected,
    Provider,
    SplitBy,
    Target,
    Time,
    Weight,
)
from dataworth.cli.terminal import say
from dataworth.services.commits import commit
from dataworth.services.dvc_project import (
    DVC,
    DVC_CONFIG,
    DVC_IGNORES,
    GIT_IGNORES,
    call,
    read_text,
)
from dataworth.services.own_changes import whole

if TYPE_CHECKING:
    from dataworth.settings.data import DataSettings

_FIRST_COMMIT = (
    ".dvc/.gitignore",
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
    "data.dvc",
    "dvc.yaml",
    "params.yaml",
)


def init(
    project: Annotated[Path, typer.Argument(help="The project's folder.")] = Path(),
    train: Annotated[
        Path | None, typer.Option(help="A table or a folder of them, to copy into data/.")
    ] = None,
    target: Target = None,
    valid: Annotated[Path | None, typer.Option(help="Validation rows, to copy too.")] = None,
    test: Annotated[Path | None, typer.Option(help="Test rows, to copy too.")] = None,
    id: Id = None,
    provider: Provider = None,
    time: Time = None,
    split_by: SplitBy = None,
    weight: Weight = None,
    budget: Budget = None,
    protected: Protected = None,
    assignments: Assignments = None,
) -> None:
    """Make a project of your own, with params.yaml, dvc.yaml, git and DVC. Overwrites nothing."""
    from dataworth.cli.copying import copy_with_images
    from dataworth.settings.loading import load_settings, parse_assignment
    from dataworth.settings.operations import OWN_FOLDER
    from dataworth.settings.template import commented_params
    from dataworth.tables.formats.files import is_pattern

    if project.is_file():
        raise InputError(f"{project} is a file; name a folder for the project.")
    sources = {"train": train, "valid": valid, "test": test}
    chosen: dict[str, Any] = {
        "data.train": "data/train",
        "data.target": target,
        "data.id": id,
        "data.provider": provider,
        "data.time": time,
        "data.split_by": split_by,
        "data.weight": weight,
        "payout.budget": budget,
        "audit.protected": protected or [],
        "output.store": OWN_FOLDER,
        **(assigned := dict(map(parse_assignment, assignments or []))),
    }
    # Refuses a bad setting before anything is written. The target may be filled in later.
    target_or_not = {"data.target": chosen["data.target"] or "?"}
    reading = load_settings(None, chosen | target_or_not).data
    places = {name: _place(project, name, at, reading) for name, at in sources.items() if at}
    chosen |= {f"data.{name}": place.relative_to(project) for name, place in places.items()}
    chosen |= assigned | _embedding_settings(reading, project, places)
    checked = load_settings(None, chosen | target_or_not)

    (project / "data").mkdir(parents=True, exist_ok=True)
    for name, place in places.items():
        if not (source := sources[name]) or place.exists():
            continue
        if reading.embed:
            copy_with_images(source, place, reading)
        else:
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, place)
    if not train:
        (project / "data" / "train").mkdir(exist_ok=True)
    values = {f"{name}.{key}": value for name, section in checked for key, value in section}
    texts = {
        "params.yaml": commented_params({**values, "data.target": chosen["data.target"]}),
        "dvc.yaml": files("dataworth.cli").joinpath("templates/stages.yaml").read_text(),
        ".dvcignore": "\n".join([*DVC_IGNORES, ""]),
        ".gitignore": "\n".join([*GIT_IGNORES, ""]),
    }
    if is_pattern(checked.data.train):
        # DVC takes no pattern as a dependency.
        texts["dvc.yaml"] = texts["dvc.yaml"].replace("      - ${data.train}\n", "")
    for name, text in texts.items():
        if (project / name).exists():
            say(f"Kept the {name} that was there.")
        else:
            (project / name).write_text(text, encoding="utf-8")
    _put_under_version_control(project, ignoring=OWN_FOLDER)

    say(f"The project is in {project}. Next:")
    if not train:
        say(f"  put your tables in {project / 'data' / 'train'}, one file a provider;")
    if not chosen["data.target"]:
        say(f"  set data.target in {project / 'params.yaml'};")
    say(f"  cd {shlex.quote(str(project))} && dvc repro")


def _embedding_settings(
    reading: "DataSettings", project: Path, places: dict[str, Path]
) -> dict[str, Any]:
    """A model's folder as the project will find it. Copied images lie beside their table."""
    models = {
        column: os.path.relpath(model, project) if Path(model).is_dir() else model
        for column, model in reading.embed.items()
    }
    is_copied = places and not any(map(Path.exists, places.values()))
    return {"data.embed": models} | ({"data.image_folder": None} if is_copied else {})


def _place(project: Path, name: str, source: Path, reading: "DataSettings") -> Path:
    """Where in data/ a table is, or will be copied to."""
    from dataworth.cli.copying import images_to_copy
    from dataworth.tables.formats.files import is_pattern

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


def _put_under_version_control(project: Path, ignoring: str) -> None:
    is_new = not (project / ".git").exists()
    if is_new:
        call(project, "git", "init", "--quiet")
    if not (project / ".dvc").exists():
        call(project, *DVC, "init", "--quiet")
        with (project / ".dvc" / "config").open("a") as config:
            config.write(DVC_CONFIG)
    ignored = project / ".dvcignore"
    if ignoring not in ignored.read_text().splitlines():
        with ignored.open("a") as file:
            file.write(f"\n{ignoring}\n")
    if call(project, "git", "ls-files", "data"):
        say("data/ is tracked already, and stays as it is.")
    elif not (project / "data.dvc").exists():
        call(project, *DVC, "add", "data")
    if is_new:
        changes = {name: whole(read_text(project / name)) for name in _FIRST_COMMIT}
        commit(project, "Start a dataworth project", changes)
