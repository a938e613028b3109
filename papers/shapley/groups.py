"""Demographic groups as the players."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from papers.claims import Claim, lead
from papers.data import Data
from papers.figures import lines
from papers.points import pick, points
from papers.shapley.common import LOO, METHODS, RANDOM, RIVALS, TMC, logistic, refit_accuracy, value

REMOVAL, BY_SIZE = "Removing the best groups", "Value by size"
RANDOM_ORDERS = 3


def measure(
    seed: int, data: Data, rows: int, valid_rows: int, test_rows: int, precision: float
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    numbered = Data(data.name, np.arange(len(data.y)), data.y)
    parts = [part.X for part in numbered.split(rng, rows, valid_rows, test_rows)]
    train, valid, test = map(data.encoded().take, parts)
    people = data.X.iloc[parts[0]]
    ages = np.digitize(people["age"], [25, 35, 45, 55])
    groups = people.groupby(["sex", people["race"] == "White", ages]).ngroup().to_numpy()
    options = {"groups": groups, "precision": precision, "seed": seed}
    values = {
        name: value(logistic(), train, valid, method=METHODS[name], **options).values
        for name in (TMC, LOO)
    }
    counts = range(0, 11, 2)

    def curve(order: np.ndarray) -> list[float]:
        return [refit_accuracy(train, ~np.isin(groups, order[:n]), test) for n in counts]

    found = [
        points(REMOVAL, name, counts, curve(np.argsort(-worth.to_numpy(), kind="stable")))
        for name, worth in values.items()
    ]
    at_random = [curve(rng.permutation(groups.max() + 1)) for _ in range(RANDOM_ORDERS)]
    found.append(points(REMOVAL, RANDOM, counts, np.mean(at_random, axis=0)))
    largest = np.argsort(-np.bincount(groups), kind="stable")[:16]
    found += [points(BY_SIZE, name, range(1, 17), worth[largest]) for name, worth in values.items()]
    return pd.concat(found)


def _follows_size(table: pd.DataFrame) -> float:
    values = pick(table, BY_SIZE, TMC)
    return -values.corr(values.index.to_series(), method="spearman")


def claims(data: str) -> list[Claim]:
    removals = [
        Claim(
            f"{REMOVAL} by TMC hurts more than {phrase}",
            "difference in test accuracy, averaged along the curve",
            lead(REMOVAL, TMC, rival),
            below=0,
        )
        for rival, phrase in RIVALS.items()
    ]
    size = Claim(
        "Larger groups are worth more, but size alone does not decide",
        "rank correlation of value and size, in the 16 largest groups",
        _follows_size,
        above=0,
        below=0.95,
    )
    return [*removals, size]


def draw(table: pd.DataFrame) -> Figure:
    figure = lines(table, "groups removed", "test accuracy", share_y=False)
    figure.axes[1].set(xlabel="rank by size, the largest first", ylabel="value", xticks=[1, 8, 16])
    return figure
