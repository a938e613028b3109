"""`dataworth init`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from dataworth.base.errors import InputError
from dataworth.cli.options import (
    Assignments,
    Budget,
    Database,
    Id,
    Protected,
    Provider,
    SplitBy,
    Target,
    Time,
    Weight,
)
from dataworth.cli.terminal import say


def init(
    project: Annotated[Path, typer.Argument(help="The project's folder.")] = Path(),
    train: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="A table or a folder of them, to copy into data/; or a URL, a SQL query or a "
            ".sql file, which each tick fetches anew.",
        ),
    ] = None,
    target: Target = None,
    valid: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Validation rows, likewise.")
    ] = None,
    test: Annotated[str | None, typer.Option(metavar="SOURCE", help="Test rows, likewise.")] = None,
    database: Database = None,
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
    from dataworth.cli.origins import embedding_settings, read_origins
    from dataworth.cli.scaffolding import make_project
    from dataworth.settings.loading import load_settings, parse_assignment
    from dataworth.settings.operations import OWN_FOLDER

    if project.is_file():
        raise InputError(f"{project} is a file; name a folder for the project.")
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
    given = load_settings(None, chosen | target_or_not)
    reading = given.data
    tables = {
        name: one for name, one in {"train": train, "valid": valid, "test": test}.items() if one
    }
    origins = read_origins(project, tables, given.source.origins, database, reading)
    chosen |= origins.places | assigned | origins.sources
    chosen |= embedding_settings(reading, project, origins.copies)
    settings = load_settings(None, chosen | target_or_not)
    make_project(project, settings, chosen["data.target"], origins, reading)

    say(f"The project is in {project}. Next:")
    if not (train or settings.source.train):
        (project / "data" / "train").mkdir(exist_ok=True)
        say(f"  put your tables in {project / 'data' / 'train'}, one file a provider;")
    if not chosen["data.target"]:
        say(f"  set data.target in {project / 'params.yaml'};")
    say(f"  cd {shlex.quote(str(project))} && dvc repro")
