"""The last task: one MLflow run, logged from files that are already safe on disk."""

import json
import math
import os
import time
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param
from mlflow.store.db import utils as mlflow_databases
from prefect.runtime import flow_run

from dataworth.base.errors import TrackingError
from dataworth.base.files import opening_database
from dataworth.pipeline.outputs import RECORD_FILE
from dataworth.pipeline.plan import RunPlan
from dataworth.pipeline.store import MODELS_FOLDER
from dataworth.services.mlflow_models import tracking_database, tracking_uri
from dataworth.settings.root import flatten
from dataworth.tasks.stage import uncached_task

# The rows themselves are DVC's to keep, and values.csv repeats values.parquet.
_NOT_LOGGED = ("cleaned.csv", "cleaned.parquet", "dataset", "statements", "values.csv")

# MLflow would try an unreachable database for 100 s, and has no setting for that.
mlflow_databases.MAX_RETRY_COUNT = 3


@uncached_task
def track(plan: RunPlan) -> None:
    try:
        _log_run(*_open_experiment(plan), plan)
    except Exception as error:
        # Each database and artifact store behind MLflow has errors of its own.
        cause = str(error).partition("\n")[0]
        if "failed with" in cause:
            cause = "it does not answer"
        own = tracking_database(plan.settings.output.store_folder)
        place = "MLFLOW_TRACKING_URI" if os.environ.get("MLFLOW_TRACKING_URI") else own
        raise TrackingError(
            f"The results are in {plan.settings.output.folder}, but MLflow is unreachable or "
            f"refused them ({cause}); check {place} and run again, which logs them without a fit."
        ) from error
    plan.mark_logged()


def create_own_database(store: Path) -> None:
    """Does nothing if the database is there, or if the user names another."""
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        with opening_database(tracking_database(store)):
            MlflowClient(tracking_uri(store))


def _open_experiment(plan: RunPlan) -> tuple[MlflowClient, str]:
    store, name = plan.settings.output.store_folder, plan.settings.tracking.experiment
    uri, database = tracking_uri(store), tracking_database(store)
    create_own_database(store)
    client = MlflowClient(uri)
    if experiment := client.get_experiment_by_name(name):
        return client, experiment.experiment_id
    # A server chooses its own place; a bare SQLite file would use the current folder.
    artifacts = (database.parent / "artifacts").as_uri() if uri.startswith("sqlite:") else None
    return client, client.create_experiment(name, artifacts)


def _log_run(client: MlflowClient, experiment: str, plan: RunPlan) -> None:
    out = plan.settings.output.folder
    record = json.loads((out / RECORD_FILE).read_bytes())
    cut_short = f"tags.fingerprint = '{plan.fingerprint}' and attributes.status = 'RUNNING'"
    for earlier in client.search_runs([experiment], cut_short):
        client.delete_run(earlier.info.run_id)
    tags = {key: record[key] for key in ("fingerprint", "data_sha256", "version", "code")}
    tags["prefect_flow_run"] = flow_run.id
    tags["gate"] = "failed" if any(one["gate"] for one in record["stages"].values()) else "passed"
    converged = all(one["metrics"].get("converged", 1) for one in record["stages"].values())
    tags["converged"] = str(converged).lower()
    run_id = client.create_run(experiment, tags=tags, run_name=flow_run.name).info.run_id
    params = [
        Param(key, value if isinstance(value, str) else json.dumps(value))
        for key, value in flatten(plan.settings.deciding_results())
    ]
    client.log_batch(run_id, metrics=_metrics(record, out), params=params)
    for name in (RECORD_FILE, *record["files"]):
        if name.split("/")[0] not in _NOT_LOGGED:
            client.log_artifact(run_id, str(out / name), name.rpartition("/")[0] or None)
    for stage in plan.steps:
        for folder in sorted(plan.folder(stage).glob(f"{MODELS_FOLDER}/*")):
            model = client.create_logged_model(experiment, folder.name, source_run_id=run_id)
            client.log_model_artifacts(model.model_id, str(folder))
            client.finalize_logged_model(model.model_id, "READY")
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
    client.set_terminated(run_id)


def _metrics(record: dict[str, Any], out: Path) -> list[Metric]:
    points = [
        (f"{stage.removeprefix('value-')}.{name}", value, 0)
        for stage, outcome in record["stages"].items()
        for name, value in outcome["metrics"].items()
    ]
    for row in pd.read_csv(out / "convergence.csv").itertuples():
        points.append((f"{row.method}.precision", row.precision, row.round))
    now = int(time.time() * 1000)
    return [
        Metric(name, float(value), now, int(step))
        for name, value, step in points
        if value is not None and math.isfinite(value)
    ]
