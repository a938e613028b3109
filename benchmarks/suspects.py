"""How well planted label errors are found, beside cleanlab and pyDVL's Data-OOB.

    python -m benchmarks.suspects --data DIR [--datasets adult pol ...] [--draws 3]

All see the same rows: up to 1,000 training rows, and as many clean validation rows, which the
peers get as further training rows. AUROC and flags are measured on the training rows.
"""

import argparse
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.noisy_labels import HELD_OUT, TUNING, flip, load, split
from dataworth.cleaning.suspects import find_suspects
from dataworth.tables.encoder import TableEncoder

NOISES = ["any", "rarest", "commonest", "none"]
PEERS = ["cleanlab logistic", "cleanlab forest", "Data-OOB"]


def measure(name: str, data: Path, draws: int, noisy_valid: bool, python: str) -> pd.DataFrame:
    X, truth = load(name, data)
    records, cases = [], []
    with tempfile.TemporaryDirectory() as folder:
        for draw, noise in product(range(draws), NOISES):
            rng = np.random.default_rng([draw, NOISES.index(noise)])
            train, valid = split(len(X), rng)
            rows = np.concatenate([train, valid])
            noisy = flip(truth[rows] if noisy_valid else truth[train], noise, rng)
            y = np.concatenate([noisy, truth[rows][len(noisy) :]])
            n, path = len(train), Path(folder, f"{draw}-{noise}.case.npz")
            np.savez(path, X=TableEncoder().fit_transform(X.iloc[rows]), y=y)
            start = time.perf_counter()
            found = find_suspects(X.iloc[train], y[:n], X.iloc[valid], y[n:]).loc[train]
            seconds = time.perf_counter() - start
            wrong = y[:n] != truth[train]
            records.append(
                judge(noise, "dataworth", wrong, found.chance_wrong, found.flagged, seconds)
            )
            cases.append((noise, wrong, path.with_suffix(".peers.npz")))
        subprocess.run(
            [python, "-Wignore", Path(__file__).with_name("suspects_peers.py"), folder], check=True
        )
        for (noise, wrong, path), peer in product(cases, PEERS):
            found = np.load(path)
            parts = found[peer], found[f"{peer} flagged"], float(found[f"{peer} seconds"])
            records.append(judge(noise, peer, wrong, *parts))
    return pd.DataFrame(records).assign(dataset=name)


def judge(noise, method, wrong, suspicion, flagged, seconds) -> dict:
    n = len(wrong)
    return {
        "noise": noise,
        "method": method,
        "auroc": roc_auc_score(wrong, np.asarray(suspicion)[:n]) if wrong.any() else np.nan,
        "flagged": np.asarray(flagged)[:n].mean(),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--datasets", nargs="+", choices=TUNING + HELD_OUT, default=["adult", *HELD_OUT]
    )
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--noisy-valid", action="store_true", help="flip validation labels too")
    parser.add_argument("--peers-python", default=".venv-peers/bin/python")
    options = parser.parse_args()
    results = pd.concat(
        measure(name, options.data, options.draws, options.noisy_valid, options.peers_python)
        for name in options.datasets
    )
    flipped, clean = results[results.noise != "none"], results[results.noise == "none"]
    for title, rows, index, figure in (
        ("AUROC, by the class whose labels were flipped", flipped, ["dataset", "noise"], "auroc"),
        ("AUROC, mean of the three", flipped, "dataset", "auroc"),
        ("Share of rows flagged with no flips", clean, "dataset", "flagged"),
        ("Seconds", results, "dataset", "seconds"),
    ):
        table = rows.pivot_table(figure, index, "method", sort=False)
        print(f"\n{title}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
