"""The order of the stages."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from prefect import Task
from prefect.futures import PrefectFuture, as_completed
from prefect.runtime import flow_run

from dataworth.flows.cancelling import cancel
from dataworth.runtime.context import Run
from dataworth.runtime.outputs import exclusive
from dataworth.runtime.plan import Plan, make_plan, model_identity
from dataworth.runtime.preflight import checked_dataset
from dataworth.runtime.results import read_result
from dataworth.runtime.stopping import on_stop
from dataworth.runtime.store import ShardStore, prune, stored_outcome
from dataworth.settings.root import Settings
from dataworth.shapley.engine import one_thread
from dataworth.tasks.audit import audit
from dataworth.tasks.clean import clean
from dataworth.tasks.cluster import Cluster
from dataworth.tasks.collect import collect
from dataworth.tasks.engine import Shards
from dataworth.tasks.ingest import ingest
from dataworth.tasks.pay import pay
from dataworth.tasks.publish import publish_outputs
from dataworth.tasks.train import train
from dataworth.tasks.value import value


def warm_up(plan: Plan) -> None:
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


def _compute(plan: Plan, run: Run, cluster: Cluster) -> None:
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
