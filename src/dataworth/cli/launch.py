"""Runs the flow for the command line, unless its outputs are already there, and shows them."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from dataworth.base import published
from dataworth.base.errors import DISK_FULL, RunError, TrackingError
from dataworth.base.files import read_record
from dataworth.cli.terminal import complain, say
from dataworth.pipeline.outputs import exclusive
from dataworth.pipeline.plan import RunPlan, make_plan
from dataworth.pipeline.shielding import shield_users_files
from dataworth.services.imports import loading_libraries
from dataworth.services.prefect_server import Wait, loading_server
from dataworth.services.worker_template import worker_template
from dataworth.settings.root import Settings
from dataworth.tables.table import Dataset

_NEARLY_NO_BYTES = 2**20


def launch(settings: Settings) -> None:
    plan = make_plan(settings)
    try:
        _run_unless_done(plan)
    finally:
        shield_users_files(settings.output.folder)


def _run_unless_done(plan: RunPlan) -> None:
    if plan.is_done():
        complain("The data, the settings and the code are as in the last run.")
        _show(plan.settings.output.folder, with_changes=False)
        return
    # The server's libraries load on another core while the rows are read and checked.
    with loading_server(plan.settings.output.store_folder) as let_server_start:
        with loading_libraries():
            from dataworth.pipeline.compiling_ahead import compiling_ahead
            from dataworth.pipeline.preflight import checked_dataset

        with compiling_ahead(plan.steps):
            _run_and_show(plan, checked_dataset(plan), let_server_start)


def _run_and_show(plan: RunPlan, dataset: Dataset, let_server_start: Callable[[], Wait]) -> None:
    output = plan.settings.output
    try:
        with exclusive(output):
            _run_flow(plan, dataset, let_server_start())
    except Exception as error:
        if isinstance(error, TrackingError):
            _show(output.folder)
        # The databases of Prefect and MLflow each have words of their own for a full disk.
        folders = filter(Path.exists, (output.folder, output.store_folder))
        if any(shutil.disk_usage(folder).free < _NEARLY_NO_BYTES for folder in folders):
            raise RunError(DISK_FULL) from error
        raise
    _show(output.folder)


def _run_flow(plan: RunPlan, dataset: Dataset, wait_for_server: Wait) -> None:
    settings = plan.settings
    complain(f"Starting the flow on {settings.data.train}.")
    with loading_libraries():
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogHandler

        from dataworth.flows.pipeline import Prepared, pipeline
        from dataworth.flows.stages import warm_up

    # By now the server has left the other core to the workers' libraries.
    has_workers = plan.steps_for_workers() and not settings.compute.scheduler
    with worker_template() if has_workers else nullcontext():
        with loading_libraries():
            warm_up(plan)
        wait_for_server()
        try:
            shards = pipeline(settings.model_dump(mode="json"), Prepared(plan, dataset))
        finally:
            # Prefect has no public call that waits until its task records are sent.
            EventsWorker.drain_all(timeout=5)
            APILogHandler().flush()
    complain(f"Shards: {shards['computed']:,} computed, {shards['reused']:,} reused.")


def _news(out: Path) -> list[list[str]]:
    """What changed, and what declined. A run that finds nothing to do skips these imports."""
    from dataworth.pipeline.history import published_declines

    changes = read_record(out / published.CHANGES)
    since = (
        ["Since the last run:", *(f"  {line}" for line in changes["summary"])] if changes else []
    )
    return [since, [finding.text for finding in published_declines(out)]]


def _show(out: Path, with_changes: bool = True) -> None:
    record = read_record(out / published.RUN) or {}
    outcomes = record["stages"].values()
    paragraphs = [outcome["summary"] for outcome in outcomes]
    if with_changes:
        paragraphs += _news(out)
    paragraphs.append([f"Note: {note}" for outcome in outcomes for note in outcome["notes"]])
    paragraphs.append([f"The outputs are in {out}/; start with {out / 'index.html'}."])
    for paragraph in filter(None, paragraphs):
        for line in ("", *paragraph):
            say(line)
