"""What goes to MLflow, and where: real files and a real server, below the flow."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import pytest

from dataworth.base.errors import TrackingError
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.services.databases import set_aside_if_damaged
from dataworth.services.mlflow_store import tracking_uri
from dataworth.tasks.track import track

MARK = "zq9secret"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, new_job):
    """A run of every stage, not yet logged. Each text in its tables has the mark in it."""
    job = new_job(tmp_path_factory.mktemp("finished"))
    for path in job.data.rglob("*.csv"):
        rows = pd.read_csv(path, dtype=str).assign(source=path.stem)
        for column in ("id", "sex", "hired", "source"):
            rows[column] = MARK + rows[column]
        rows.to_csv(path, index=False)
    job.keys |= {"data.provider": "source", "tracking.enabled": True, "compute.workers": 1}
    job.keys |= {"audit.enabled": True, "audit.protected": ["sex"], "audit.repair": True}
    job.keys |= {"audit.favourable": f"{MARK}yes", "model.params.class_weight": {f"{MARK}yes": 2}}
    job.keys |= {"cleaning.enabled": True, "cleaning.curve_steps": 3}
    job.keys |= {"payout.budget": 100, "payout.tolerance": 0.1}
    job.run_without_prefect()
    return job


@pytest.fixture
def out(finished, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(finished.out, tmp_path / "out")


@pytest.fixture
def log(finished):
    def log(out, **changes):
        track.fn(make_plan(finished.settings({"output.folder": out, **changes})))
        client = mlflow.MlflowClient(tracking_uri(out / ".dataworth"))
        return client, client.search_runs(
            [client.get_experiment_by_name("dataworth").experiment_id]
        )

    return log


def files_with_the_mark(folder):
    def content(path):
        if path.suffix == ".parquet":
            return pd.read_parquet(path).to_csv().encode()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return b"".join(map(archive.read, archive.namelist()))
        return path.read_bytes()

    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in files if MARK.encode() in content(path)}


def test_a_server_gets_no_cell_unasked_and_serves_model_uri(
    finished, out, log, processes, tmp_path, monkeypatch
):
    home, port = tmp_path / "server", processes.free_port()
    home.mkdir()
    # A database that is there already spares the server its migrations.
    log(out)
    with closing(sqlite3.connect(out / ".dataworth/mlflow/mlflow.db")) as ours:
        schema = [line for line in ours.iterdump() if "INSERT" not in line or "alembic" in line]
    with closing(sqlite3.connect(home / "mlflow.db")) as theirs:
        theirs.executescript("\n".join(schema))
    command = f"python -m mlflow server --host 127.0.0.1 --port {port} --workers 1"
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "DO_NOT_TRACK": "1"}
    server = processes.start(*command.split(), cwd=home, env=environment)
    address = f"http://127.0.0.1:{port}"

    def is_up():
        assert server.poll() is None, server.output()
        try:
            return httpx.get(f"{address}/health").is_success
        except httpx.TransportError:
            return False

    processes.until(is_up)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    client, (run,) = log(out)
    assert run.data.metrics["train.valid_score"] > 0.5 and not run.outputs.model_outputs
    plots = {one.path for one in client.list_artifacts(run.info.run_id, "plots")}
    assert "plots/values.png" in plots and "plots/providers.png" not in plots
    assert not files_with_the_mark(home)
    _, (run, _) = log(out, **{"tracking.share_providers": True})
    assert run.data.metrics[f"provider.rows/{MARK}ash"] == 24
    assert "index.html" not in files_with_the_mark(home)

    assert make_plan(
        finished.settings({"output.folder": out, "tracking.share_data": True})
    ).owes_log()
    _, (run, *_) = log(out, **{"tracking.share_data": True})
    assert {"index.html", "values.parquet", "model.skops"} <= files_with_the_mark(home)

    logged = {client.get_logged_model(one.model_id).name: one for one in run.outputs.model_outputs}
    client.create_registered_model("credit")
    model_id = logged["model"].model_id
    client.create_model_version("credit", f"models:/{model_id}", model_id=model_id)
    changes = {"model.uri": "models:/credit/1", "valuation.methods": [], "payout.budget": None}
    plan = make_plan(finished.settings(changes))
    outside = Run(plan.settings, checked_dataset(plan))
    valid = outside.dataset.valid
    assert (outside.model.predict(valid.features) == valid.labels).mean() > 0.7
    assert tracking_uri(out) == mlflow.get_tracking_uri() == address


def test_history_follows_a_move_and_outlives_a_deleted_experiment(finished, out, log, tmp_path):
    log(out)
    moved = out.rename(tmp_path / "moved here")
    client, runs = log(moved)
    assert not out.exists() and len(runs) == 2
    for run in runs:
        report = client.download_artifacts(run.info.run_id, "index.html")
        assert MARK in Path(report).read_text(encoding="utf-8")
    paid = pd.read_csv(moved / "payouts.csv").set_index("provider").loc[f"{MARK}beech"]
    flagged = pd.read_csv(moved / "suspects.csv").groupby("provider").flagged.mean()
    metrics = runs[0].data.metrics
    assert metrics[f"provider.amount/{MARK}beech"] == paid.amount > 0
    assert metrics[f"provider.value/{MARK}beech"] == pytest.approx(paid.value)
    assert metrics[f"provider.suspect_share/{MARK}careless"] == flagged[f"{MARK}careless"]
    oldest = runs[-1].outputs.model_outputs[0].model_id
    changes = {"model.uri": f"models:/{oldest}", "valuation.methods": [], "output.folder": moved}
    assert hasattr(Run(finished.settings(changes), None).model, "predict_proba")
    assert tracking_uri(tmp_path) != tracking_uri(moved)

    client.delete_experiment(runs[0].info.experiment_id)
    _, (run,) = log(moved)
    assert run.info.status == "FINISHED"
    assert client.get_run(runs[0].info.run_id).info.lifecycle_stage == "deleted"


def test_a_database_that_cannot_be_opened_is_reported(out, log, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{out}")
    with pytest.raises(TrackingError, match="unable to open database"):
        log(out)


@pytest.mark.parametrize("damage", ["none", "text", "cut", "page"])
def test_a_damaged_database_is_set_aside(tmp_path, damage):
    database = tmp_path / "history.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE runs (name)")
        connection.executemany("INSERT INTO runs VALUES (?)", [("x" * 500,)] * 100)
    whole = database.read_bytes()
    spoilt = {"text": b"no database" * 99, "cut": whole[:9000], "none": whole}
    content = spoilt.get(damage, whole[:8192] + b"\xff" * 4096 + whole[12288:])
    database.write_bytes(content)
    set_aside_if_damaged(database)
    (kept,) = tmp_path.iterdir()
    assert kept.read_bytes() == content and (kept == database) == (damage == "none")
