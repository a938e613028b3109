"""Pooled values, `auto` and `trace`: `python -m benchmarks.pooled PART... [--bank FILE]`.

trees    error, claimed error and cover for LightGBM and XGBoost on 1,000 rows (10 min)
peers    correlation with the true values, beside BoostIn, Data-OOB and Banzhaf (6 min more)
large    the same as `trees` for logistic regression on 30,000 rows (3 min)
rare     the cover of intervals in classes of a few dozen rows, after 500 fits (20 s)
refit    how far refitting that model, in a Pipeline, moves its pooled values (1 min)
million  `auto` on 1,000,000 rows of 20 columns (10 min)
flow     a default `dataworth run` with each of three models, on Adult and on --bank (8 min each)
trace    what removing a trace's top 1% does, beside BoostIn's (5 min)
costs    the cost model against the processor's clock (2 min)

The true values take half of the time of `trees` and `large`, and are kept in .dataworth/benchmarks.
"""

import argparse
import resource
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import dataworth
from benchmarks.boostin import boostin
from benchmarks.common import ROOT, adult, describe_model, named_arrays, run_peer, timed
from benchmarks.costs import check_costs, check_forecasts
from benchmarks.watching import watch
from dataworth.base.intervals import Z_95

N_FITS, TRUE_FITS, REFITS = 8000, 16_000, 240
BOOSTED = {
    "LightGBM, 40 trees": LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1),
    "XGBoost, 30 trees": XGBClassifier(n_estimators=30, n_jobs=1),
}


def model_named(name: str) -> Any:
    return BOOSTED.get(name) or LogisticRegression(max_iter=1000)


@cache
def pooled(name: str, n_rows: int) -> tuple[float, Any]:
    """Seconds of the processor, and the result."""
    started, options = time.process_time(), {"precision": 0, "max_fits": N_FITS}
    result = dataworth.value(model_named(name), *adult(n_rows), method="pooled", **options)
    return time.process_time() - started, result


@joblib.Memory(ROOT / ".dataworth" / "benchmarks", verbose=0).cache
def truth_of(name: str, n_rows: int) -> Any:
    limits = {"precision": 0, "max_fits": TRUE_FITS} if name in BOOSTED else {"precision": 0.2}
    return dataworth.value(model_named(name), *adult(n_rows), method="tmc", seed=1, **limits)


def show_accuracy(name: str, n_rows: int) -> None:
    (_, result), truth, labels = pooled(name, n_rows), truth_of(name, n_rows), adult(n_rows)[1]
    noise, misses = (truth.stderr**2).sum(), result.values - truth.values
    error = np.sqrt(((misses**2).sum() - noise) / ((truth.values**2).sum() - noise))
    covered = misses.abs() < Z_95 * np.hypot(result.stderr, truth.stderr)
    by_class = " and ".join(f"{share:.0%}" for share in covered.groupby(labels).mean())
    print(
        f"| {name} | {n_rows:,} | error {error:.2f} (target 0.30) | claimed {result.precision:.2f} "
        f"| cover {covered.mean():.0%}; {by_class} by class | truth's noise {truth.precision:.2f} |"
    )


def correlation(values: Any, truth: Any) -> float:
    """With the true values: the unbiased run's noise is taken out of its variance."""
    reliability = 1 - (truth.stderr**2).mean() / truth.values.var()
    return float(np.corrcoef(values, truth.values)[0, 1] / np.sqrt(reliability))


def trees(_: Any) -> None:
    for name in BOOSTED:
        show_accuracy(name, 1000)


def large(_: Any) -> None:
    show_accuracy("logistic regression", 30_000)


def rare(_: Any) -> None:
    cases = [(model_named("logistic regression"), adult(150, 500))]
    for weights in ([0.92, 0.08], [0.6, 0.32, 0.08], [0.45, 0.4, 0.1, 0.05]):
        options = {"n_informative": 5, "n_classes": len(weights), "weights": weights}
        X, y = make_classification(800, 8, flip_y=0.03, random_state=0, **options)
        data = X[:400], y[:400], X[400:], y[400:]
        cases += [(LogisticRegression(), data), (GaussianNB(), data)]
    covers = []
    for model, data in cases:
        truth = dataworth.value(model, *data, method="tmc", seed=100)
        for seed in range(10):
            result = dataworth.value(model, *data, method="pooled", max_fits=500, seed=seed)
            margins = Z_95 * np.hypot(result.stderr, truth.stderr)
            by_class = ((result.values - truth.values).abs() < margins).groupby(data[1])
            covers += by_class.mean()[by_class.size() < 60].tolist()
    print(
        f"| {len(covers)} rare classes | mean cover {np.mean(covers):.0%}, least {min(covers):.0%} "
        f"| {np.less(covers, 0.85).sum()} under the target of 85% |"
    )


