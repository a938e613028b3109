"""What lives on Dask's scheduler and workers while a run lasts."""

import pickle
from functools import cached_property
from typing import Any

from distributed import Scheduler, SchedulerPlugin, WorkerPlugin

from dataworth.base.hashing import describe_version
from dataworth.services.prefect_server import api_problem


class HeldJob(WorkerPlugin):
    """A job's data. Dask sends a plugin once to each worker, those that join later included."""

    def __init__(self, name: str, pickled: bytes) -> None:
        self.name, self.pickled = name, pickled

    @cached_property
    def job(self) -> Any:
        # Left to the first shard: it may import torch, which would stall the worker's event loop.
        return pickle.loads(self.pickled)


class ReleaseJobs(SchedulerPlugin):
    """Takes a run's data off the workers when it disconnects, also after SIGKILL."""

    name = "dataworth-release-jobs"
    idempotent = True

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for name in list(scheduler.worker_plugins):
            if name.startswith(job_name(client, "")):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def job_name(client: str, job_key: str) -> str:
    return f"dataworth-{client}-{job_key}"


def version_problem(flows_version: str) -> str | None:
    if describe_version() == flows_version:
        return None
    return (
        f"has {describe_version()}, but this run has {flows_version}; "
        "install the same releases of dataworth and its libraries everywhere"
    )


def worker_problem(flows_version: str, api_url: str) -> str | None:
    """Why this worker cannot serve the run, as the end of a sentence."""
    if problem := version_problem(flows_version):
        return problem
    if problem := api_problem(api_url):
        return (
            f"cannot reach the Prefect API at {api_url} ({problem}); "
            "set PREFECT_API_URL to a server that every worker can reach"
        )
    return None
