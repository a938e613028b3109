"""Public datasets with planted label errors, for the benchmark of suspects.

The ranking was designed on TUNING alone. HELD_OUT is for judging it: do not tune on it.
"""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn import datasets

TUNING = [
    "adult",
    "bank",
    "breast_cancer",
    "california",
    "digits",
    "elec",
    "heart",
    "nlsy97",
    "pol",
    "wine",
]
HELD_OUT = ["2dplanes", "mnist", "sms"]


def load(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Features and class codes. Numeric targets are cut into two classes."""
    match name:
        case "adult":
            table = pd.read_csv(folder / "adult/adult.data", header=None).drop(columns=2)
        case "bank":
            table = pd.read_csv(folder / "bank/bank-full.csv")
        case "breast_cancer" | "digits":
            table = getattr(datasets, f"load_{name}")(as_frame=True).frame
        case "heart":
            files = sorted(folder.glob("heart/*.data"))
            table = pd.concat(pd.read_csv(file, header=None, na_values="?") for file in files)
            table[13] = table[13] > 0
        case "california":
            table = _cut_at_mean(pd.read_csv(folder / "benchmark/california_housing.csv"))
        case "nlsy97":
            table = pd.read_csv(folder / "nlsy97/processed_output.csv", header=None)
            table = table[[1, 2, 3, 4, 6, 7]].assign(arrested=table[5] > 0)
        case "2dplanes" | "pol":
            table = _cut_at_mean(pd.DataFrame(arff.loadarff(folder / f"benchmark/{name}.arff")[0]))
        case "elec":
            table = pd.read_csv(folder / "benchmark/elec.csv")
        case "mnist":
            table = pd.read_csv(folder / "mnist/mnist_5k.csv.gz", header=None)
        case "sms":
            path = folder / "sms/sms_spam.tsv"
            table = pd.read_csv(path, sep="\t", header=None, quoting=csv.QUOTE_NONE)[[1, 0]]
            table = table.drop_duplicates()
        case "wine":
            table = pd.read_csv(folder / "wine/winequality-red.csv", sep=";")
            table = _cut_at_mean(table.drop_duplicates())
    table = table.rename(columns=str).reset_index(drop=True)
    return table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]


def _cut_at_mean(table: pd.DataFrame) -> pd.DataFrame:
    target = table.columns[-1]
    return table.assign(**{target: table[target] > table[target].mean()})


def split(n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to 1,000 training rows, and as many validation rows."""
    size = min(1000, n_rows // 2)
    order = rng.permutation(n_rows)
    return order[:size], order[size : 2 * size]


def flip(y: np.ndarray, noise: str, rng: np.random.Generator) -> np.ndarray:
    """Changes 20% of all labels ("any"), 30% of one class's ("rarest", "commonest"), or none."""
    counts, flipped = np.bincount(y), y.copy()
    if noise == "any":
        hit = rng.choice(len(y), len(y) // 5, replace=False)
        flipped[hit] = (y[hit] + rng.integers(1, len(counts), len(hit))) % len(counts)
    elif noise != "none":
        source = {"rarest": counts.argmin(), "commonest": counts.argmax()}[noise]
        hit = rng.choice(np.flatnonzero(y == source), int(0.3 * counts[source]), replace=False)
        flipped[hit] = (source + 1) % len(counts)
    return flipped
