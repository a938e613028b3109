"""How often a provider is called out: when it got worse, and when nobody did.

    python -m benchmarks.declines --data DIR [--parts faults quiet] [--draws 4]

Rows are judged as a run judges them: by their chance of a wrong label and by their value.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import dataworth
from benchmarks.noisy_labels import load
from dataworth.pipeline.declines import find_declines

DATASETS = ["adult", "bank", "elec", "pol", "2dplanes"]
EARLIER, NEW, VALID = 200, 100, 1000
# One provider of each kind. The first three have got worse.
KINDS = [
    "40% of new labels wrong",
    "20% of new labels wrong",
    "new labels shuffled",
    "20% of labels wrong, as before",
    "twice as much of the rarer class",
    "no change",
]


def judge(X, y, X_valid, y_valid, providers, seed) -> pd.DataFrame:
    rows = X.reset_index(drop=True), y, X_valid, y_valid
    suspects = dataworth.find_suspects(*rows, providers=providers, seed=seed)
    valued = dataworth.value("logistic", *rows, method="pooled", max_fits=5000, seed=seed, n_jobs=1)
    return pd.DataFrame({"suspicion": suspects.chance_wrong.sort_index(), "value": -valued.values})


def world(X, truth, seed):
    """The badness, provider, newness and label of each row, with one provider of each kind."""
    rng = np.random.default_rng(seed)
    providers = np.repeat(KINDS, EARLIER + NEW)
    is_new = np.tile(np.arange(EARLIER + NEW) >= EARLIER, len(KINDS))
    train, valid, spare = np.split(rng.permutation(len(X)), np.cumsum([len(providers), VALID]))
    new_of = [is_new & (providers == kind) for kind in KINDS]
    rarer = truth[spare] == np.bincount(truth).argmin()
    n_rarer = int(2 * rarer.mean() * NEW)
    train[new_of[4]] = np.concatenate([spare[rarer][:n_rarer], spare[~rarer][: NEW - n_rarer]])
    y = truth[train]
    y[new_of[2]] = rng.permutation(y[new_of[2]])
    noise = 0.4 * new_of[0] + 0.2 * new_of[1] + 0.2 * (providers == KINDS[3])
    y ^= rng.random(len(y)) < noise
    badness = judge(X.iloc[train], y, X.iloc[valid], truth[valid], providers, seed)
    return badness, providers, is_new, y


def faults(data: Path, draws: int) -> None:
    called = pd.DataFrame(0, KINDS, DATASETS)
    for name in DATASETS:
        X, truth = load(name, data)
        for seed in range(draws):
            called.loc[find_declines(*world(X, truth, seed)).provider, name] += 1
    print(f"Runs of {draws} that called the provider out, with {NEW} new rows after {EARLIER}:")
    print(called.to_string())


def quiet(data: Path, n_rows: int = 20_000, n_runs: int = 1000) -> None:
    """The judges do not know which rows are new, so one judging serves for every run."""
    X, truth = load("adult", data)
    rng = np.random.default_rng(0)
    # Each of 1,000 sources has its own rate of wrong labels, which never changes.
    sources = rng.integers(1000, size=n_rows)
    y = truth[:n_rows] ^ (rng.random(n_rows) < rng.beta(1, 9, 1000)[sources])
    badness = judge(X[:n_rows], y, X[-VALID:], truth[-VALID:], sources, 0)
    for n_providers in (10, 1000):
        alarms = sum(
            len(find_declines(badness, sources % n_providers, rng.random(n_rows) < 0.3, y)) > 0
            for _ in range(n_runs)
        )
        print(f"{n_providers:,} providers, none changed: an alarm in {alarms} of {n_runs:,} runs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", default=["faults", "quiet"])
    parser.add_argument("--draws", type=int, default=4)
    options = parser.parse_args()
    if "faults" in options.parts:
        faults(options.data, options.draws)
    if "quiet" in options.parts:
        quiet(options.data)
