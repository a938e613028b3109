"""A user's own project: `dataworth init`, DVC, and `dataworth serve`."""

import json
import re
import shutil
import threading
import time
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import pytest
from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.states import Cancelling

from dataworth.pipeline.settling import wait_until_settled
from dataworth.services.mlflow_store import tracking_uri
from dataworth.services.notifying import make_block
from dataworth.settings.loading import load_settings
from tests.pipeline.servers import SECRET, every_page, files_with_the_secret

ROOT = Path(__file__).parents[2]


def make_project(job, processes, tmp_path, *options):
    folder = tmp_path / "my project"
    keys = {
        "valuation.precision": 0.2,
        "audit.enabled": False,
        "cleaning.enabled": False,
        "compute.scheduler": job.keys["compute.scheduler"],
        "schedule.settle_seconds": 0.5,
    }
    processes.run(
        *("dataworth", "init", folder, "--target", "hired", "--id", "id"),
        *("--train", job.data / "train", "--valid", job.data / "valid.csv", *options),
        *(f"--set={key}={json.dumps(value)}" for key, value in keys.items()),
    )
    return folder


@pytest.fixture
def project(job, processes, tmp_path):
    return make_project(job, processes, tmp_path)


@pytest.fixture
def served(job, processes, tmp_path, postgres, web):
    """Its validation rows come from a query, and its alerts go to a webhook."""
    rows = pd.read_csv(job.data / "valid.csv", dtype={"id": str})
    rows.to_sql("held", postgres, index=False)
    make_block("custom-webhook", {"url": f"{web.address}/{SECRET}"}).save("served")
    options = ("--valid", "SELECT * FROM held", "--database", postgres.address)
    return make_project(
        job, processes, tmp_path, *options, "--set=alerts.blocks=custom-webhook/served"
    )


def logged_runs(project):
    client = mlflow.MlflowClient(tracking_uri(project / ".dataworth"))
    return client.search_runs([client.get_experiment_by_name("dataworth").experiment_id])


def start_other_work(project, processes):
    """A stage and a tracked file of the user's, each with changes that are not ready."""
    script = """
        git config user.name a; git config user.email a@localhost
        echo whole > draft.txt; dvc add -q draft.txt; git add -A; git commit -qm draft
        echo half > draft.txt; echo new > staged.txt; dvc add -q staged.txt; git add staged.txt.dvc
        dvc stage add -q -n theirs -d reports/values.csv -o theirs.txt touch theirs.txt
    """
    processes.run("sh", "-ec", script, cwd=project)


def test_dvc_reproduces_compares_and_brings_back_earlier_versions(
    project, api, processes, tmp_path
):
    identity = {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }

    def shell(command, cwd=project, **options):
        return processes.run("sh", "-ec", command, cwd=cwd, env=api | identity, **options)

    def version(folder):
        names = ("reports/values.parquet", "reports/dataset/train.parquet")
        tables = sorted(path.name for path in (folder / "data" / "train").iterdir())
        return tables, [(folder / name).read_bytes() for name in names]

    params = project / "params.yaml"
    params.write_text(re.sub(r"(MLflow.\n  enabled:) true", r"\1 false", params.read_text()))
    mine = params.read_text()
    assert "Kept the params.yaml" in shell("dataworth init .") and params.read_text() == mine

    shell("dvc repro; git add -A; git commit -m first; git tag first")
    first = version(project)
    assert "Stage 'run' didn't change" in shell("dvc repro")

    mine = [project / "reports" / name for name in ("notes.txt", "plots/mine.png")]
    for path in mine:
        path.write_text("mine")
    shell("rm data/train/careless.csv; dvc exp run -S valuation.seed=1")
    assert version(project) != first
    difference = json.loads(shell("dvc metrics diff --json"))["reports/metrics.json"]
    metrics = json.loads((project / "reports" / "metrics.json").read_text())
    assert (
        difference["tmc.score"]["new"] == metrics["tmc"]["score"] != difference["tmc.score"]["old"]
    )
    shell("dvc plots show")
    assert "convergence.csv" in (project / "dvc_plots" / "index.html").read_text()

    shell("git add -A; git commit -m second; git checkout first; dvc checkout")
    assert version(project) == first and not (project / "reports" / "changes.json").exists()
    assert all(path.read_text() == "mine" for path in mine)
    shell("dvc remote add -d --local near ../remote; dvc push; git clone . ../clone")
    shell("dvc remote add -d --local near ../remote; dvc pull", cwd=tmp_path / "clone")
    assert version(tmp_path / "clone") == first
    assert not (tmp_path / "clone" / "reports" / "notes.txt").exists()

    shell("dvc exp run --temp --name aside -S tracking.enabled=true -S valuation.methods=[loo]")
    (run,) = logged_runs(project)
    assert run.data.tags["dvc_experiment"] == "aside"
    assert Path(mlflow.artifacts.download_artifacts(f"{run.info.artifact_uri}/index.html")).exists()
    assert (project / ".dataworth" / "spare" / "reports" / "notes.txt").samefile(mine[0])


