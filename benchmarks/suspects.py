"""How well planted label errors are found, beside cleanlab and pyDVL's Data-OOB.

    python -m benchmarks.suspects --data DIR [--datasets adult pol ...] [--draws 3]

All see the same rows: up to 1,000 training rows, and as many clean validation rows, which the
peers get as further training rows. AUROC and flags are measured on the training rows.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import run_peer, timed
from benchmarks.noisy_labels import HELD_OUT, TUNING, flip, load, split
from dataworth.cleaning.suspects import find_suspects
from dataworth.tables.encoder import TableEncoder

NOISES = ["any", "rarest", "commonest", "none"]
PEERS = ["cleanlab logistic", "cleanlab forest", "Data-OOB"]
SHOWN = ["adult", "pol", "elec", "wine", *HELD_OUT]


def measure(name: str, data: Path, draws: int, noisy_valid: bool) -> pd.DataFrame:
    X, truth = load(name, data)
    records, cases, arrays = [], [], {}
    for case, (draw, noise) in enumerate(product(range(draws), NOISES)):
        rng = np.random.default_rng([draw, NOISES.index(noise)])
        train, valid = split(len(X), rng)
        rows, n = np.concatenate([train, valid]), len(train)
        noisy = flip(truth[rows] if noisy_valid else truth[train], noise, rng)
        y = np.concatenate([noisy, truth[rows][len(noisy) :]])
        arrays |= {f"X{case}": TableEncoder().fit_transform(X.iloc[rows]), f"y{case}": y}
        cases.append((noise, y[:n] != truth[train]))
        seconds, found = timed(partial(find_suspects, X.iloc[train], y[:n], X.iloc[valid], y[n:]))
        found = found.loc[train]
        records.append(judge(*cases[-1], "dataworth", found.chance_wrong, found.flagged, seconds))
    records += [
        judge(*cases[case], *found) for case, *found in run_peer("label_errors", arrays, *PEERS)
    ]
    return pd.DataFrame(records).assign(dataset=name)


def judge(noise, wrong, method, suspicion, flagged, seconds) -> dict:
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
    parser.add_argument("--datasets", nargs="+", choices=TUNING + HELD_OUT, default=SHOWN)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--noisy-valid", action="store_true", help="flip validation labels too")
    options = parser.parse_args()
    results = pd.concat(
        measure(name, options.data, options.draws, options.noisy_valid) for name in options.datasets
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
