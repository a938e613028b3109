"""Value depends on the model: one that fits the truth, and one that cannot."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.preprocessing import PolynomialFeatures

import dataworth
from papers.claims import Claim, lead, mean_of
from papers.figures import lines
from papers.points import points
from papers.shapley.common import LOO, METHODS, RANDOM, RIVALS, TMC, gaussian, logistic, value

LINEAR, MISFIT, CUBIC = (
    "Linear truth, linear model",
    "Cubic truth, linear model",
    "Cubic truth, cubic model",
)
DEGREES = {LINEAR: (1, 1), MISFIT: (3, 1), CUBIC: (3, 3)}
AGREEMENT = "Agreement"


def measure(seed: int, rows: int, other_rows: int, columns: int, precision: float) -> pd.DataFrame:
    found, shapley = [], {}
    for case, (truth, degree) in DEGREES.items():
        # Each case starts the generator again, so that both models see the same cubic rows.
        rng = np.random.default_rng(seed)
        data = gaussian(rng, 4 * other_rows, columns, truth)
        terms = PolynomialFeatures(degree, interaction_only=True, include_bias=False)
        data = replace(data, X=terms.fit_transform(data.X))
        train, valid, test = data.split(rng, rows, other_rows, other_rows)
        options = {"precision": precision, "seed": seed}
        values = {
            name: value(logistic(), train, valid, method=METHODS[name], **options).values
            for name in (TMC, LOO)
        }
        shapley[case] = values[TMC]
        curves = dataworth.value_curves(
            logistic(), train.X, train.y, test.X, test.y, values, metric="accuracy", seed=seed
        )
        for name, curve in curves[curves["curve"] == "remove_best"].groupby("order", sort=False):
            found.append(points(case, str(name), curve["share"], curve["score"]))
    agreement = shapley[MISFIT].corr(shapley[CUBIC], method="spearman")
    return pd.concat([*found, points(AGREEMENT, TMC, [0], [agreement])])


def claims(data: None) -> list[Claim]:
    difference = "difference in test accuracy, averaged along the curve"
    fitting = [
        Claim(
            f"{case}: removing the best rows by TMC hurts more than {phrase}",
            difference,
            lead(case, TMC, rival),
            below=0,
        )
        for case in (LINEAR, CUBIC)
        for rival, phrase in RIVALS.items()
    ]
    return [
        *fitting,
        Claim(
            f"{MISFIT}: removing the best rows by TMC is like removing at random",
            difference,
            lead(MISFIT, TMC, RANDOM),
            above=-0.02,
            below=0.02,
        ),
        Claim(
            "Rows that are valuable to one model need not be so to another",
            "rank correlation of the two models' values on the cubic truth",
            mean_of(AGREEMENT, TMC),
            below=0.5,
        ),
    ]


def draw(table: pd.DataFrame) -> Figure:
    return lines(table[table["case"] != AGREEMENT], "share removed, best first", "test accuracy")