def test_serve_runs_once_a_change_recovers_and_keeps_each_version(
    served, api, processes, postgres, web
):
    project = served

    def git(*words):
        return processes.run("git", *words, cwd=project)

    start_other_work(project, processes)
    params = project / "params.yaml"
    eager = api | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    server = processes.start("dataworth", "serve", project, "--interval", 3600, env=eager)
    processes.until(lambda: "Prefect's UI" in server.output() or server.poll() is not None)
    with get_client(sync_client=True) as client:
        (deployment,) = [
            one for one in client.read_deployments() if one.parameters == {"project": str(project)}
        ]
        assert deployment.schedules[0].schedule.interval.total_seconds() == 3600
        only = DeploymentFilter(id={"any_": [deployment.id]})

        def ticks(n_finished):
            def finished():
                runs = client.read_flow_runs(deployment_filter=only)
                runs = [run for run in runs if run.state.is_final()]
                return len(runs) >= n_finished and sorted(runs, key=lambda run: run.start_time)

            return processes.until(finished)

        def tick(n_finished):
            client.create_flow_run_from_deployment(deployment.id)
            return ticks(n_finished)[-1].state

        # A second tick, due while the first is under way, waits and finds nothing to do.
        tick(2)
        first, second = ticks(2)
        assert (first.state.name, second.state.name) == ("Completed", "Unchanged"), server.output()
        assert first.end_time <= second.start_time
        values = (project / "reports" / "values.csv").read_bytes()

        delivery = project / "data" / "train" / "late.csv"
        delivery.write_text("id,skill,luck,sex,hired\n900,1,2\n")
        web.status = 503
        state = tick(3)
        assert state.is_failed() and "late.csv" in state.message
        warning = "1 alert for custom-webhook/served must wait for the next run or tick"
        assert server.output().count(warning) == 1
        processes.until(lambda: warning in str(every_page(client.read_logs)), seconds=30)
        web.status = 200
        assert (project / "reports" / "values.csv").read_bytes() == values

        with postgres.connect() as connection:
            connection.exec_driver_sql("DELETE FROM held WHERE id < '070'")
        delivery.write_text("id,skill,luck,sex,hired\n900,1,2,f,yes\n")
        text = params.read_text().replace("protected: []", 'protected: ["sex"]')
        text = text.replace("enforce: false", "enforce: true")
        params.write_text(re.sub(r"(decisions.\n  enabled:) false", r"\1 true", text))
        assert tick(4).name == "GateFailed", server.output()
        assert "900" in set(pd.read_parquet(project / "reports" / "values.parquet").row_id)

        assert len(pd.read_parquet(project / "reports" / "dataset" / "valid.parquet")) == 90
        subjects = [message["subject"].partition(": ")[2] for message in web.messages]
        assert subjects == ["the run failed", "a gate failed"]
        logs = every_page(client.read_logs)
        told = [logs, ticks(4), web.messages, server.output(), git("log", "--patch")]
        assert SECRET not in str(told) and files_with_the_secret(project) == {"config.local"}

        assert not (project / "theirs.txt").exists()
        committed = set(git("diff", "--name-only", "HEAD~2", "HEAD").split())
        assert committed ^ {"imports/valid.csv.dvc"} == {
            ".dvcignore",
            ".gitignore",
            "data.dvc",
            "dvc.lock",
            "params.yaml",
        }
        left = {" M .gitignore", " M dvc.yaml", "A  staged.txt.dvc"}
        assert set(git("status", "--porcelain").splitlines()) == left
        assert "staged" not in git("show", "HEAD:.gitignore")

        n_shards = len(list(project.glob(".dataworth/shards/*")))
        params.write_text(params.read_text().replace("precision: 0.2", "precision: 0.00001"))
        endless = client.create_flow_run_from_deployment(deployment.id)
        processes.until(lambda: len(list(project.glob(".dataworth/shards/*"))) > n_shards)
        assert len(processes.alive()) >= 4
        client.set_flow_run_state(endless.id, Cancelling())
        processes.until(lambda: len(processes.alive()) == 1, seconds=25)
        assert ticks(5)[-1].state.is_cancelled()

        server.terminate()
        assert server.wait(30) == 0 and client.read_deployment(deployment.id).paused
    processes.until(lambda: not processes.alive(), seconds=10)
    assert len(logged_runs(project)) == 2
    processes.run(
        "sh",
        "-ec",
        "git checkout -qf HEAD~1; dvc checkout data reports imports/valid.csv",
        cwd=project,
    )
    assert len(pd.read_csv(project / "imports" / "valid.csv")) == 100
    assert (project / "reports" / "values.csv").read_bytes() == values and not delivery.exists()


