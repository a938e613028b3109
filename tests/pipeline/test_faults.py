"""Things that go wrong while a run is under way, done to real processes."""

import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from prefect import get_client

from dataworth.runtime.errors import RunError

N_KILLS = int(os.environ.get("DATAWORTH_TEST_KILLS", "3"))
# Enough rounds that there is time to interfere.
LONGER = {"valuation.precision": 0.02}


def test_a_run_killed_at_random_moments_resumes_to_the_same_values(job, api, cluster, processes):
    chance, stored = random.Random(0), set()
    for _ in range(N_KILLS):
        run = processes.start(*job.command(LONGER), env=api)
        processes.until(lambda: set(job.shards()) - stored or run.poll() is not None)  # noqa: B023
        time.sleep(chance.uniform(0, 0.3))
        run.kill()
        run.wait()
        stored = set(job.shards())
    written = {path: path.stat().st_ino for path in stored}
    shards = job.run(LONGER)
    assert job.found() == job.expected(LONGER)
    assert shards == {"reused": len(stored), "computed": len(job.shards()) - len(stored)}
    assert written == {path: path.stat().st_ino for path in stored}
    # The killed runs' data does not stay on the cluster.
    processes.until(lambda: not any(cluster.client.run(jobs_held).values()), seconds=60)


jobs_held = lambda dask_worker: [name for name in dask_worker.plugins if "dataworth" in name]  # noqa: E731


def worker_processes(processes):
    return [one for one in processes.alive() if "--multiprocessing-fork" in one.cmdline()]


def test_ctrl_c_stops_everything_and_says_how_to_resume(local_job, processes):
    endless = {"valuation.precision": 0, "valuation.max_fits": 10**12, "compute.workers": 1}
    run = processes.start(*local_job.command(endless))
    processes.until(local_job.shards)
    assert len(processes.alive()) >= 3

    refusal = processes.run(*local_job.command(), status=1)
    assert "Another run is using" in refusal and run.poll() is None

    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(30) == 1
    processes.until(lambda: not processes.alive(), seconds=10)
    assert "run the same command again to resume" in run.output()
    assert "Traceback" not in run.output()


def test_sigterm_cancels_the_flow_run(job, api, processes):
    endless = {"valuation.precision": 0, "valuation.max_fits": 10**12 + 1}
    run = processes.start(*job.command(endless), env=api)
    processes.until(job.shards)
    run.terminate()
    assert run.wait(30) == 1 and "resume" in run.output()
    with get_client(sync_client=True) as client:
        (flow_run,) = [
            one for one in client.read_flow_runs() if str(10**12 + 1) in str(one.parameters)
        ]
    assert flow_run.state.is_cancelled()


def test_the_only_local_worker_is_killed_and_the_values_are_the_same(local_job, api, processes):
    run = processes.start(*local_job.command(LONGER | {"compute.workers": 1}), env=api)
    processes.until(local_job.shards)
    (worker,) = worker_processes(processes)
    worker.kill()
    n_before = len(local_job.shards())
    assert run.wait(240) == 0, run.output()
    assert len(local_job.shards()) > n_before + 2
    assert local_job.found() == local_job.expected(LONGER)


def test_workers_leave_and_join_a_cluster_and_get_the_data_once(job, cluster, processes):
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
        job.run(LONGER)
        replaced.result()
    cluster.client.wait_for_workers(2, timeout=240)
    assert job.found() == job.expected(LONGER)
    assert cluster.client.run_on_scheduler(jobs_sent) == sent_before + 1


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


def test_an_unreachable_scheduler_is_a_clear_error(local_job, api, silent_port):
    with pytest.raises(RunError, match=rf"scheduler at tcp://127.0.0.1:{silent_port} is unreach"):
        local_job.run({"compute.scheduler": f"tcp://127.0.0.1:{silent_port}"})


def test_an_unreachable_prefect_api_is_a_clear_error(local_job, processes, silent_port):
    environment = {"PREFECT_API_URL": f"http://127.0.0.1:{silent_port}/api"}
    output = processes.run(*local_job.command(), env=environment, status=1)
    assert "The Prefect API is unreachable" in output and "Traceback" not in output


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
