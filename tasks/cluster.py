"""A Dask cluster for one run: the user's, or worker processes of our own on loopback."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self

import cloudpickle
import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Nanny, Security
from distributed.comm import connect

from dataworth.base.errors import RunError
from dataworth.base.hashing import describe_version
from dataworth.services.dask_worker import HeldJob, ReleaseJobs, job_name, version_problem
from dataworth.services.gpus import gpu_environment, visible_gpus
from dataworth.services.model_code import ModelCode
from dataworth.services.prefect_server import LOOPBACK
from dataworth.services.worker_template import (
    PRELOAD,
    START_METHOD,
    WORKERS_ENVIRONMENT,
    worker_template,
)
from dataworth.settings.operations import ComputeSettings

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1
_MOST_WORKERS_UNASKED = 8
# Dask otherwise keeps its last thousand messages, and each holds a whole task.
_CONFIG = {"distributed.admin.low-level-log-length": 0}
_LOCAL_CONFIG = {
    "distributed.scheduler.allowed-failures": 10,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These watch for a dashboard that is not there, on the cores that the workers need.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.deploy.cluster-repr-interval": "10s",
    "distributed.worker.multiprocessing-method": START_METHOD,
    "distributed.nanny.pre-spawn-environ": WORKERS_ENVIRONMENT,
}


async def _greet(address: str) -> None:
    link = await connect(address, **Security().get_connection_args("client"))
    await link.close()


class _NannyWithGpu(Nanny):
    """Keeps a worker alive, and gives it, and any that replaces it, the same GPU."""

    def __init__(self, scheduler: str, name: int, gpus: list[str], **options: Any) -> None:
        super().__init__(scheduler, name=name, env=gpu_environment(gpus, name), **options)


class Cluster:
    """Starts in the background when asked to, or at the first shard that is not stored."""

    def __init__(self, compute: ComputeSettings, code: ModelCode) -> None:
        self._compute, self._code = compute, code
        self._resources = ExitStack()
        self._lock = threading.RLock()
        self._starting: Future[Client] | None = None
        self._held: dict[int, str] = {}  # by the thread of the stage that uses it
        self._n_threads, self._counted = 0, 0.0
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.closed = True
            if self._starting:
                self._starting.exception()
            self._resources.close()

    def start(self) -> Future[Client]:
        with self._lock:
            if self.closed:
                raise RunError("The run has stopped.")
            if self._starting is None:
                self._resources.enter_context(dask.config.set(_CONFIG))
                thread = self._resources.enter_context(ThreadPoolExecutor(1))
                self._starting = thread.submit(
                    self._join if self._compute.scheduler else self._start_locally
                )
            return self._starting

    @property
    def client(self) -> Client:
        return self.start().result()

    def n_threads(self) -> int:
        client = self.client
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._n_threads, self._counted = sum(client.nthreads().values()), time.monotonic()
        return self._n_threads

    def hold(self, job_key: str, job: Any) -> str:
        """Send a job to the workers unless they have it, and give the name that they know it by.

        It takes the place of this stage's last job, since each may hold a whole model.
        """
        name, stage = job_name(self.client.id, job_key), threading.get_ident()
        with self._lock:
            if self._held.get(stage) != name:
                self.let_go()
            if name not in self._held.values():
                plugin = HeldJob(name, cloudpickle.dumps(job), self._code)
                try:
                    self.client.register_plugin(plugin)
                except OSError:
                    # A worker died meanwhile. Its replacement gets the job from the scheduler.
                    self.client.register_plugin(plugin)
            self._held[stage] = name
        return name

    def let_go(self) -> None:
        """Take this stage's job off the workers, unless another stage uses it too."""
        with self._lock:
            name = self._held.pop(threading.get_ident(), None)
            if name and name not in self._held.values() and not self.closed:
                # A worker that has just died, or just joined, holds nothing.
                with suppress(OSError, KeyError):
                    self.client.unregister_worker_plugin(name)

    def _start_locally(self) -> Client:
        self._resources.enter_context(dask.config.set(_LOCAL_CONFIG))
        self._resources.enter_context(worker_template())
        cluster = LocalCluster(
            n_workers=self._compute.workers or min(CPU_COUNT, _MOST_WORKERS_UNASKED),
            threads_per_worker=1,
            worker_class=_NannyWithGpu,
            gpus=visible_gpus(),
            memory_limit=None,
            host=LOOPBACK,
            # A throwaway certificate: other users of this machine must not run code as us.
            security=True,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            preload=[PRELOAD],
        )
        self._resources.enter_context(cluster)
        return self._resources.enter_context(Client(cluster, set_as_default=False))

    def _join(self) -> Client:
        address = self._compute.scheduler
        try:
            # Dask's own timeout does not cover a port that accepts and then says nothing.
            asyncio.run(asyncio.wait_for(_greet(str(address)), _CONNECT_SECONDS))
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, RuntimeError) as error:
            raise RunError(
                f"The Dask scheduler at {address} is unreachable ({str(error) or 'no answer'}); "
                "start it, check Dask's TLS settings, or unset compute.scheduler."
            ) from error
        self._resources.enter_context(client)
        try:
            client.register_plugin(ReleaseJobs())
        except ImportError as error:
            raise RunError(
                f"The Dask scheduler at {address} lacks {describe_version()}; install it there."
            ) from error
        answers = client.run(version_problem, describe_version(), on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, ImportError | AttributeError):
                answer = f"lacks {describe_version()}; install it there"
            if isinstance(answer, str):
                raise RunError(f"The Dask worker {worker} {answer}.")
        return client
