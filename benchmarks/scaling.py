"""How the flow scales: `python -m benchmarks.scaling [cores] [cluster]`, in about five minutes.

`cores` values the sample by TMC for a fixed number of fits: on one worker, on two, and in the
library on two threads. Start-up ends with the first round, so each time runs from there.

`cluster` starts a Dask scheduler and workers with 256 threads in all, and samples a game that only
sleeps. Its time includes every round, and is set against the sum of the sleeps.
"""

import argparse
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import ROOT
from benchmarks.sleeping import Sleeping
from benchmarks.watching import watch
from dataworth.compute.engine import Engine, local_engine
from dataworth.pipeline.context import Run
from dataworth.pipeline.store import ShardStore
from dataworth.services.dvc_project import tool_environment
from dataworth.services.environment import prepare_command_line
from dataworth.services.model_code import ModelCode
from dataworth.services.prefect_server import LOOPBACK, prefect_server
from dataworth.services.tether import tethered
from dataworth.settings.loading import load_settings, parse_assignment
from dataworth.settings.operations import ComputeSettings
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.rounds import sample_values
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.tables.dataset import load_dataset

N_PROCESSES, N_THREADS = 4, 256
N_PLAYERS, FIT_SECONDS = 1000, 0.2


def assignments(n_fits: int) -> list[str]:
    return [
        "valuation.methods=[tmc]",
        "valuation.precision=0",
        f"valuation.max_fits={n_fits}",
        "payout.budget=null",
        "audit={enabled: false}",
        "cleaning.enabled=false",
        "tracking.enabled=false",
    ]


def in_the_flow(n_fits: int, n_workers: int) -> tuple[float, float, dict]:
    """Seconds, the CPU seconds of the flow's own process, and the values by row id."""
    keys = [*assignments(n_fits), f"compute.workers={n_workers}"]
    with tempfile.TemporaryDirectory() as out:
        command = ["dataworth", "run", "--out", out, *(f"--set={key}" for key in keys)]
        lines = watch(command, ROOT).lines
        values = pd.read_parquet(Path(out, "values.parquet")).set_index("row_id")["tmc"].to_dict()
    first, *_, last = (line for line in lines if line.text.startswith("tmc: round"))
    return last.seconds - first.seconds, last.cpu_seconds - first.cpu_seconds, values


def in_the_library(n_fits: int) -> tuple[float, dict]:
    """Seconds on two threads with no Prefect or Dask, and the values by row id."""
    settings = load_settings(ROOT / "params.yaml", dict(map(parse_assignment, assignments(n_fits))))
    times = []
    engine = replace(local_engine(2, threads=True), on_round=lambda _: times.append(time.time()))
    run = Run(settings, load_dataset(settings.data, 0), lambda _: engine)
    values = dict(zip(run.valued.row_ids, run.value("tmc").values, strict=True))
    return times[-1] - times[0], values


def cores(n_fits: int) -> None:
    library, expected = in_the_library(n_fits)
    (one, _, first), (two, upkeep, second) = in_the_flow(n_fits, 1), in_the_flow(n_fits, 2)
    print(f"{n_fits:,} fits: one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f}x (1.85x)")
    print(f"library, two threads {library:.1f} s: the flow adds {two / library - 1:.1%} (10%)")
    print(f"the flow's own process, with Dask's scheduler: {upkeep:.1f} CPU seconds")
    print("identical values:", first == second == expected)


@contextmanager
def dask_cluster() -> Iterator[str]:
    """The address of a scheduler on this machine. Its workers share no folder with the flow."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    address, threads = f"tcp://{LOOPBACK}:{port}", N_THREADS // N_PROCESSES
    worker = f"worker {address} --nthreads {threads} --no-nanny --memory-limit 0"
    common = f"--host {LOOPBACK} --no-dashboard --dashboard-address {LOOPBACK}:0"
    environment = tool_environment() | {
        "PYTHONPATH": str(ROOT),
        "DASK_LOGGING__DISTRIBUTED": "critical",
    }
    with ExitStack() as processes:
        for role in (f"scheduler --port {port}", *[worker] * N_PROCESSES):
            command = [sys.executable, "-m", "dask", *role.split(), *common.split()]
            processes.enter_context(tethered(command, environment))
        yield address


def sample(fit_seconds: float, n_fits: int, engine: Engine) -> Estimate:
    game = Sleeping(np.random.default_rng(0).random(N_PLAYERS), fit_seconds)
    sampling = Sampling(ends=game.ends, subsets=True)
    return sample_values(game, sampling, Stopping(0, n_fits), engine)


def on_the_cluster(address: str, store: Path, n_fits: int) -> None:
    from distributed import Client

    from dataworth.tasks.cluster import Cluster
    from dataworth.tasks.engine import Shards

    with Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(N_PROCESSES, timeout=120)
        # The workers' imports and compiled code are start-up.
        client.run(lambda: sample(1e-9, 200, local_engine(1)).n_fits)
    with Cluster(ComputeSettings(scheduler=address), ModelCode()) as workers:
        workers.start().result()
        shards, me = Shards(workers, ShardStore(store), None), psutil.Process()
        started, cpu = time.time(), sum(me.cpu_times()[:2])

        def show(progress):
            print(
                f"  round {progress.round}: {progress.n_fits:,} fits, {time.time() - started:.1f} s"
            )

        estimate = sample(FIT_SECONDS, n_fits, replace(shards.engine("tmc"), on_round=show))
        seconds, cpu = time.time() - started, sum(me.cpu_times()[:2]) - cpu
    slept, n_results = estimate.n_fits * FIT_SECONDS, len(list(store.glob("shards/*")))
    print(f"{N_THREADS} threads: {slept:,.0f} s of sleep in {seconds:.1f} s: ", end="")
    print(f"{slept / seconds:.0f}x (200x)")
    print(
        f"{shards.n_computed:,} shards in {n_results:,} results; {cpu:.1f} CPU seconds in the flow"
    )


def cluster(n_fits: int) -> None:
    with (
        tempfile.TemporaryDirectory() as store,
        prefect_server(Path(store)) as wait_for_server,
        dask_cluster() as address,
    ):
        from prefect import flow
        from prefect.events.worker import EventsWorker

        sample(1e-9, 200, local_engine(1))
        wait_for_server()
        flow(on_the_cluster)(address, Path(store), n_fits)
        EventsWorker.drain_all(timeout=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cores", "cluster"])
    parser.add_argument("--fits", type=int, default=14_000_000, help="for `cores`")
    parser.add_argument("--sleeps", type=int, default=125_000, help="fits, for `cluster`")
    options = parser.parse_args()
    prepare_command_line()
    if "cores" in options.parts:
        cores(options.fits)
    if "cluster" in options.parts:
        cluster(options.sleeps)


if __name__ == "__main__":
    main()
