"""Every shape of data through the command line, `dvc repro` and a schedule, on two cores.

Each run values by TMC and Gradient Shapley, pays, audits, cleans, reports and logs to MLflow.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.shapes import (
    PRECISION,
    SHAPES,
    SIZES,
    TOLERANCE,
    generate,
    print_table,
    providers_of,
)
from benchmarks.watching import watch

INTERFACES = ("dataworth run", "dvc repro", "dataworth serve")
FLAGS = (
    "--train train.csv --valid valid.csv --target y --provider provider --budget 100 "
    "--protected group "
    f"--set valuation.methods=[tmc,gradient] --set valuation.precision={PRECISION} "
    f"--set payout.tolerance={TOLERANCE} --set schedule.settle_seconds=0"
).split()


def as_frame(X, y):
    """Sparse counts become the text that they would be counted from."""
    if sparse.issparse(X):
        words = np.char.add("w", np.arange(X.shape[1]).astype(str))
        frame = pd.DataFrame(
            {"text": [" ".join(words.repeat(row)) for row in X.toarray().astype(int)]}
        )
    else:
        frame = pd.DataFrame(X).add_prefix("x")
    groups = np.random.default_rng(0).choice(["a", "b"], len(y))
    others = {
        "y": y,
        "group": groups,
        "provider": np.char.add("p", providers_of(len(y)).astype(str)),
    }
    return frame.join(pd.DataFrame(others))


def run_through(interface, shape, n_rows):
    def stop_after_one_tick(line, server):
        if " Completed." in line:
            server.terminate()

    X, y, X_valid, y_valid = generate(shape, n_rows)
    flags = [*FLAGS, "--set", f"audit.favourable={'high' if shape == 'regression' else 1}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        as_frame(X, y).to_csv(folder / "train.csv", index=False)
        as_frame(X_valid, y_valid).drop(columns="provider").to_csv(
            folder / "valid.csv", index=False
        )
        if interface == "dataworth run":
            return watch([*interface.split(), *flags, "--out", "out"], folder, memory=True)
        watch(["dataworth", "init", "project", *flags], folder)
        return watch(
            interface.split(), folder / "project", on_line=stop_after_one_tick, memory=True
        )


def main(shapes, interfaces):
    times, peaks = defaultdict(dict), defaultdict(dict)
    for shape in shapes:
        for interface in interfaces:
            runs, name = (
                [run_through(interface, shape, n_rows) for n_rows in SIZES],
                f"`{interface}`",
            )
            times[name][shape] = " / ".join(f"{run.seconds:.0f}" for run in runs)
            peaks[name][shape] = " / ".join(f"{run.megabytes / 1000:.1f}" for run in runs)
            print(f"{shape}, {name}: {times[name][shape]} s, {peaks[name][shape]} GB", flush=True)
    print_table("seconds", shapes, times)
    print_table("gigabytes", shapes, peaks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--interfaces", nargs="+", default=INTERFACES, choices=INTERFACES)
    main(**vars(parser.parse_args()))
