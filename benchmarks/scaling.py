"""How the flow scales with workers and shards: `python -m benchmarks.scaling [--fits N]`.

TMC values the sample for a fixed number of fits. Start-up ends with the first round, so each
time runs from there to the last round. One worker should need two minutes or more.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cloudpickle
import pandas as pd

from benchmarks.common import ROOT
from benchmarks.watching import Line, watch
from dataworth.compute.engine import local_engine
from dataworth.pipeline.context import Run
from dataworth.settings.loading import load_settings, parse_assignment
from dataworth.tables.dataset import load_dataset

# What one gigabit link carries.
BYTES_A_SECOND = 110e6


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


def in_the_flow(n_fits: int, n_workers: int, out: Path) -> tuple[list[Line], list[int]]:
    """The line of each round, and the size of each shard."""
    keys = [*assignments(n_fits), f"compute.workers={n_workers}"]
    command = ["dataworth", "run", "--out", str(out), *(f"--set={key}" for key in keys)]
    rounds = [line for line in watch(command, ROOT).lines if line.text.startswith("tmc: round")]
    return rounds, [path.stat().st_size for path in out.glob(".dataworth/shards/*")]


def in_the_library(n_fits: int) -> tuple[float, int]:
    """Seconds on two threads with no Prefect or Dask, and the bytes of the job."""
    settings = load_settings(ROOT / "params.yaml", dict(map(parse_assignment, assignments(n_fits))))
    plain, times, sizes = local_engine(2, threads=True), [], set()

    def run_shards(job, shards):
        sizes.add(len(cloudpickle.dumps(job)))
        return plain.run_shards(job, shards)

    engine = replace(plain, run_shards=run_shards, on_round=lambda _: times.append(time.time()))
    Run(settings, load_dataset(settings.data, 0), lambda _: engine).value("tmc")
    return times[-1] - times[0], max(sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=20_000_000)
    n_fits = parser.parse_args().fits
    library, job_bytes = in_the_library(n_fits)
    with tempfile.TemporaryDirectory() as folder:
        outs = Path(folder) / "one", Path(folder) / "two"
        (one, _), (two, sizes) = in_the_flow(n_fits, 1, outs[0]), in_the_flow(n_fits, 2, outs[1])
        first, second = (pd.read_parquet(out / "values.parquet") for out in outs)
    alone, paired = (rounds[-1].seconds - rounds[0].seconds for rounds in (one, two))
    work, size = alone / len(sizes), sum(sizes) / len(sizes)
    # The flow's process holds Dask's scheduler too.
    upkeep = (two[-1].cpu_seconds - two[0].cpu_seconds) / len(sizes)
    print(f"{n_fits:,} fits in {len(sizes)} shards, on {os.cpu_count()} cores")
    print(f"one worker {alone:.1f} s, two {paired:.1f} s: {alone / paired:.2f}x (target 1.8x)")
    print(f"identical values: {first.equals(second)}")
    print(f"library, two threads {library:.1f} s: the flow adds {paired / library - 1:.1%} (10%)")
    print("the flow's MB after each round:", *(f"{line.megabytes:.0f}" for line in two))
    print(f"a shard: {work:.2f} s of work, {upkeep * 1000:.0f} ms in the flow, {size / 1e3:.0f} kB")
    print(f"the job, sent once a worker: {job_bytes / 1e3:.0f} kB")
    for n_workers in (100, 1000):
        limits = {
            "the workers": n_workers,
            "the flow's process": work / upkeep,
            "a gigabit link": work * BYTES_A_SECOND / size,
        }
        limit = min(limits, key=limits.__getitem__)
        print(f"projection, {n_workers} workers: {limits[limit]:.0f}x, limited by {limit}")


if __name__ == "__main__":
    main()
