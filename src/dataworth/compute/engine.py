"""Where shards run. The library uses joblib; the flow brings an engine of its own."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from dataworth.compute.progress import Progress, log_progress

Arrays = dict[str, np.ndarray]
Merge = Callable[[Iterable[Arrays]], Arrays]

# Sending a shard and storing its result take about 10 ms, so it holds about a second of work.
SHARD_SECONDS = 1.0
# Beyond so many shards, their number and their length grow alike, up to the longest.
MANY_SHARDS, LONGEST_SHARD_SECONDS = 256, 30.0


class Shard(Protocol):
    """A small, frozen description of work. Its result depends on it and on the job alone.

    Where shards differ in length, a `weight` in proportion to it improves the time left.
    """

    def run(self, job: Any) -> Arrays: ...


@dataclass(frozen=True)
class Bundle:
    """Shards with one result between them. An engine runs them side by side, and merges in order.

    `merge` must leave the results that it is given unchanged.
    """

    parts: tuple[Shard, ...]
    merge: Merge

    def run(self, job: Any) -> Arrays:
        return self.merge(part.run(job) for part in self.parts)


def parts_of(shard: Shard) -> tuple[Shard, ...]:
    return shard.parts if isinstance(shard, Bundle) else (shard,)


def _call(step: Callable[[], Any]) -> Any:
    return step()


@dataclass(frozen=True)
class Engine:
    """`run_shards(job, shards)` yields each shard's result, in the shards' order.

    A job must not change once shards have run on it.

    `plan` and `aggregate` are each handed a step of a round to call, so that an orchestrator can
    record it. The aggregation step is the one that consumes the round's results.
    `for_method` gives the engine under the name of the method that `auto` chose.
    """

    run_shards: Callable[[Any, Sequence[Shard]], Iterator[Arrays]]
    on_round: Callable[[Progress], None] = log_progress
    plan: Callable[[Callable[[], Any]], Any] = _call
    aggregate: Callable[[Callable[[], Any]], Any] = _call
    for_method: Callable[[str], "Engine"] | None = None


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the pools is slow, and only an import can add one."""
    return ThreadpoolController()


def one_thread() -> Any:
    """A context in which BLAS and OpenMP use one thread, so sums have one order everywhere."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def run_shard(job: Any, shard: Shard) -> Arrays:
    with one_thread():
        return shard.run(job)


def count_shards(seconds: float) -> int:
    """How many shards to cut this many estimated seconds into, so that two workers end level."""
    if seconds <= 2 * SHARD_SECONDS:
        return 1 if seconds < SHARD_SECONDS / 10 else 2
    short = seconds / SHARD_SECONDS
    count = min(short, max(np.sqrt(MANY_SHARDS * short), seconds / LONGEST_SHARD_SECONDS))
    return 4 * int(np.ceil(count / 4))


def _run_under(config: dict[str, Any], job: Any, shard: Shard) -> Arrays:
    """No other thread or process inherits scikit-learn's configuration, which a model may need."""
    from sklearn import config_context

    with config_context(**config):
        return run_shard(job, shard)


def _run_locally(
    n_jobs: int | None, threads: bool, job: Any, shards: Sequence[Shard]
) -> Iterator[Arrays]:
    parts = [part for shard in shards for part in parts_of(shard)]
    if len(parts) == 1 or effective_n_jobs(n_jobs) == 1:
        yield from (run_shard(job, shard) for shard in shards)
        return
    from sklearn import get_config

    pool = Parallel(n_jobs, prefer="threads" if threads else "processes", return_as="generator")
    config = get_config()
    # Held here too, or one thread would lift the limit under another.
    with one_thread():
        results = pool(delayed(_run_under)(config, job, part) for part in parts)
        for shard in shards:
            own = islice(results, len(parts_of(shard)))
            yield shard.merge(own) if isinstance(shard, Bundle) else next(own)
        # The pool closes only when it is asked for more than it has.
        next(results, None)


def local_engine(n_jobs: int | None = None, threads: bool = False) -> Engine:
    """Run shards with joblib. `threads` suits jobs that release the GIL."""
    return Engine(partial(_run_locally, n_jobs, threads))
