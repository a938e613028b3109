"""Serves the refresh flow as a Prefect deployment."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from dataworth.base.errors import InputError
from dataworth.base.hashing import json_hash
from dataworth.flows.cancelling import retire
from dataworth.flows.refresh import refresh
from dataworth.services.signals import on_stop
from dataworth.settings.operations import ScheduleSettings

_HOUR = 3600


def serve_project(
    project: Path,
    schedule: ScheduleSettings,
    wait_for_server: Callable[[], None],
    announce: Callable[[], None],
) -> None:
    """Tick once now, and then on the schedule, one at a time, until the process is stopped."""
    interval = None if schedule.cron else schedule.interval or _HOUR
    poll = min(interval or _HOUR, get_current_settings().runner.poll_frequency)
    runner = Runner(limit=1, query_seconds=poll, prefetch_seconds=0)
    try:
        deployment: Any = refresh.to_deployment(
            # Two projects of one name may share a server.
            name=f"{''.join(filter(str.isalnum, project.name))}-{json_hash(str(project))[:6]}",
            cron=schedule.cron,
            interval=interval,
            paused=False,
            parameters={"project": str(project)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError as error:
        raise InputError(
            f"schedule.cron cannot be {schedule.cron!r}; give five fields, such as '0 2 * * *'."
        ) from error
    wait_for_server()
    deployment_id: Any = runner.add_deployment(deployment)
    with get_client(sync_client=True) as client:
        client.resume_deployment(deployment_id)
        client.create_flow_run_from_deployment(deployment_id)
    with on_stop(partial(retire, deployment_id)):
        announce()
        asyncio.run(runner.start())
