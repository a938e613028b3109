"""Real servers, started once and shared, and a small table to run on."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from uuid import uuid4

import numpy as np
import pandas as pd
import psutil
import pytest

from dataworth.services.dvc_project import tool_environment
from dataworth.services.environment import switch_telemetry_off
from dataworth.services.prefect_server import prefect_server
from dataworth.settings.loading import load_settings
from tests.pipeline.servers import postgres, web  # noqa: F401 (fixtures)

switch_telemetry_off()
PATIENCE = 240
# The cluster outlives its tests, and would otherwise wake a hundred times a second.
RESTFUL = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}


class Processes:
    """Starts commands, and finds all that they start in turn by a mark in the environment."""

    def __init__(self, logs):
        self.logs, self.mark = logs, uuid4().hex

    def start(self, *command, env=None, cwd=None):
        inherited = {
            key: value
            for key, value in tool_environment().items()
            if not key.startswith(("PREFECT_", "MLFLOW_", "DVC_", "DO_NOT_TRACK"))
        }
        log = self.logs / f"{uuid4().hex}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                env={**inherited, "TEST_MARK": self.mark, **(env or {})},
                cwd=cwd or self.logs,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.output = log.read_text
        return process

    def run(self, *command, status=0, **options):
        process = self.start(*command, **options)
        assert process.wait(PATIENCE) == status, process.output()
        return process.output()

    def alive(self):
        return [
            process
            for process in psutil.process_iter(["environ"], ad_value={})
            if (process.info["environ"] or {}).get("TEST_MARK") == self.mark
        ]

    def close(self):
        for process in self.alive():
            with suppress(psutil.Error):
                process.kill()

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    @staticmethod
    def until(condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.1)
        return result


@pytest.fixture
def processes(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("logs"))
    yield processes
    processes.close()


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The environment that names a Prefect server, which this process uses too."""
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            names = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_HOME", "no_proxy")
            names += ("PREFECT_API_TLS_INSECURE_SKIP_VERIFY",)
            for name in names:
                patch.setenv(name, "")
            store = tmp_path_factory.mktemp("server")
            stack.enter_context(prefect_server(store, lasting=True))()
            environment = {name: os.environ[name] for name in names}
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import temporary_settings

        stack.enter_context(temporary_settings({name: environment[name] for name in names[:2]}))
        yield environment
        for queue in (EventsWorker, APILogWorker):
            queue.drain_all(timeout=5)


