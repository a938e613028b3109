"""`dataworth ui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from dataworth.base.errors import InputError
from dataworth.cli.options import PARAMS, Params
from dataworth.cli.terminal import say


def ui(
    params: Params = None,
    out: Annotated[Path | None, typer.Option(help="The --out folder of the runs.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on loopback.")] = 5000,
) -> None:
    """Open MLflow's UI on the runs logged so far."""
    from dataworth.services.mlflow_store import (
        open_own_database,
        tracking_database,
        tracking_uri,
        users_uri,
    )
    from dataworth.services.prefect_server import LOOPBACK
    from dataworth.settings.loading import load_settings
    from dataworth.settings.operations import OutputSettings

    output = OutputSettings(folder=out) if out else load_settings(params or PARAMS).output
    uri, database = tracking_uri(output.store_folder), tracking_database(output.store_folder)
    if uri.startswith(("http:", "https:")):
        say("The runs are on your own MLflow server: open MLFLOW_TRACKING_URI in a browser.")
        return
    if not users_uri() and not database.exists():
        raise InputError(f"No run is logged in {database.parent}; do `dataworth run` first.")
    open_own_database(output.store_folder)
    say(f"MLflow's UI is starting at http://{LOOPBACK}:{port}. Ctrl-C stops it.")
    server = ["server", "--backend-store-uri", uri, "--no-serve-artifacts", "--workers", "1"]
    os.execve(
        sys.executable,
        [sys.executable, "-P", "-m", "mlflow", *server, "--host", LOOPBACK, "--port", str(port)],
        {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ},
    )