def test_a_lasting_server_has_a_ui_that_offers_notification_blocks(api):
    page = httpx.get(api["PREFECT_API_URL"].removesuffix("api"), follow_redirects=True, timeout=60)
    assert page.status_code == 200 and "<html" in page.text
    with get_client(sync_client=True) as client:
        assert "slack-webhook" in {kind.slug for kind in client.read_block_types()}


def test_a_file_that_is_still_open_for_writing_is_waited_for(tmp_path):
    path = tmp_path / "rows.csv"
    file = path.open("w")

    def finish_slowly():
        time.sleep(1)
        file.write("whole")
        file.close()

    threading.Thread(target=finish_slowly).start()
    wait_until_settled(lambda: [path], seconds=0.1)
    assert path.read_text() == "whole"


def test_the_samples_dvc_file_declares_what_its_settings_write(job, api, processes, tmp_path):
    for name in ("dvc.yaml", ".dvcignore"):
        shutil.copy(ROOT / name, tmp_path)
    for code in ("src/dataworth", "flows", "tasks"):
        (tmp_path / code).mkdir(parents=True)
    params = {
        "data": {"train": "data/train", "valid": "data/valid.csv", "test": "data/test.csv"},
        "valuation": {"precision": 0.2},
        "audit": {"protected": ["sex"], "enforce": True},
        "payout": {"budget": 10, "tolerance": 0.1},
        "compute": {"scheduler": job.keys["compute.scheduler"]},
        "tracking": {"enabled": False},
    }
    params["data"] |= {"target": "hired", "id": "id"}
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    script = "git init; dvc init; dvc repro"
    output = processes.run("sh", "-ec", script, cwd=tmp_path, env=api, status=255)
    assert "Gate failed" in output and "exited with 3" in output
    recorded = set(re.findall(r"path: reports/(\S+)", (tmp_path / "dvc.lock").read_text()))
    assert recorded == {path.name for path in (tmp_path / "reports").glob("[!.]*")}


def test_init_takes_the_flags_of_run(processes, tmp_path):
    flags = "--target y --budget 10.50 --protected sex --protected age"
    processes.run("dataworth", "init", tmp_path, *flags.split())
    settings = load_settings(tmp_path / "params.yaml", {})
    assert (float(settings.payout.budget), settings.audit.protected) == (10.5, ["sex", "age"])
