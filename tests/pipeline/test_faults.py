"""Things that go wrong while a run is under way, done to real processes."""

import math
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import mlflow
import numpy as np
import pandas as pd
import pytest
from distributed import SchedulerPlugin
from prefect import get_client
from prefect.settings import temporary_settings

from dataworth.base.errors import RunError
from dataworth.services.mlflow_store import tracking_uri
from dataworth.services.model_code import ModelCode
from dataworth.services.prefect_server import prefect_server
from dataworth.settings.operations import ComputeSettings
from dataworth.tasks.cluster import Cluster
from tests.pipeline.servers import every_page

N_KILLS = int(os.environ.get("DATAWORTH_TEST_KILLS", "3"))
# Enough rounds that there is time to interfere.
LONGER = {"valuation.precision": 0.012}


def worker_processes(processes):
    copies = [one for one in processes.alive() if "forkserver" in " ".join(one.cmdline())]
    return [one for one in copies if one.parent() in copies]


@pytest.mark.parametrize("trial", range(math.ceil(N_KILLS / 3)))
def test_a_run_killed_at_random_moments_resumes_to_the_same_values(local_job, processes, trial):
    """Each trial kills the run as it starts, values and finishes, and one worker on the way."""
    job, chance, stored = local_job, random.Random(trial), {}
    command = job.command(LONGER | {"compute.workers": 1, "tracking.enabled": True})

    def wait_for(run, pattern, count=1):
        processes.until(lambda: len(list(job.store.glob(pattern))) >= count or run.poll())
        assert not run.poll(), run.output()

    def kill(run, within_seconds):
        time.sleep(chance.uniform(0, within_seconds))
        run.kill()
        processes.until(lambda: not processes.alive(), seconds=60)
        now = {path: path.stat().st_ino for path in job.shards()}
        assert stored.items() <= now.items(), "a stored shard was computed again"
        stored.update(now)

    run = processes.start(*command)
    wait_for(run, "prefect/prefect.db")
    kill(run, 1)

    run = processes.start(*command)
    wait_for(run, "shards/*.npz", chance.randint(1, 3))
    kill(run, 0.1)

    run = processes.start(*command)
    wait_for(run, "shards/*.npz", len(stored) + 1)
    (worker,) = worker_processes(processes)
    worker.kill()
    n_before = len(job.shards())
    wait_for(run, "stages/collect-*")
    assert len(job.shards()) > n_before + 2
    kill(run, 2.5)

    processes.run(*command)
    assert {path: path.stat().st_ino for path in job.shards()} == stored
    assert job.found() == job.expected(LONGER)
    tracking = mlflow.MlflowClient(tracking_uri(job.store))
    experiment = tracking.get_experiment_by_name("dataworth").experiment_id
    assert {one.info.status for one in tracking.search_runs([experiment])} == {"FINISHED"}


def test_ctrl_c_stops_all_that_a_damaged_database_did_not(local_job, processes):
    endless = {"valuation.precision": 0, "valuation.max_fits": 10**12, "compute.workers": 1}
    (local_job.store / "prefect").mkdir(parents=True)
    (local_job.store / "prefect" / "prefect.db").write_text("damaged" * 99)
    run = processes.start(*local_job.command(endless))
    processes.until(lambda: local_job.shards() or run.poll())
    assert len(processes.alive()) >= 3 and "prefect.db is damaged" in run.output()

    refusal = processes.run(*local_job.command(), status=1)
    assert "Another run is using" in refusal and run.poll() is None

    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(30) == 1
    processes.until(lambda: not processes.alive(), seconds=10)
    assert "run the same command again to resume" in run.output()
    assert "Traceback" not in run.output()


def jobs_held(cluster):
    """Their names, for each worker."""
    plugins = cluster.client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    return [[name for name in names if "dataworth" in name] for names in plugins]


def test_workers_hold_one_job_of_a_stage_and_none_once_it_is_done(cluster):
    address = cluster.client.scheduler.address
    with Cluster(ComputeSettings(scheduler=address), ModelCode()) as ours:
        first, second = (ours.hold(key, [key]) for key in ("first", "second"))
        assert all(first not in names and second in names for names in jobs_held(cluster))
        ours.let_go()
        assert not any(second in names for names in jobs_held(cluster))


def test_sigterm_cancels_the_flow_run_and_frees_the_cluster(job, api, cluster, processes):
    endless = {"valuation.precision": 0, "valuation.max_fits": 10**12 + 1}
    run = processes.start(*job.command(endless), env=api)
    processes.until(job.shards)
    assert all(jobs_held(cluster))
    run.terminate()
    assert run.wait(30) == 1 and "resume" in run.output()
    with get_client(sync_client=True) as client:
        flow_runs = every_page(client.read_flow_runs)
    (flow_run,) = [one for one in flow_runs if str(10**12 + 1) in str(one.parameters)]
    assert flow_run.state.is_cancelled()
    processes.until(lambda: not any(jobs_held(cluster)), seconds=60)


def test_workers_leave_and_join_a_cluster_and_get_the_data_once(
    job, cluster, processes, monkeypatch
):
    # So that the workers also hold parts of bundles, and merge them.
    monkeypatch.setattr("dataworth.compute.engine.SHARD_SECONDS", 0.02)
    monkeypatch.setattr("dataworth.compute.cutting.RESULTS_A_ROUND", 3)

    def jobs_sent(dask_scheduler):
        return sum(
            "Registering Worker plugin dataworth" in line for _, line in dask_scheduler.get_logs()
        )

    sent_before = cluster.client.run_on_scheduler(jobs_sent)
    leaving = cluster.client.run(os.getpid).values()

    def replace_workers():
        processes.until(job.shards)
        for pid in leaving:
            os.kill(pid, signal.SIGKILL)
        cluster.add_worker()
        cluster.add_worker()

    with ThreadPoolExecutor() as thread:
        replaced = thread.submit(replace_workers)
        n_shards = job.run(LONGER)["computed"]
        replaced.result()
    cluster.client.wait_for_workers(2, timeout=240)
    assert job.found() == job.expected(LONGER) and n_shards > len(job.shards())
    assert cluster.client.run_on_scheduler(jobs_sent) == sent_before + 1

    shutil.rmtree(job.store / "stages")
    assert job.run(LONGER) == {"computed": 0, "reused": n_shards}


