"""Every feature and interface, on generated shapes of data, at a usual size and at ten times it."""

import argparse
import logging
import multiprocessing
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import dataworth
from benchmarks.common import timed
from benchmarks.valuation import pydvl
from benchmarks.watching import watch

SIZES = (200, 2000)
PRECISION = 0.3
SHAPES = {
    "wide": {"n_features": 784},
    "sparse": {},
    "many classes": {"n_classes": 10},
    "1% positives": {"weights": [0.99], "flip_y": 0},
    "regression": {},
    "large validation": {},
}


def generate(shape, n_rows):
    n_all = n_rows + (10_000 if shape == "large validation" else 1000)
    if shape == "regression":
        X, y = make_regression(n_all, 12, noise=80, random_state=0)
    elif shape == "sparse":
        rng = np.random.default_rng(0)
        y, rates = rng.integers(0, 2, n_all), rng.gamma(2, size=(2, 5000)) / np.arange(5, 5005)
        X = sparse.csr_array(rng.poisson(2 * rates[y]).astype(float))
    else:
        options = {"n_features": 12, "n_informative": 8, "n_clusters_per_class": 1} | SHAPES[shape]
        X, y = make_classification(n_all, random_state=0, **options)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def features(shape, data):
    """Each library feature that suits the shape, as a call."""
    X, y, X_valid, _ = data
    model = Ridge() if shape == "regression" else LogisticRegression(max_iter=1000)
    providers = np.arange(len(y)) % 8

    def value(model=model, **options):
        return lambda: dataworth.value(model, *data, precision=PRECISION, **options)

    calls = {method: value(method=method) for method in ("tmc", "beta", "gradient", "loo")}
    calls["exact, 8 groups"] = value(method="exact", groups=providers)
    if shape != "regression":
        calls["knn"] = value(KNeighborsClassifier(), method="knn")
    if shape != "sparse":
        calls["suspects"] = lambda: dataworth.find_suspects(*data)
        favourable = "high" if shape == "regression" else 1
        calls["influence"] = lambda: dataworth.influence(
            model.fit(X, y), X, rows=X_valid[:10], favourable=favourable, precision=0.02
        )
        calls["payout"] = lambda: dataworth.payout(
            model, *data, providers=providers, budget="100", precision=PRECISION
        )
    return model, calls


def _measure(call):
    seconds, result = timed(call)
    return (
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        getattr(result, "n_fits", 0),
    )


def measure(call):
    """In a forked process, so that the peak memory is this call's."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: theirs.send(_measure(call)))
    child.start()
    theirs.close()
    return ours.recv()


def library(shapes):
    print(
        "| shape | feature | "
        + " | ".join(f"{n:,} rows" for n in SIZES)
        + " | pyDVL |\n|"
        + "---|" * 5
    )
    for shape in shapes:
        for call in features(shape, generate(shape, SIZES[0]))[1].values():
            call()
        tables = [generate(shape, n_rows) for n_rows in SIZES]
        by_size = [features(shape, data) for data in tables]
        for name in by_size[0][1]:
            runs = [measure(calls[name]) for _, calls in by_size]
            cells = [f"{seconds:.2f} s, {gigabytes:.2f} GB" for seconds, gigabytes, _ in runs]
            peer = (
                beside_pydvl(shape, by_size[0][0], tables[0], runs[0])
                if name in ("tmc", "loo")
                else ""
            )
            print(f"| {shape} | {name} | {' | '.join(cells)} | {peer} |", flush=True)


def beside_pydvl(shape, model, data, run):
    """Time a fit at the usual size. pyDVL takes no sparse matrix."""
    dense = [part.toarray() if sparse.issparse(part) else part for part in data]
    metric = {"regression": "r2", "many classes": "roc_auc_ovr"}.get(shape, "roc_auc")
    peer = pydvl(model, dense, metric, 0, "permutations", seconds=0.1)
    return f"{peer['seconds'] / peer['n_fits'] / (run[0] / run[2]):.0f}× a fit"


def write_tables(folder, shape, n_rows):
    X, y, X_valid, y_valid = generate(shape, n_rows)
    for name, rows, labels in [("train", X, y), ("valid", X_valid, y_valid)]:
        pd.DataFrame(rows).add_prefix("x").join(pd.Series(labels, name="y")).to_csv(
            folder / f"{name}.csv", index=False
        )
    return [
        "--train",
        "train.csv",
        "--valid",
        "valid.csv",
        "--target",
        "y",
        "--set",
        f"valuation.precision={PRECISION}",
    ]


def interfaces(shapes):
    """The default stages: TMC, the audit, cleaning, the report and MLflow."""
    print("| shape | through | " + " | ".join(f"{n:,} rows" for n in SIZES) + " |\n|" + "---|" * 4)
    shapes = [shape for shape in shapes if shape != "sparse"]
    for shape, through in [(shape, "dataworth run") for shape in shapes] + [
        (shapes[-1], "dvc repro"),
        (shapes[-1], "dataworth serve"),
    ]:
        runs = [run_through(through, shape, n_rows) for n_rows in SIZES]
        cells = [f"{run.seconds:.0f} s, {run.megabytes / 1000:.2f} GB" for run in runs]
        print(f"| {shape} | `{through}` | {' | '.join(cells)} |", flush=True)


def run_through(through, shape, n_rows):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = write_tables(folder, shape, n_rows)
        if through == "dataworth run":
            return watch(["dataworth", "run", *flags, "--out", "out"], folder, memory=True)
        watch(
            ["dataworth", "init", "project", *flags, "--set", "schedule.settle_seconds=0"], folder
        )

        def stop_after_one_tick(line, server):
            if " Completed." in line:
                server.terminate()

        return watch(through.split(), folder / "project", on_line=stop_after_one_tick, memory=True)


def starts(shapes):
    """What a newcomer waits for."""
    fit = "import dataworth; X = [[0], [1]]; dataworth.value('logistic', X, [0, 1], X, [0, 1])"
    with tempfile.TemporaryDirectory() as cache:
        for name, command in [
            ("`import dataworth`", [sys.executable, "-c", "import dataworth"]),
            ("`dataworth --help`", ["dataworth", "--help"]),
            ("a first `value`, which compiles", [sys.executable, "-c", fit]),
            ("the same in a later process", [sys.executable, "-c", fit]),
        ]:
            seconds = watch(command, Path(cache), {"NUMBA_CACHE_DIR": cache}).seconds
            print(f"| {name} | {seconds:.2f} s |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (starts, library, interfaces)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments.shapes)
