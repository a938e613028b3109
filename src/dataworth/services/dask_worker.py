"""What lives on Dask's scheduler and workers while a run lasts."""

import pickle
import sys
import threading
from pathlib import Path
from typing import Any

import pyarrow as pa
from distributed import Scheduler, SchedulerPlugin, WorkerPlugin, get_worker

from dataworth.base.hashing import describe_version
from dataworth.services.model_code import ModelCode, imported_code, installed_release

_importing = threading.Lock()
_provided: dict[str, bytes] = {}


class HeldJob(WorkerPlugin):
    """A job's data. Dask sends a plugin once to each worker, those that join later included."""

    def __init__(self, name: str, pickled: bytes, code: ModelCode) -> None:
        self.name, self.size, self.code = name, len(pickled), code
        # Dask copies a plugin several times on its way.
        self.packed = pa.compress(pickled, "zstd", asbytes=True)
        self._job: Any = None

    @property
    def job(self) -> Any:
        # Left to the first shard: it may import torch, which would stall the worker's event loop.
        with _importing:
            if self.packed:
                _provide(self.code)
                self._job = pickle.loads(pa.decompress(self.packed, self.size, "zstd", True))
                self.packed = b""
            return self._job


def _provide(code: ModelCode) -> None:
    """Make the user's modules importable as the run has them, whatever this worker had before."""
    for library, release in code.releases.items():
        if (here := installed_release(library)) not in (release, None):
            raise ImportError(f"it has {library} {here}, and this run has {release}")
    if not code.sources or code.sources == _provided:
        return
    folder = Path(get_worker().local_directory) / "dataworth-modules"
    sys.path[:] = [entry for entry in sys.path if not Path(entry).is_relative_to(folder)]
    for name in [name for name in sys.modules if name.partition(".")[0] in code.packages]:
        del sys.modules[name]
    # A module that is here already may read files that lie beside it.
    modules = [path.partition(".")[0].removesuffix("/__init__") for path in code.sources]
    if imported_code(one.replace("/", ".") for one in modules).sources != code.sources:
        code.write(folder / code.digest())
        sys.path.insert(0, str(folder / code.digest()))
    _provided.clear()
    _provided.update(code.sources)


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
    """Why this worker cannot serve the run, as the end of a sentence."""
    if describe_version() == flows_version:
        return None
    return (
        f"has {describe_version()}, but this run has {flows_version}; "
        "install the same releases of dataworth and its libraries everywhere"
    )
