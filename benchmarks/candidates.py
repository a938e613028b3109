"""What the rows of `choose_candidates` gain over as many random ones, in test AUC.

    python -m benchmarks.candidates --data DIR [--datasets adult pol ...] [--draws 8]

Default LightGBM has 3,000 rows and gets 1,000 of 5,000 candidates. Flips hit the training rows and
the candidates. The strategies were designed on bank, california and elec.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

import dataworth
from benchmarks.noisy_labels import load

SIZES = {"train": 3000, "pool": 5000, "valid": 2000, "test": 20_000}
WANTED, RANDOM_DRAWS = 1000, 3


def measure(X: pd.DataFrame, truth: np.ndarray, flipped: float, draw: int) -> dict[str, float]:
    rng = np.random.default_rng(draw)
    train, pool, valid, test, _ = np.split(rng.permutation(len(X)), np.cumsum([*SIZES.values()]))
    y, model = truth ^ (rng.random(len(X)) < flipped), LGBMClassifier(verbose=-1, n_jobs=1)

    def auc_with(new: np.ndarray) -> float:
        rows = np.append(train, new)
        chances = model.fit(X.iloc[rows], y[rows]).predict_proba(X.iloc[test])[:, 1]
        return roc_auc_score(truth[test], chances)

    at_random = np.mean([auc_with(rng.permutation(pool)[:WANTED]) for _ in range(RANDOM_DRAWS)])
    data = X.iloc[train], y[train], X.iloc[valid], truth[valid], X.iloc[pool]
    return {
        name: auc_with(dataworth.choose_candidates(model, *data, labels, WANTED)) - at_random
        for name, labels in (("without labels", None), ("with labels", y[pool]))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--datasets", nargs="+", default=["adult"])
    parser.add_argument("--draws", type=int, default=8)
    options = parser.parse_args()
    for name, flipped in product(options.datasets, (0, 0.1)):
        X, truth = load(name, options.data)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        gains = pd.DataFrame(measure(X, truth, flipped, draw) for draw in range(options.draws))
        for kind, gain in gains.items():
            print(f"{name}, {flipped:.0%} flipped, {kind}: {gain.mean():+.4f} ± {gain.sem():.4f}")


if __name__ == "__main__":
    main()
