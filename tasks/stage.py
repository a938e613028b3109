"""A stage as a Prefect task."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State

from dataworth.pipeline.running import run_step

# Prefect's own cache keys on a path rather than on a file's content, and stores pickles.
uncached_task = task(cache_policy=NO_CACHE, persist_result=False)


@uncached_task
def run_stage(plan: Any, run: Any, name: str, cluster: Any) -> State | None:
    has_run = run_step(plan, run, plan.steps[name])
    cluster.let_go()
    return None if has_run else Completed(name="Cached")
