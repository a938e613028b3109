from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ADULT = Path(__file__).parents[2] / "data" / "adult" / "train.csv.gz"


@pytest.fixture(scope="session")
def adult():
    table = pd.read_csv(ADULT)
    return table.drop(columns=["id", "income"]), table["income"]


@pytest.fixture(scope="session")
def applicants():
    """Four inputs of mixed types, with labels of two classes, of three, and an amount."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 26, 200),
            "job": rng.choice(["cook", "nurse", "pilot"], 200),
            "debt": rng.normal(size=200),
            "sex": rng.choice(["f", "m"], 200),
        }
    )
    score = (X.age - 22) / 2 + (X.job == "pilot") - X.debt * (1 + (X.sex == "m"))
    score += rng.normal(size=200) / 2
    labels = {
        "binary": np.where(score > 0.5, "yes", "no"),
        "multiclass": np.digitize(score, [-0.3, 1.3]),
        "regression": score.to_numpy(),
    }
    return X, labels


class Enumeration:
    """The definitions, written out with no shortcuts. `outputs` maps a table to one row each."""

    def __init__(self, outputs, X):
        self.columns, self.size = list(X.columns), len(X)
        self.sets = [
            frozenset(members)
            for size in range(len(self.columns) + 1)
            for members in combinations(self.columns, size)
        ]
        people, donors = np.divmod(np.arange(len(X) ** 2), len(X))
        mixed = pd.concat(
            pd.DataFrame({c: X[c].to_numpy()[donors if c in S else people] for c in self.columns})
            for S in self.sets
        )
        found = np.asarray(outputs(mixed))
        found = found.reshape(len(self.sets), len(X), len(X), *found.shape[1:])
        self.outputs = dict(zip(self.sets, found, strict=True))

    def iota(self, quantity, members):
        """`quantity` maps outputs (person, donor) to a number, or to one number a person."""
        return quantity(self.outputs[frozenset()]) - quantity(self.outputs[frozenset(members)])

    def values(self, quantity, measure):
        n = len(self.columns)
        weight = {
            "shapley": lambda size: 1 / (n * comb(n - 1, size)),
            "banzhaf": lambda size: 1 / 2 ** (n - 1),
            "unary": lambda size: size == 0,
        }[measure]
        return np.column_stack(
            [
                sum(
                    weight(len(S)) * (self.iota(quantity, S | {name}) - self.iota(quantity, S))
                    for S in self.sets
                    if name not in S
                )
                for name in self.columns
            ]
        )


@pytest.fixture(scope="session")
def enumeration():
    return Enumeration
