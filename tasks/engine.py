"""The flow's engine: one Prefect task carries a round's shards to Dask, and results are stored."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pickle import PicklingError
from typing import Any

import cloudpickle
import joblib
from prefect.utilities.annotations import opaque

from dataworth.base.hashing import code_version, json_hash
from dataworth.base.logs import logger
from dataworth.base.words import describe_duration
from dataworth.compute.engine import Arrays, Engine, Shard
from dataworth.compute.progress import Progress
from dataworth.pipeline.store import ShardStore
from dataworth.tasks.cluster import Cluster
from dataworth.tasks.dispatch import Dispatch, Parcel
from dataworth.tasks.stage import uncached_task


@uncached_task
def take_step(step: Callable[[], Any]) -> Any:
    return opaque(step())


def _as_task(name: str) -> Callable[[Callable[[], Any]], Any]:
    """A function that calls a step as a Prefect task of this name."""
    task = take_step.with_options(name=name)
    return lambda step: task(step).unwrap()


class Shards:
    """Runs shards for all the stages of one flow run, and counts them."""

    def __init__(self, cluster: Cluster, store: ShardStore, salt: str | None) -> None:
        self.cluster, self.store, self.salt = cluster, store, salt
        self.n_computed = self.n_reused = 0
        self._counting = threading.Lock()

    def engine(self, label: str) -> Engine:
        return Engine(
            run_shards=_Runner(self, label),
            on_round=partial(_report_round, label),
            plan=_as_task(f"plan-{label}"),
            aggregate=_as_task(f"aggregate-{label}"),
            for_method=self.engine if label == "auto" else None,
        )

    def count(self, n_computed: int, n_reused: int) -> None:
        with self._counting:
            self.n_computed += n_computed
            self.n_reused += n_reused


class _Runner:
    """The `run_shards` of one piece of work."""

    def __init__(self, owner: Shards, label: str) -> None:
        self.owner, self.label, self.as_task = owner, label, _as_task(f"shard-{label}")
        self.last_job: tuple[Any, str] | None = None

    def __call__(self, job: Any, shards: Sequence[Shard]) -> Iterator[Arrays]:
        job_key, parcels = self._job_key(job), list(map(Parcel.of, shards))
        keyed = [(_parcel_key(job_key, parcel), parcel) for parcel in parcels]
        compute = partial(self._compute, job_key, job)
        missing = {key: parcel for key, parcel in keyed if key not in self.owner.store}
        if missing:
            compute(missing)
        return (self._read(key, parcel, key in missing, compute) for key, parcel in keyed)

    def _job_key(self, job: Any) -> str:
        """Workers would idle while a large job was hashed again for each round."""
        last = self.last_job
        if last is None or last[0] is not job:
            last = self.last_job = job, json_hash(code_version(), self.owner.salt, _job_hash(job))
        return last[1]

    def _compute(self, job_key: str, job: Any, parcels: dict[str, Parcel]) -> None:
        cluster = self.owner.cluster
        dispatch = Dispatch(cluster, self.owner.store, self.label, parcels)
        self.as_task(lambda: dispatch.run(cluster.hold(job_key, job)))
        self.owner.count(sum(len(parcel.parts) for parcel in parcels.values()), 0)

    def _read(
        self, key: str, parcel: Parcel, is_new: bool, compute: Callable[[dict[str, Parcel]], None]
    ) -> Arrays:
        while (arrays := self.owner.store.read(key)) is None:
            compute({key: parcel})
            is_new = True
        self.owner.count(0, 0 if is_new else len(parcel.parts))
        return arrays


def _parcel_key(job_key: str, parcel: Parcel) -> str:
    # Each pickle marks its own end, so the joined bytes can be read in one way only.
    return hashlib.sha256(b"".join([job_key.encode(), parcel.merge, *parcel.parts])).hexdigest()


def _job_hash(job: Any) -> str:
    try:
        return joblib.hash(job, "sha1")
    except PicklingError:
        # A user's model may hold a lambda. Equal ones can pickle apart, which only costs a reuse.
        return joblib.hash(cloudpickle.dumps(job), "sha1")


def _report_round(label: str, progress: Progress) -> None:
    left = progress.seconds_left
    wait = f"; about {describe_duration(left)} left" if left >= 1 else ""
    logger.info(
        f"{label}: round {progress.round}, precision {progress.precision:.3f} after "
        f"{progress.n_fits:,} {progress.unit}{wait}."
    )