def test_a_shard_travels_without_the_data(job, cluster):
    class Scales(SchedulerPlugin):
        name, sizes = "scales", ()

        def update_graph(self, scheduler, *, tasks, **_):
            self.sizes += tuple(len(cloudpickle.dumps(scheduler.tasks[k].run_spec)) for k in tasks)

    valid = pd.read_csv(job.data / "valid.csv").sample(20_000, replace=True, random_state=0)
    valid.assign(id=range(1000, 21_000), luck=np.linspace(-2, 2, 20_000)).to_csv(
        job.data / "valid.csv", index=False
    )
    cluster.client.register_plugin(Scales())
    job.run({"valuation.methods": ["loo"]})
    sizes = cluster.client.run_on_scheduler(
        lambda dask_scheduler: dask_scheduler.plugins.pop("scales").sizes
    )
    assert sizes and max(sizes) < valid.luck.nbytes / 2


def test_a_worker_of_another_version_is_refused(job, cluster, processes, tmp_path):
    other = tmp_path / "dataworth-99.0.dist-info"
    other.mkdir()
    (other / "METADATA").write_text("Name: dataworth\nVersion: 99.0\n")
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    worker = cluster.add_worker(PYTHONPATH=os.pathsep.join(paths))
    try:
        cluster.client.wait_for_workers(3, timeout=240)
        with pytest.raises(RunError, match=r"Dask worker .* has dataworth 99\.0"):
            job.run()
    finally:
        worker.kill()
        processes.until(lambda: len(cluster.client.nthreads()) == 2)


OWN_MODEL = """
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def make():
    def one_column(X):
        from only_here_too import COLUMN

        return X[[COLUMN]]

    return make_pipeline(FunctionTransformer(one_column), GaussianNB())
"""


def test_workers_get_the_users_modules_as_they_are_now(job, tmp_path, monkeypatch):
    keys = {"model.name": "only_here:make", "valuation.methods": ["loo"]}
    (tmp_path / "only_here.py").write_text(OWN_MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for text in ("COLUMN = 'skill'", "COLUMN = 'luck'"):
        (tmp_path / "only_here_too.py").write_text(text)
        monkeypatch.delitem(sys.modules, "only_here_too", raising=False)
        assert job.run(keys)["reused"] == 0
        found.append(job.found("loo"))
        assert found[-1] == job.expected(keys, "loo")
    assert found[0] != found[1]

    (tmp_path / "only_here_too.py").write_text("import joblib\nCOLUMN = 'luck'")
    release = tmp_path / "joblib-99.dist-info"
    release.mkdir()
    (release / "METADATA").write_text("Name: joblib\nVersion: 99\n")
    with pytest.raises(RunError, match=r"Dask worker .* cannot load the model .*has joblib"):
        job.run(keys)


def test_a_scheduler_that_never_answers_is_a_clear_error(local_job, api, monkeypatch):
    monkeypatch.setattr("dataworth.tasks.cluster._CONNECT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(RunError, match=f"scheduler at {address} is unreachable"):
            local_job.run({"compute.scheduler": address})


def test_an_unreachable_prefect_api_is_a_clear_error(local_job, processes, silent_port):
    environment = {"PREFECT_API_URL": f"http://127.0.0.1:{silent_port}/api"}
    output = processes.run(*local_job.command(), env=environment, status=1)
    assert "The Prefect API is unreachable" in output and "Traceback" not in output


def test_a_prefect_api_that_refuses_the_password_is_a_clear_error(api, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", api["PREFECT_API_URL"])
    with (
        temporary_settings({"PREFECT_API_AUTH_STRING": "not:it"}),
        prefect_server(tmp_path) as wait_for_server,
        pytest.raises(RunError, match=r"401 Unauthorized.*PREFECT_API_AUTH_STRING"),
    ):
        wait_for_server()


# Runs in a mount namespace of its own, where the output folder is a small disk.
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=8m none "$DISK" && cp -a "$OLD/." "$DISK" || exit 99
head -c $(( ($(df -k --output=avail "$DISK" | tail -1) - 60) * 1024 )) /dev/zero > "$DISK/.filler"
"$@"; status=$?
rm "$DISK/.filler"; cp -a "$DISK" "$AFTER"; exit $status
"""


def test_a_full_disk_is_a_clear_error_and_leaves_the_old_outputs(job, api, processes, tmp_path):
    if subprocess.run("unshare -rm mount -t tmpfs none /mnt", shell=True).returncode:
        pytest.skip("this system lets no one mount a small disk")
    job.keys["output.store"] = str(tmp_path / "store")
    job.run()
    outputs, old = job.outputs(), job.out.rename(tmp_path / "old")
    job.out.mkdir()
    folders = {"DISK": str(job.out), "OLD": str(old), "AFTER": str(tmp_path / "after")}
    command = ("unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh")
    changes = {"valuation.seed": 1}
    output = processes.run(*command, *job.command(changes), env=api | folders, status=1)
    assert re.search("The disk is full.*\n$", output) and "Traceback" not in output
    job.out = tmp_path / "after"
    assert job.outputs() == outputs
