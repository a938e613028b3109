"""Inspecting rows from the lowest value up finds flipped labels early."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.naive_bayes import MultinomialNB

from papers.claims import Claim, lead
from papers.data import Data
from papers.figures import lines
from papers.points import points
from papers.shapley.common import GRADIENT, LOO, METHODS, RANDOM, RIVALS, TMC, logistic, value

CASE = "Rows inspected from the lowest value up"
SHAPLEY_METHODS = {
    "text": [TMC],
    "spam": [TMC],
    "income": [TMC, GRADIENT],
    "mnist": [TMC, GRADIENT],
    "digits": [GRADIENT],
}


def measure(
    seed: int, data: Data, rows: int, valid_rows: int, flipped_share: float, precision: float
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    train, valid = data.encoded().split(rng, rows, valid_rows)
    flipped = rng.permutation(rows) < flipped_share * rows
    n_classes = train.y.max() + 1
    shifts = rng.integers(1, n_classes, rows) if n_classes > 2 else 1
    train = replace(train, y=(train.y + flipped * shifts) % n_classes)
    shares = np.linspace(0, 1, 21)
    found = []
    for name in (*SHAPLEY_METHODS[data.name], LOO):
        model = _model(data.name, name)
        result = value(model, train, valid, method=METHODS[name], precision=precision, seed=seed)
        # Leave-one-out ties many rows at zero; chance orders those.
        order = np.lexsort([rng.random(rows), result.values])
        seen = np.append(0, flipped[order].cumsum()) / flipped.sum()
        found.append(points(CASE, name, shares, seen[np.round(shares * rows).astype(int)]))
    return pd.concat([*found, points(CASE, RANDOM, shares, shares)])


def _model(data: str, method: str) -> Any:
    if data != "digits":
        return logistic() if data in ("income", "mnist") else MultinomialNB()
    from papers.shapley.network import NetworkClassifier, make_network

    return make_network() if method == GRADIENT else NetworkClassifier()


def claims(data: str) -> list[Claim]:
    return [
        Claim(
            f"{name} finds flipped labels sooner than inspecting {phrase}",
            "difference in the share found, averaged along the curve",
            lead(CASE, name, rival),
            above=0,
        )
        for name in SHAPLEY_METHODS[data]
        for rival, phrase in RIVALS.items()
    ]


def draw(table: pd.DataFrame) -> Figure:
    return lines(table, "share of rows inspected", "share of flipped labels found")
