"""`dataworth serve`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dataworth.base.errors import InputError, RunError
from dataworth.cli.options import Project
from dataworth.cli.terminal import say

if TYPE_CHECKING:
    from dataworth.settings.root import Settings


def serve(
    project: Project = Path(),
    cron: Annotated[str | None, typer.Option(help="A schedule, such as '0 2 * * *', UTC.")] = None,
    interval: Annotated[float | None, typer.Option(help="Seconds between ticks.")] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port of Prefect's UI; 0 is any free one.")
    ] = 0,
) -> None:
    """Run the project again whenever a scheduled tick finds its data or settings changed."""
    from dataworth.services.signals import run_stoppably
    from dataworth.settings.loading import load_settings

    if not (project / "dvc.yaml").is_file():
        raise InputError(
            f"{project / 'dvc.yaml'} is missing; make a project with `dataworth init`."
        )
    flags: dict[str, Any] = {"schedule.cron": cron, "schedule.interval": interval}
    given = cron is not None or interval is not None
    settings = load_settings(project / "params.yaml", flags if given else {})
    run_stoppably(
        lambda: _serve(project.resolve(), settings, port),
        "Run `dataworth serve` again to resume; finished shards are kept.",
        status=0,
    )


def _serve(project: Path, settings: "Settings", port: int) -> None:
    from filelock import FileLock, Timeout

    from dataworth.pipeline.outputs import make_private
    from dataworth.services.prefect_server import prefect_server

    store, is_own = settings.output.store_folder, not os.environ.get("PREFECT_API_URL")
    make_private(store)
    lock = FileLock(store / "serve.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise RunError(f"{project} is being served already; stop that process first.") from None
    with lock, prefect_server(store, port, lasting=True) as wait_for_server:
        from prefect.settings import get_current_settings

        from dataworth.flows.schedule import serve_project

        def announce() -> None:
            say(f"Serving {project}. Ctrl-C stops it.")
            say(f"Prefect's UI: {get_current_settings().ui_url}")
            if is_own:
                say(f"Its password: {os.environ['PREFECT_API_AUTH_STRING']}")

        serve_project(project, settings.schedule, wait_for_server, announce)
