"""The error of sampled influence against the number of donors drawn."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import dataworth
from papers.claims import Claim
from papers.data import Data
from papers.figures import lines, with_log_x
from papers.points import pick, points
from papers.qii.common import LOGISTIC, MODELS, draw_people, fit

# Exact Shapley values over a whole population are quick only for the linear model.
CASES = {"Unary QII": ("unary", list(MODELS)), "Shapley QII": ("shapley", [LOGISTIC])}


def measure(
    seed: int, data: Data, rows: int, population: int, people: int, samples: list[int]
) -> pd.DataFrame:
    train, donors = draw_people(data, seed, rows, population)
    models = {name: fit(name, train, seed) for name in MODELS}
    rng, found = np.random.default_rng([seed, 1]), []
    for case, (kind, names) in CASES.items():
        for name in names:
            explain = partial(
                dataworth.influence, models[name], rows=train.X[:people], measure=kind, precision=0
            )
            exact = explain(donors.X).values
            drawn = [donors.X.sample(n, replace=True, random_state=rng) for n in samples]
            misses = [(explain(some).values - exact).to_numpy() for some in drawn]
            found.append(points(case, name, samples, np.sqrt(np.mean(np.square(misses), (1, 2)))))
    return pd.concat(found)


def _slope(case: str, model: str, table: pd.DataFrame) -> float:
    errors = pick(table, case, model)
    return np.polyfit(np.log(errors.index), np.log(errors), 1)[0]


def claims(data: str) -> list[Claim]:
    return [
        Claim(
            f"{model}: the error of {case} falls with the root of the samples",
            "slope of log error on log samples",
            partial(_slope, case, model),
            above=-0.75,
            below=-0.25,
        )
        for case, (_, models) in CASES.items()
        for model in models
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure = lines(table, "donors drawn", "root mean square error")
    figure.axes[0].set_yscale("log")
    figure.axes[0].yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    return with_log_x(figure, table)
