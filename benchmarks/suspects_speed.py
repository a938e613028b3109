"""The speed of `find_suspects`, beside the fastest cleanlab set-up that comes near its AUROC.

    python -m benchmarks.suspects_speed --data DIR [--cases adult:1000 pol:5000 ...]
    python -m benchmarks.suspects_speed --shapes
    python -m benchmarks.suspects_speed --vectors FILE.npz ...

A case is a dataset and its number of training rows, of which a fifth are flipped. There are as
many clean validation rows, which cleanlab gets as further training rows. The shapes are the
sweep's generated tables of classes, with the same flips. An .npz file holds
embeddings and then their labels; a tenth of 5,000 rows are flipped, with no validation rows.
Both sides get the same encoded matrix, and their seconds are of CPU, the least of four calls. The
set-ups are tried from the fastest, until one comes within 0.01. On embeddings only the logistic one
is, since the others take minutes.
"""

import argparse
import time
import timeit
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import run_peer
from benchmarks.noisy_labels import flip, load
from benchmarks.shapes import SIZES, generate
from dataworth.cleaning.suspects import find_suspects
from dataworth.tables.encoder import TableEncoder

CASES = "adult:1000 adult:15000 bank:1000 bank:20000 nlsy97:1000 heart:460 digits:898 pol:1000"
SET_UPS = ["cleanlab logistic", "cleanlab boosting", "cleanlab forest"]
SHAPES = ["1% positives", "large validation", "many classes", "wide"]
NEAR, EMBEDDED_ROWS, CALLS = 0.01, 5000, 4


def compare(name: str, X: np.ndarray, y: np.ndarray, wrong: np.ndarray, set_ups: list[str]) -> None:
    n = len(wrong)
    rows = X[:n], y[:n], *((X[n:], y[n:]) if len(y) > n else ())
    auroc = roc_auc_score(wrong, find_suspects(*rows).sort_index().chance_wrong)
    ours = min(timeit.repeat(lambda: find_suspects(*rows), "", time.process_time, CALLS, 1))
    line = f"{name}: AUROC {auroc:.3f} in {ours:.4f} s"
    for set_up in set_ups:
        arrays = {f"X{call}": X for call in range(CALLS)} | {f"y{call}": y for call in range(CALLS)}
        calls = run_peer("label_errors", arrays, set_up)
        suspicion, seconds = calls[0][2], min(call[-1] for call in calls)
        theirs = roc_auc_score(wrong, suspicion[:n])
        line += f"; {set_up} {theirs:.3f} in {seconds:.4f} s"
        if theirs >= auroc - NEAR:
            print(f"{line}: {seconds / ours:.1f}x", flush=True)
            return
    print(f"{line}: none comes near", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cases", nargs="+", default=CASES.split())
    parser.add_argument("--vectors", nargs="+", type=Path, default=[])
    parser.add_argument("--shapes", action="store_true")
    options = parser.parse_args()
    for case in options.cases if options.data else []:
        (name, size), rng = case.split(":"), np.random.default_rng(0)
        table, truth = load(name, options.data)
        rows, n = rng.permutation(len(table))[: 2 * int(size)], int(size)
        y = np.r_[flip(truth[rows[:n]], "any", rng), truth[rows[n:]]]
        compare(
            case, TableEncoder().fit_transform(table.iloc[rows]), y, (y != truth[rows])[:n], SET_UPS
        )
    for shape, n in product(SHAPES if options.shapes else [], SIZES):
        X, truth, X_valid, y_valid = generate(shape, n)
        y = flip(truth, "any", np.random.default_rng(0))
        compare(f"{shape}:{n}", np.vstack([X, X_valid]), np.r_[y, y_valid], y != truth, SET_UPS)
    for path in options.vectors:
        (X, labels), rng = np.load(path).values(), np.random.default_rng(0)
        rows = rng.permutation(len(X))[:EMBEDDED_ROWS]
        truth, classes = pd.factorize(labels[rows])
        wrong = rng.random(len(rows)) < 0.1
        y = (truth + wrong * rng.integers(1, len(classes), len(rows))) % len(classes)
        compare(path.name, X[rows], y, wrong, SET_UPS[:1])


if __name__ == "__main__":
    main()
