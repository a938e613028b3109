"""Hands a round's shards to Dask, and each result to the store as it comes back."""

import queue
import time
from collections import deque
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4

import cloudpickle
from dask.task_spec import Task, TaskRef
from distributed import Future, KilledWorker
from distributed.comm import CommClosedError

from dataworth.base.errors import RunError
from dataworth.base.hashing import describe_version
from dataworth.base.logs import logger
from dataworth.base.words import describe_duration
from dataworth.compute.engine import Bundle, Shard, parts_of
from dataworth.pipeline.store import ShardStore
from dataworth.tasks.cluster import Cluster
from dataworth.tasks.shard import compute_shard, merge_results

_REPORT_SECONDS = 10


class Parcel(NamedTuple):
    """A shard, or a bundle of them, as it travels. It has one result."""

    parts: list[bytes]
    merge: bytes
    weight: float

    @classmethod
    def of(cls, shard: Shard) -> "Parcel":
        parts = parts_of(shard)
        merge = cloudpickle.dumps(shard.merge) if isinstance(shard, Bundle) else b""
        weight = sum(getattr(part, "weight", 1) for part in parts)
        return cls(list(map(cloudpickle.dumps, parts)), merge, max(weight, 1))


class Dispatch:
    """Computes `parcels` in their order, and stores each under its key."""

    def __init__(
        self, cluster: Cluster, store: ShardStore, label: str, parcels: dict[str, Parcel]
    ) -> None:
        self.cluster, self.store, self.label, self.parcels = cluster, store, label, parcels
        # Dask queues tasks that share a name, and gives each to the next thread that is free.
        self.name = f"{label}-{uuid4().hex}"
        self.waiting = deque(parcels)
        self.running: dict[Future, str] = {}
        self.finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self.done: list[Parcel] = []
        self.started = self.reported = time.monotonic()

    def run(self, job_name: str) -> None:
        try:
            while self.waiting or self.running:
                finished = self._take_finished() if self.running else []
                # Before the results are fetched, since a worker may be waiting.
                if all(future.status == "finished" for future in finished):
                    self._top_up(job_name, len(finished))
                self._store(finished)
                if time.monotonic() - self.reported > _REPORT_SECONDS:
                    self._report()
        except KilledWorker as error:
            raise RunError(
                f"One shard of {self.label} killed worker after worker, most likely for lack of "
                "memory; lower compute.workers and run again."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise RunError("The Dask scheduler went away; run again to resume.") from error
        finally:
            for future in self.running:
                future.release()

    def _take_finished(self) -> list[Future]:
        finished = []
        with suppress(queue.Empty):
            finished.append(self.finished.get(timeout=1))
            while True:
                finished.append(self.finished.get_nowait())
        return finished

    def _top_up(self, job_name: str, n_finished: int) -> None:
        n_threads = max(self.cluster.n_threads(), 1)
        while self.waiting:
            # A spare for each thread saves it the round trip. Near the end there are none, since
            # a spare might wait behind a busy thread while another has nothing to do.
            n_wanted = n_threads * (2 if len(self.waiting) > 2 * n_threads else 1)
            if len(self.running) - n_finished >= n_wanted:
                return
            self._submit(job_name, self.waiting.popleft())

    def _submit(self, job_name: str, key: str) -> None:
        parcel, version = self.parcels[key], describe_version()
        tasks = [
            Task((f"shard-{self.name}", key, at), compute_shard, job_name, part, version)
            for at, part in enumerate(parcel.parts)
        ]
        if parcel.merge:
            results = [TaskRef(task.key) for task in tasks]
            name = (f"merge-{self.name}", key)
            tasks.append(Task(name, merge_results, parcel.merge, version, *results))
        graph = {task.key: task for task in tasks}
        # Without a timeout, Dask ranks all that comes earlier above all that comes later.
        future = self.cluster.client.get(graph, tasks[-1].key, sync=False, fifo_timeout=0)
        self.running[future] = key
        future.add_done_callback(self.finished.put)

    def _store(self, finished: list[Future]) -> None:
        for future in finished:
            arrays = future.result()
            self.store.write(key := self.running.pop(future), arrays)
            future.release()
            self.done.append(self.parcels[key])

    def _report(self) -> None:
        self.reported = time.monotonic()
        both = self.done, self.parcels.values()
        n_done, n_all = (sum(len(parcel.parts) for parcel in some) for some in both)
        if not self.cluster.n_threads():
            logger.info("%s: waiting for a Dask worker to join.", self.label)
        elif 0 < n_done < n_all:
            done, whole = (sum(parcel.weight for parcel in some) for some in both)
            left = describe_duration((self.reported - self.started) * (whole - done) / done)
            logger.info(f"{self.label}: {n_done} of {n_all} shards; {left} left in this round.")
