"""`dataworth fetch`."""

from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from dataworth.base.errors import InputError
from dataworth.cli.options import PARAMS, Database, Project
from dataworth.cli.terminal import say

Address = Annotated[
    str | None, typer.Option(metavar="URL", help="A new web address for this table, kept from git.")
]


def fetch(
    project: Project = Path(),
    database: Database = None,
    train: Address = None,
    valid: Address = None,
    test: Address = None,
) -> None:
    """Bring the tables that come from a query or a URL up to date, as each tick does."""
    from dataworth.pipeline.fetching import fetch_sources
    from dataworth.services import credentials
    from dataworth.settings.loading import load_settings

    if not (project / ".dvc").is_dir():
        raise InputError(f"{project} is no DVC project; make one with `dataworth init`.")
    database = database and credentials.checked_database_url(database)
    with chdir(project):
        settings = load_settings(PARAMS)
    if not (origins := settings.source.origins):
        raise InputError(f"Nothing is to be fetched; set source.train in {project / PARAMS}.")
    web = {name: url for name, url in {"train": train, "valid": valid, "test": test}.items() if url}
    for table, address in web.items():
        if not credentials.is_web_address(address):
            raise InputError(f"--{table} takes a web address; set any other in source.{table}.")
        if origins.get(table) != (remote := credentials.remote_url(table)):
            raise InputError(f"To fetch from a web address, first set source.{table} to {remote}.")
    credentials.keep_addresses(project, database, web)
    fresh = fetch_sources(project, settings)
    say(f"Fetched {', '.join(map(str, fresh))}." if fresh else "The tables are up to date.")
