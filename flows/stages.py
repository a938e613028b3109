"""Runs the stages of a plan as Prefect tasks, then publishes and logs their files."""

import time
from contextlib import suppress
from functools import partial

from prefect.futures import PrefectFuture, as_completed
from prefect.runtime import flow_run
from prefect.utilities.annotations import opaque

from dataworth.compute.engine import one_thread
from dataworth.flows.cancelling import cancel
from dataworth.pipeline.context import Run
from dataworth.pipeline.model_identity import model_code, model_identity
from dataworth.pipeline.outputs import exclusive
from dataworth.pipeline.plan import RunPlan
from dataworth.pipeline.store import ShardStore, prune, stored_outcome
from dataworth.services.imports import load_skops
from dataworth.services.mlflow_store import open_own_database
from dataworth.services.signals import on_stop
from dataworth.tables.table import Dataset
from dataworth.tasks.cluster import Cluster
from dataworth.tasks.engine import Shards
from dataworth.tasks.publish import publish_outputs
from dataworth.tasks.stage import run_stage


def warm_up(plan: RunPlan) -> None:
    """Load what the stages will need. It takes no Prefect server, so can overlap one's start."""
    if plan.owes_log():
        # First, since it searches every module that is loaded.
        if stored_outcome(plan.folder("train")) is None:
            load_skops()
        # Trouble with MLflow must not cost the results. Logging meets it again, and reports it.
        with suppress(Exception):
            open_own_database(plan.settings.output.store_folder)


def run_stages(plan: RunPlan, dataset: Dataset) -> dict[str, int]:
    settings, store, started = plan.settings, plan.settings.output.store_folder, time.time()
    with exclusive(settings.output), on_stop(partial(cancel, flow_run.id)), one_thread():
        try:
            with Cluster(settings.compute, model_code(settings)) as cluster:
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
    eager = plan.steps_for_workers()
    workers = cluster.start() if eager else None
    for wave in plan.waves():
        if workers and any(step.name in eager for step in wave):
            # Or their start would count as work, in the time left and against max_seconds.
            workers.result()
        futures: list[PrefectFuture] = [
            run_stage.with_options(name=step.name).submit(
                opaque(plan), opaque(run), step.name, opaque(cluster)
            )
            for step in wave
        ]
        for future in as_completed(futures):
            future.result()
