"""Every shape of data through the command line, `dvc repro` and a schedule, on two cores.

Each run values, audits, cleans, reports and logs to MLflow, and pays unless it pools. The commands
that question a finished run are timed after `dataworth run`.
"""

import argparse
import tempfile
from collections import defaultdict
from itertools import product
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
    "--train train.csv --valid valid.csv --target y --id id --provider provider "
    "--protected group "
    f"--set valuation.precision={PRECISION} "
    f"--set payout.tolerance={TOLERANCE} --set schedule.settle_seconds=0"
).split()
TREES = "--set model.name=lightgbm --set model.params.n_estimators=20"
MODELS = {
    "linear": "--budget 100 --set valuation.methods=[tmc,gradient]",
    "boosted": f"--budget 100 {TREES} --set valuation.players=providers",
    "pooled": f"{TREES} --set valuation.methods=[pooled] --set valuation.max_fits=400",
}
QUESTIONS = {"trace": "trace row0", "quote": "quote delivery.csv", "explain": "explain row0"}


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


def run_through(interface, model, shape, n_rows):
    """What was watched, by the name of its command."""

    def stop_after_one_tick(line, server):
        if " Completed." in line:
            server.terminate()

    X, y, X_valid, y_valid = generate(shape, n_rows)
    flags = [
        *FLAGS,
        *MODELS[model].split(),
        "--set",
        f"audit.favourable={'high' if shape == 'regression' else 1}",
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train, valid = as_frame(X, y), as_frame(X_valid, y_valid)
        train.rename("row{}".format).to_csv(folder / "train.csv", index_label="id")
        valid[:-50].drop(columns="provider").to_csv(folder / "valid.csv", index_label="id")
        valid[-50:].assign(provider="new").to_csv(folder / "delivery.csv", index_label="id")
        if interface == "dataworth run":
            commands = {"run": ["run", *flags, "--out", "reports"]} | {
                a: b.split() for a, b in QUESTIONS.items()
            }
            return {
                f"dataworth {name}": watch(["dataworth", *words], folder, memory=True)
                for name, words in commands.items()
                if name != "quote" or "--budget" in flags
            }
        watch(["dataworth", "init", "project", *flags], folder)
        project = folder / "project"
        return {
            interface: watch(interface.split(), project, on_line=stop_after_one_tick, memory=True)
        }


def main(shapes, interfaces, models):
    times, peaks = defaultdict(dict), defaultdict(dict)
    for shape, model, interface in product(shapes, models, interfaces):
        by_size = [run_through(interface, model, shape, n_rows) for n_rows in SIZES]
        for command in by_size[0]:
            runs, name = [one[command] for one in by_size], f"`{command}`, {model}"
            times[name][shape] = " / ".join(f"{run.seconds:.0f}" for run in runs)
            peaks[name][shape] = " / ".join(f"{run.megabytes / 1000:.1f}" for run in runs)
            print(f"{shape}, {name}: {times[name][shape]} s, {peaks[name][shape]} GB", flush=True)
    print_table("seconds", shapes, times)
    print_table("gigabytes", shapes, peaks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--interfaces", nargs="+", default=INTERFACES, choices=INTERFACES)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    main(**vars(parser.parse_args()))