def refit(_: Any) -> None:
    model, data = model_named("logistic regression"), adult(30_000)
    columns = list(range(data[0].shape[1]))
    inside = make_pipeline(make_column_transformer(("passthrough", columns)), model)
    options = {"method": "pooled", "precision": 0, "max_fits": REFITS}
    fast, slow = (dataworth.value(one, *data, **options) for one in (model, inside))
    gap = np.linalg.norm(slow.values - fast.values) / np.linalg.norm(fast.values)
    print(f"| refitted {slow.n_fits} times | {gap:.3f} from the kernel's values |")


def peers(_: Any) -> None:
    X, y, X_valid, y_valid = data = adult()
    for name, model in BOOSTED.items():
        (seconds, result), truth = pooled(name, 1000), truth_of(name, 1000)
        found = {"pooled": result.values}
        found["BoostIn"] = boostin(clone(model).fit(X, y), X, y, X_valid, y_valid)
        for method in ("oob", "banzhaf"):
            arguments = *describe_model(model), method, seconds
            found[method] = run_peer("pydvl_pooled", named_arrays(data), *arguments)["values"]
        figures = (f"{key} {correlation(values, truth):.2f}" for key, values in found.items())
        print(f"| {name} | {' | '.join(figures)} |")


def million(_: Any) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_002_000, 20))
    y = (rng.random(len(X)) < expit(X @ rng.normal(0, 0.4, 20) - 1)).astype(int)
    data = X[2000:], y[2000:], X[:2000], y[:2000]
    seconds, result = timed(lambda: dataworth.value(LogisticRegression(), *data))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"| {result.method} on one core | {seconds / 60:.1f} min, {gigabytes:.1f} GB, "
        f"{result.n_fits:,} fits, measured error {result.precision:.2f} | 10 min, 3 GB, 0.3 |"
    )


def flow(options: Any) -> None:
    files = sorted((ROOT / "data" / "adult").glob("*.csv.gz"))
    tables = {"Adult": (pd.concat(map(pd.read_csv, files)).drop(columns="id"), "income")}
    if options.bank:
        tables["bank"] = pd.read_csv(options.bank), "y"
    for title in options.tables or tables:
        table, target = tables[title]
        for model in options.models:
            folder = Path(tempfile.mkdtemp())
            table.to_csv(folder / "rows.csv", index=False)
            command = ["dataworth", "run", "--train", "rows.csv", "--target", target]
            command += ["--out", "reports", "--set", f"model.name={model}"]
            run = watch(command, folder, memory=True)
            error = pd.read_parquet(folder / "reports" / "values.parquet")["pooled_error"].iloc[0]
            figures = f"{run.seconds / 60:.1f} min, {run.megabytes / 1000:.1f} GB"
            print(f"| {model}, {title} | {figures}, measured error {error:.2f} | 15 min, 3 GB |")
            shutil.rmtree(folder)


def trace(options: Any) -> None:
    X, y, rows, labels = adult(30_000)
    model = LGBMClassifier(verbose=-1, n_jobs=1)
    whole = clone(model).fit(X, y)

    def fall(values: Any, at: int) -> float:
        kept = np.sort(np.argsort(-np.asarray(values))[len(y) // 100 :])
        models = whole, clone(model).fit(X[kept], y[kept])
        before, after = (one.predict(rows[[at]], raw_score=True)[0] for one in models)
        return float(before - after) * (2 * labels[at] - 1)

    # The first rows of each class, in turn.
    chosen = np.column_stack([np.flatnonzero(labels == label)[:50] for label in (1, 0)]).ravel()
    falls = []
    for at in chosen[: options.rows]:
        started = time.process_time()
        found = dataworth.trace(model, X, y, rows[at], labels[at])
        seconds, theirs = (
            time.process_time() - started,
            boostin(whole, X, y, rows[[at]], labels[[at]]),
        )
        falls.append((fall(found.values, at), fall(theirs, at)))
        print(
            f"| row {at}, log-odds {found.score:.2f} | {seconds:.0f} s, {found.n_fits} fits | "
            f"falls by {falls[-1][0]:.3f} | BoostIn {falls[-1][1]:.3f} |"
        )
    print("| mean | | {:.3f} | BoostIn {:.3f} |".format(*np.mean(falls, axis=0)))


def costs(_: Any) -> None:
    check_costs()
    check_forecasts()


def main() -> None:
    listed = trees, peers, large, rare, refit, million, flow, trace, costs
    parts = {part.__name__: part for part in listed}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--bank", type=Path, help="bank-full.csv, for `flow`")
    parser.add_argument("--models", nargs="+", default=["lightgbm", "xgboost", "forest"])
    parser.add_argument("--tables", nargs="+", choices=["Adult", "bank"], help="for `flow`")
    parser.add_argument("--rows", type=int, default=6, help="how many rows `trace` takes")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
