"""The order of the stages."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from prefect import Task
from prefect.futures import PrefectFuture, as_completed
from prefect.runtime import flow_run

from dataworth.compute.engine import one_thread
from dataworth.flows.cancelling import cancel
from dataworth.pipeline.context import Run
from dataworth.pipeline.outputs import exclusive
from dataworth.pipeline.plan import RunPlan, make_plan, model_identity
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.results import read_result
from dataworth.pipeline.stages.audit import audit
from dataworth.pipeline.stages.clean import clean
from dataworth.pipeline.stages.collect import collect
from dataworth.pipeline.stages.ingest import ingest
from dataworth.pipeline.stages.pay import pay
from dataworth.pipeline.stages.train import train
from dataworth.pipeline.stages.value import value
from dataworth.pipeline.store import ShardStore, prune, stored_outcome
from dataworth.services.signals import on_stop
from dataworth.settings.root import Settings
from dataworth.tasks.cluster import Cluster
from dataworth.tasks.engine import Shards
from dataworth.tasks.publish import publish_outputs


def warm_up(plan: RunPlan) -> None:
    """Load what the stages will need. It takes no Prefect server, so can overlap one's start."""
    if plan.owes_log():
        from dataworth.tasks.track import create_own_database

        # Trouble with MLflow must not cost the results. Logging meets it again, and reports it.
        with suppress(Exception):
            create_own_database(plan.settings.output.store_folder)
        if stored_outcome(plan.folder("train")) is None:
            import skops.io  # noqa: F401


def run_stages(settings: Settings) -> dict[str, int]:
    plan, store, started = make_plan(settings), settings.output.store_folder, time.time()
    dataset = checked_dataset(plan)
    with exclusive(settings.output), on_stop(partial(cancel, flow_run.id)), one_thread():
        try:
            with Cluster(settings.compute) as cluster:
                shards = Shards(cluster, ShardStore(store), salt=model_identity(settings))
                run = Run(settings, dataset, shards.engine)
                _compute(plan, run, cluster)
            publish_outputs(plan, run)
            if plan.owes_log():
                from dataworth.tasks.track import track

                track(plan)
        finally:
            # File times may lag the clock by a tick.
            prune(store, settings.output.store_megabytes, spare_since=started - 0.1)
    return {"computed": shards.n_computed, "reused": shards.n_reused}


def _compute(plan: RunPlan, run: Run, cluster: Cluster) -> None:
    def side_by_side(*stages: tuple[str, Task, *tuple[Any, ...]]) -> None:
        futures: list[PrefectFuture] = [
            task.with_options(name=name).submit(run, plan.folder(name), *arguments)
            for name, task, *arguments in stages
            if name in plan.keys
        ]
        for future in as_completed(futures):
            future.result()

    methods = plan.settings.valuation.methods
    must_value = any(stored_outcome(plan.folder(f"value-{method}")) is None for method in methods)
    workers = cluster.start() if must_value else None
    side_by_side(("ingest", ingest), ("train", train))
    if workers:
        # Or their start would count as work, in the time left and against max_seconds.
        workers.result()
    side_by_side(*((f"value-{method}", value, method) for method in methods), ("audit", audit))
    run.valuations = {method: read_result(plan.folder(f"value-{method}")) for method in methods}
    side_by_side(("collect", collect, plan.folder("train")), ("pay", pay), ("clean", clean))
