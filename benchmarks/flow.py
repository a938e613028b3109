"""What a user waits for, on a copy of the sample: `python -m benchmarks.flow [starts]`.

`starts` times only the first runs of the sample and of 200 rows, in about a minute and a half.
"""

import shutil
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import ROOT
from benchmarks.watching import watch

FOR_DVC = {"DVC_NO_ANALYTICS": "1", "CI": "1"}  # CI stops DVC's check for updates.
RUN_ON = ["dataworth", "run", "--target", "income", "--train"]


def show(name: str, figure: str, target: str = "") -> None:
    print(f"| {name} | {figure} | {target} |", flush=True)


def copy_sample(project: Path) -> None:
    for name in ("data", "src/dataworth", "flows", "tasks"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("params.yaml", "dvc.yaml", ".dvcignore"):
        shutil.copy(ROOT / name, project)
    watch(["sh", "-ec", "git init; dvc init"], project, {"DVC_NO_ANALYTICS": "1"})


def time_first_runs(project: Path) -> None:
    """The folder of compiled kernels also holds the blank databases."""
    empty_cache = {"NUMBA_CACHE_DIR": str(project / "kernels")}
    for name, target in [("first after install", "18 s, "), ("with the kernels compiled", "")]:
        shutil.rmtree(project / ".dataworth", ignore_errors=True)
        whole = watch(["dvc", "repro", "--force"], project, FOR_DVC | empty_cache, memory=True)
        figure = f"{whole.seconds:.1f} s, {whole.megabytes / 1000:.2f} GB"
        show(f"the whole flow, {name}", figure, f"{target}2 GB")
    for out in ("compiling", "small"):
        small = watch([*RUN_ON, "data/train/alder.csv", "--out", out], project, empty_cache)
    show("a first run on 200 rows, with the kernels compiled", f"{small.seconds:.1f} s", "8 s")


def time_reruns(project: Path) -> None:
    again = watch(["dvc", "repro"], project, FOR_DVC)
    show("`dvc repro`, nothing changed", f"{again.seconds:.1f} s", "2 s")
    show(
        "`dataworth run`, nothing changed", f"{watch(['dataworth', 'run'], project).seconds:.1f} s"
    )
    budget = watch(["dataworth", "run", "--budget", "500"], project)
    show("only the budget changed", f"{budget.seconds:.1f} s")
    for name, key in [
        ("an unknown setting", "data.targt=x"),
        ("an unknown column", "data.target=x"),
        ("a method that does not suit the model", "valuation.methods=[tmc, knn]"),
    ]:
        refused = watch(["dataworth", "run", "--set", key], project, status=2)
        show(f"refusing {name}", f"{refused.seconds:.1f} s", "3 s")


def time_imports() -> None:
    fit = "import dataworth; X = [[0], [1]]; dataworth.value('logistic', X, [0, 1], X, [0, 1])"
    with tempfile.TemporaryDirectory() as cache:
        for name, command, target in [
            ("`import dataworth`", [sys.executable, "-c", "import dataworth"], "1 s"),
            ("`dataworth --help`", ["dataworth", "--help"], "1 s"),
            ("a first `value`, which compiles", [sys.executable, "-c", fit], ""),
            ("the same in a later process", [sys.executable, "-c", fit], ""),
        ]:
            seconds = watch(command, Path(cache), {"NUMBA_CACHE_DIR": cache}).seconds
            show(name, f"{seconds:.2f} s", target)


def time_forecast(project: Path) -> None:
    def stop_at_forecast(line: str, process: psutil.Popen) -> None:
        if "will take roughly" in line:
            process.terminate()

    rows = pd.read_csv(ROOT / "data" / "adult" / "train.csv.gz")
    rows = rows.sample(100_000, replace=True, random_state=0).drop(columns="id")
    # Or copies of the validation rows would be left out.
    rows["hours_per_week"] += np.linspace(0, 1, len(rows))
    rows.to_csv(project / "large.csv", index=False)
    large = watch(
        [*RUN_ON, "large.csv", "--out", "large"], project, None, stop_at_forecast, status=1
    )
    said = next(line for line in large.lines if "will take roughly" in line.text)
    show("the forecast on 100,000 rows", f"{said.seconds:.1f} s")


def time_faults(project: Path) -> None:
    signalled = []

    def interrupt(line: str, process: psutil.Popen) -> None:
        if "round 2" in line and not signalled:
            signalled.append(time.perf_counter())
            process.send_signal(signal.SIGINT)

    watch(["dataworth", "run", "--set", "valuation.seed=1"], project, on_line=interrupt, status=1)
    show("stopping on Ctrl-C", f"{time.perf_counter() - signalled[0]:.1f} s", "5 s")

    # It accepts connections and never answers, which is the slowest way to be unreachable.
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        command = ["dataworth", "run", "--budget", "600"]
        watch(command, project, {"MLFLOW_TRACKING_URI": f"http://{address}"}, status=1)
        late = time.time() - (project / "reports" / "run.json").stat().st_mtime
        show("reporting a mute MLflow, after the results", f"{late:.1f} s", "15 s")
        lost = watch(command, project, {"PREFECT_API_URL": f"http://{address}/api"}, status=1)
        show("reporting a mute Prefect API", f"{lost.seconds:.1f} s", "30 s")
        command = ["dataworth", "run", "--set", f"compute.scheduler=tcp://{address}"]
        lost = watch([*command, "--set", "valuation.seed=2"], project, status=1)
        show("reporting a mute scheduler", f"{lost.seconds:.1f} s", "30 s")


def _age(process: psutil.Process) -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())


def time_idle_tick(project: Path) -> None:
    """From the start of the tick's process to its end, as the serving process starts them."""
    waits = []

    def time_tick(line: str, server: psutil.Popen) -> None:
        if " Unchanged." not in line:
            return
        (tick,) = [one for one in server.children() if "prefect.engine" in one.cmdline()]
        # The system gives a start time only to the second, but an age exactly.
        started = time.time() - _age(tick)
        tick.wait()
        waits.append(time.time() - started)
        server.terminate()

    watch(["dataworth", "serve", "--interval", "5"], project, on_line=time_tick)
    show("an idle tick", f"{waits[-1]:.1f} s", "5 s")


def main() -> None:
    print("| on the sample | measured | target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        copy_sample(Path(folder))
        time_first_runs(Path(folder))
        if sys.argv[1:] == ["starts"]:
            return
        time_imports()
        time_reruns(Path(folder))
        time_forecast(Path(folder))
        time_faults(Path(folder))
        time_idle_tick(Path(folder))


if __name__ == "__main__":
    main()
