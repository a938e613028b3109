"""The flow's engine: shards run as Prefect tasks on Dask, and are stored as they finish."""

import contextvars
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from pickle import PicklingError
from typing import Any
from uuid import uuid4

import cloudpickle
import joblib
from distributed import Future, KilledWorker
from prefect.context import SettingsContext, get_settings_context
from prefect.settings import Profile
from prefect.utilities.annotations import opaque

from dataworth.base.errors import RunError
from dataworth.base.hashing import code_version, describe_version, json_hash
from dataworth.base.logs import logger
from dataworth.base.words import describe_duration
from dataworth.compute.engine import Arrays, Engine, Shard
from dataworth.compute.progress import Progress
from dataworth.pipeline.store import ShardStore
from dataworth.tasks.cluster import Cluster
from dataworth.tasks.shard import compute_shard
from dataworth.tasks.stage import uncached_task

_REPORT_SECONDS = 10


@uncached_task
def plan_shards(step: Callable[[], Any]) -> Any:
    return opaque(step())


@uncached_task
def aggregate(step: Callable[[], Any]) -> Any:
    return step()


class _SettingsAsTheyAre(SettingsContext):
    """Prefect sends its settings with each task as a dict, which the worker validates again.

    That is most of what a task costs on both sides. The object itself needs no validation.
    """

    def serialize(self, include_secrets: bool = True) -> dict[str, Any]:
        return {"profile": Profile(name=self.profile.name), "settings": self.settings}


class Shards:
    """Runs shards for all the stages of one flow run. Make it in the flow, outside any task."""

    def __init__(self, cluster: Cluster, store: ShardStore, salt: str | None) -> None:
        self.cluster, self.store, self._salt = cluster, store, salt
        self.n_computed = self.n_reused = 0
        # Prefect ships the calling task's arguments with each task, and a stage's hold the data.
        with _SettingsAsTheyAre(**dict(get_settings_context())):
            self._flow_context = contextvars.copy_context()

    def engine(self, label: str) -> Engine:
        return Engine(
            run_shards=lambda job, shards: iter(_Batch(self, label, job, shards)),
            on_round=partial(_report_round, label),
            plan=lambda step: plan_shards.with_options(name=f"plan-{label}")(step).unwrap(),
            aggregate=aggregate.with_options(name=f"aggregate-{label}"),
            for_method=self.engine if label == "auto" else None,
        )

    def job_key(self, job: Any) -> str:
        return json_hash(code_version(), self._salt, _content_hash(job))

    def submit(self, task: Any, job_name: str, shard: Shard) -> Future:
        return self._flow_context.copy().run(
            self.cluster.client.submit,
            task,
            job_name,
            cloudpickle.dumps(shard),
            describe_version(),
            key=f"{task.name}-{uuid4().hex}",
        )


def _content_hash(work: Any) -> str:
    try:
        return joblib.hash(work, "sha1")
    except PicklingError:
        # A user's model may hold a lambda. Equal ones can pickle apart, which only costs a reuse.
        return joblib.hash(cloudpickle.dumps(work), "sha1")


class _Batch:
    """Keeps the workers just busy, so that memory and the work that a kill loses stay small."""

    def __init__(self, owner: Shards, label: str, job: Any, shards: Sequence[Shard]) -> None:
        self.owner, self.label, self.job = owner, label, job
        self.task = compute_shard.with_options(name=f"shard-{label}")
        self.job_key = owner.job_key(job)
        self.shards = [(json_hash(self.job_key, _content_hash(s)), s) for s in shards]
        self.waiting = deque(
            pair for pair in dict(self.shards).items() if pair[0] not in owner.store
        )
        self.missing = {key for key, _ in self.waiting}
        self.running: dict[Future, str] = {}
        self.finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self.n_done = 0
        self.started = self.reported = time.monotonic()

    def __iter__(self) -> Iterator[Arrays]:
        for key, shard in self.shards:
            while (arrays := self.owner.store.read(key)) is None:
                if key not in self.missing or not (self.waiting or self.running):
                    self.missing.add(key)
                    self.waiting.appendleft((key, shard))
                self._advance()
            self.owner.n_reused += key not in self.missing
            yield arrays

    def _advance(self) -> None:
        n_threads = self.owner.cluster.n_threads()
        # One more than each thread runs, so that none waits for the round trip.
        while self.waiting and len(self.running) < 2 * max(n_threads, 1):
            key, shard = self.waiting.popleft()
            future = self.owner.submit(self.task, self._job_name(), shard)
            self.running[future] = key
            future.add_done_callback(self.finished.put)
        try:
            self._store(self.finished.get(timeout=1))
            while not self.finished.empty():
                self._store(self.finished.get())
        except queue.Empty:
            pass
        if time.monotonic() - self.reported > _REPORT_SECONDS:
            self._report(n_threads)

    def _job_name(self) -> str:
        return self.owner.cluster.hold(self.job_key, self.job)

    def _store(self, future: Future) -> None:
        try:
            arrays = future.result()
        except KilledWorker as error:
            raise RunError(
                f"One shard of {self.label} killed worker after worker, most likely for lack of "
                "memory; lower compute.workers and run again."
            ) from error
        except CancelledError as error:
            raise RunError("The Dask scheduler went away; run again to resume.") from error
        self.owner.store.write(self.running.pop(future), arrays)
        future.release()
        self.owner.n_computed += 1
        self.n_done += 1

    def _report(self, n_threads: int) -> None:
        self.reported = time.monotonic()
        n_left = len(self.waiting) + len(self.running)
        if not n_threads:
            logger.info("%s: waiting for a Dask worker to join.", self.label)
        elif self.n_done and n_left:
            left = describe_duration((self.reported - self.started) * n_left / self.n_done)
            total = self.n_done + n_left
            logger.info(
                f"{self.label}: {self.n_done} of {total} shards; {left} left in this round."
            )


def _report_round(label: str, progress: Progress) -> None:
    left = progress.seconds_left
    logger.info(
        f"{label}: round {progress.round}, precision {progress.precision:.3f} after "
        f"{progress.n_fits:,} fits{f'; about {describe_duration(left)} left' if left >= 1 else ''}."
    )
