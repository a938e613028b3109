"""The last task: one MLflow run, logged from files that are already safe on disk."""

import math
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Experiment, LoggedModelOutput, Metric, Param
from prefect.runtime import flow_run

from dataworth.base import published
from dataworth.base.errors import TrackingError
from dataworth.base.logs import logger
from dataworth.pipeline.disclosure import files_to_log, settings_to_log
from dataworth.pipeline.history import provider_figures
from dataworth.pipeline.outputs import make_private
from dataworth.pipeline.plan import RunPlan
from dataworth.pipeline.provider_metrics import provider_metrics, with_keys
from dataworth.pipeline.run_files import RunFiles
from dataworth.pipeline.store import MODELS_FOLDER
from dataworth.services.dvc_project import outside_experiment
from dataworth.services.mlflow_store import (
    TRACKING_URI,
    open_experiment,
    stays_on_this_machine,
    tracking_database,
    users_uri,
)
from dataworth.tasks.stage import uncached_task


@uncached_task
def track(plan: RunPlan) -> None:
    store = plan.settings.output.store_folder
    make_private(outside_experiment(store))
    try:
        _log_run(*open_experiment(store, plan.settings.tracking.experiment), plan)
    except Exception as error:
        # Each database and artifact store behind MLflow has errors of its own.
        place = TRACKING_URI if users_uri() else tracking_database(store)
        raise TrackingError(
            f"The results are in {plan.settings.output.folder}, but MLflow is unreachable or "
            f"refused them ({_first_cause(error)}); check {place} and run again, which logs them "
            "without a fit."
        ) from error
    plan.mark_logged()


def _first_cause(error: BaseException) -> str:
    """The innermost error is the shortest, and does not repeat an address with its password."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error).partition("\n")[0] or type(error).__name__


def _log_run(client: MlflowClient, experiment: Experiment, plan: RunPlan) -> None:
    files, number = RunFiles(plan.settings.output.folder), experiment.experiment_id
    cut_short = f"tags.fingerprint = '{plan.fingerprint}' and attributes.status = 'RUNNING'"
    for earlier in client.search_runs([number], cut_short):
        client.delete_run(earlier.info.run_id)
    run_id = client.create_run(number, tags=_tags(files.record), run_name=flow_run.name).info.run_id

    with_cells = plan.settings.tracking.share_data or not users_uri()
    with_providers = with_cells or plan.settings.tracking.share_providers
    with_models = with_cells or stays_on_this_machine(experiment)
    params = [Param(*pair) for pair in settings_to_log(plan.settings, with_cells)]
    client.log_batch(run_id, metrics=_metrics(files), params=params)
    for name in files_to_log(files.record, with_cells):
        client.log_artifact(run_id, str(files.folder / name), name.rpartition("/")[0] or None)
    if with_providers:
        _log_providers(client, run_id, files)
    if with_models:
        _log_models(client, number, run_id, plan)
    client.set_terminated(run_id)
    if not with_cells:
        logger.info(_what_was_held_back(with_models, with_providers))


def _what_was_held_back(with_models: bool, with_providers: bool) -> str:
    kept = "the report and the tables" if with_models else "the report, tables and models"
    text = (
        f"MLflow got the metrics and charts, but not {kept}, which hold cells of the data. "
        "tracking.share_data=true sends those too."
    )
    if not with_providers:
        text += " tracking.share_providers=true sends each provider's figures."
    return text


def _log_providers(client: MlflowClient, run_id: str, files: RunFiles) -> None:
    figures = with_keys(provider_figures(files))
    if figures.empty:
        return
    points = [(name, value, 0) for name, value in provider_metrics(figures)]
    client.log_batch(run_id, metrics=_as_metrics(points))
    with TemporaryDirectory() as folder:
        figures.to_parquet(table := Path(folder, "provider_figures.parquet"), index=False)
        client.log_artifact(run_id, str(table))


def _log_models(client: MlflowClient, experiment_id: str, run_id: str, plan: RunPlan) -> None:
    for stage in plan.steps:
        for folder in sorted(plan.folder(stage).glob(f"{MODELS_FOLDER}/*")):
            model = client.create_logged_model(experiment_id, folder.name, source_run_id=run_id)
            client.log_model_artifacts(model.model_id, str(folder))
            client.finalize_logged_model(model.model_id, "READY")
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])


def _tags(record: dict[str, Any]) -> dict[str, Any]:
    outcomes = record["stages"].values()
    tags = {key: record[key] for key in ("fingerprint", "data_sha256", "version", "code")}
    tags["prefect_flow_run"] = flow_run.id
    tags["gate"] = "failed" if any(one["gate"] for one in outcomes) else "passed"
    tags["converged"] = str(all(one["metrics"].get("converged", 1) for one in outcomes)).lower()
    tags["dvc_experiment"] = os.environ.get("DVC_EXP_NAME")
    return {key: value for key, value in tags.items() if value}


def _metrics(files: RunFiles) -> list[Metric]:
    points = [
        (f"{outcome.get('label') or stage}.{name}", value, 0)
        for stage, outcome in files.record["stages"].items()
        for name, value in outcome["metrics"].items()
    ]
    for row in pd.read_csv(files.folder / published.CONVERGENCE).itertuples():
        points.append((f"{row.method}.precision", row.precision, row.round))
    return _as_metrics(points)


def _as_metrics(points: list[tuple[str, float, int]]) -> list[Metric]:
    now = int(time.time() * 1000)
    return [
        Metric(name, float(value), now, int(step))
        for name, value, step in points
        if value is not None and math.isfinite(value)
    ]