class DaskCluster:
    """`dask scheduler` and `dask worker` processes, each in a folder of its own."""

    def __init__(self, folders):
        self.folders, self.processes = folders, Processes(folders.mktemp("scheduler"))
        port = self.processes.free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self._dask("scheduler", "--port", port)
        self.add_worker()
        self.add_worker()
        from distributed import Client

        self.client = Client(self.address, timeout=PATIENCE, set_as_default=False)
        self.client.wait_for_workers(2, timeout=PATIENCE)

    def add_worker(self, **environment):
        options = ("--nthreads", 1, "--no-nanny", "--memory-limit", 0)
        return self._dask("worker", self.address, *options, **environment)

    def _dask(self, *arguments, **environment):
        return self.processes.start(
            *(sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            env={"DO_NOT_TRACK": "1", "PREFECT_LOGGING_LEVEL": "ERROR", **RESTFUL, **environment},
            cwd=self.folders.mktemp("dask"),
        )


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    cluster = DaskCluster(tmp_path_factory)
    yield cluster
    cluster.client.close()
    cluster.processes.close()


def write_tables(folder):
    """Three providers; `careless` has every label the wrong way round."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(260, 2)).round(3), columns=["skill", "luck"])
    rows.insert(0, "id", [f"{number:03}" for number in rows.index])
    rows["sex"] = rng.choice(["f", "m"], len(rows))
    hired = rows.skill + 0.8 * (rows.sex == "m") + rng.normal(0, 0.3, len(rows)) > 0.4
    rows["hired"] = np.where(hired ^ rows.index.isin(range(48, 60)), "yes", "no")
    (folder / "train").mkdir(parents=True)
    for name, part in {"ash": rows[:24], "beech": rows[24:48], "careless": rows[48:60]}.items():
        part.to_csv(folder / "train" / f"{name}.csv", index=False)
    rows[60:160].to_csv(folder / "valid.csv", index=False)
    rows[160:].to_csv(folder / "test.csv", index=False)


class Job:
    """The small table with quick settings, to run in this process or from the command line."""

    def __init__(self, folder):
        self.data, self.out = folder / "data", folder / "out"
        self.store, self.reports = self.out / ".dataworth", True
        write_tables(self.data)
        self.keys = {
            "data.train": str(self.data / "train"),
            "data.valid": str(self.data / "valid.csv"),
            "data.test": str(self.data / "test.csv"),
            "data.target": "hired",
            "data.id": "id",
            "output.folder": str(self.out),
            "valuation.precision": 0.2,
            "audit.enabled": False,
            "cleaning.enabled": False,
            "tracking.enabled": False,
        }

    def settings(self, changes=None):
        return load_settings(None, self.keys | (changes or {}))

    def run(self, changes=None):
        from dataworth.flows.pipeline import pipeline

        return pipeline(self.settings(changes).model_dump(mode="json"))

    def run_without_prefect(self, changes=None):
        from dataworth.pipeline.context import Run
        from dataworth.pipeline.plan import make_plan
        from dataworth.pipeline.preflight import checked_dataset
        from dataworth.pipeline.running import run_step
        from dataworth.report.build import write_report
        from dataworth.tasks.publish import publish_outputs

        plan = make_plan(self.settings(changes))
        run = Run(plan.settings, checked_dataset(plan))
        for step in plan.steps.values():
            run_step(plan, run, step)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                "dataworth.tasks.publish.report", write_report if self.reports else lambda _: None
            )
            publish_outputs.fn(plan, run)

    def command(self, changes=None):
        keys = self.keys | (changes or {})
        assignments = [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
        return ["dataworth", "run", "--train", keys["data.train"], *assignments]

    def values(self):
        return pd.read_parquet(self.out / "values.parquet")

    def expected(self, changes=None, method="tmc"):
        """The values by row id, from the library alone: no Prefect, Dask or store."""
        import dataworth
        from dataworth.tables.dataset import load_dataset

        settings = self.settings(changes)
        dataset = load_dataset(settings.data, settings.valuation.seed)
        train, valid = dataset.train, dataset.valid
        result = dataworth.value(
            *(settings.model.name or "logistic", train.features, train.labels),
            *(valid.features, valid.labels),
            method=method,
            **settings.valuation.model_dump(exclude={"methods", "players"}),
        )
        return dict(zip(train.row_ids, result.values, strict=True))

    def found(self, method="tmc"):
        return self.values().set_index("row_id")[method].to_dict()

    def shards(self):
        return sorted(self.store.glob("shards/*.npz"))

    def outputs(self):
        paths = (path for path in self.out.rglob("*") if ".dataworth" not in path.parts)
        return {path.relative_to(self.out): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="session")
def new_job():
    return Job


@pytest.fixture(scope="session")
def declined(tmp_path_factory):
    """After a second run, to which ash added good rows and beech rows with the wrong labels."""
    job = Job(tmp_path_factory.mktemp("declined"))
    job.keys |= {"model.name": "knn", "valuation.methods": ["knn"], "compute.workers": 1}
    job.keys["data.test"] = None
    job.run_without_prefect()
    rows = pd.read_csv(job.data / "test.csv", dtype=str)
    wrong = rows[20:40].replace({"yes": "no", "no": "yes"})
    for name, part in {"ash": rows[:20], "beech": wrong}.items():
        part.to_csv(job.data / "train" / f"{name}.csv", mode="a", header=False, index=False)
    job.run_without_prefect()
    return job


@pytest.fixture
def local_job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def job(local_job, api, cluster):
    local_job.keys["compute.scheduler"] = cluster.address
    return local_job


@pytest.fixture
def silent_port():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
