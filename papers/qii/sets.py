"""For most people no single input has much influence, though sets of inputs do."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dataworth
from papers.claims import Claim
from papers.data import Data
from papers.figures import lines
from papers.points import pick, points
from papers.qii.common import MODELS, draw_people, fit, unary

SINGLE, JOINT = "Strongest single input", "Strongest set"
LITTLE = 0.1
LEVELS = np.linspace(0, 1, 21).round(2)
GAIN = "Gain"


def measure(seed: int, data: Data, rows: int, population: int, people: int) -> pd.DataFrame:
    train, donors = draw_people(data, seed, rows, population)
    options = {"quantity": "actual", "rows": donors.X[:people], "precision": 0}
    found = []
    for name in MODELS:
        model = fit(name, train, seed)
        singles = unary(model, donors.X, **options)
        # There are too many sets to try: these are the strongest two inputs, three, and so on.
        ranked = list(singles.mean().sort_values(ascending=False, kind="stable").index)
        nested = [ranked[:size] for size in range(2, len(ranked) + 1)]
        joint = dataworth.influence(model, donors.X, sets=nested, **options).values.max(axis=1)
        single = singles.max(axis=1)
        for series, strongest in ((SINGLE, single), (JOINT, joint)):
            shares = [(strongest >= level).mean() for level in LEVELS]
            found.append(points(name, series, LEVELS, shares))
        found.append(points(name, GAIN, [LITTLE], [(joint - single)[single < LITTLE].mean()]))
    return pd.concat(found)


def _at_little(model: str, series: str, table: pd.DataFrame) -> float:
    return pick(table, model, series)[LITTLE]


def claims(data: str) -> list[Claim]:
    return [
        claim
        for model in MODELS
        for claim in (
            Claim(
                f"{model}: for most people no single input has much influence",
                f"share of people with an input whose QII is {LITTLE} or more",
                partial(_at_little, model, SINGLE),
                below=0.5,
            ),
            Claim(
                f"{model}: for those people a set has more",
                "mean QII of their strongest set minus that of their strongest input",
                partial(_at_little, model, GAIN),
                above=0.05,
            ),
        )
    ]


def draw(table: pd.DataFrame) -> Figure:
    shares = table[table["series"] != GAIN]
    return lines(shares, "influence on one's own decision", "share of people with at least that")
