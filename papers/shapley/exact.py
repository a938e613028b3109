"""TMC and Gradient Shapley against the values that enumeration gives, on small sets."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dataworth
from papers.claims import Claim, mean_of
from papers.data import Data
from papers.figures import lines
from papers.points import points
from papers.shapley.common import GRADIENT, METHODS, TMC, gaussian, logistic, value

CORRELATION, ERROR, COVER = "Pearson correlation", "Relative error", "Cover of 95% intervals"
COLUMNS = 5
OWN_GAME = "Gradient, against its own game"


def measure(
    seed: int, sizes: list[int], own_game_sizes: list[int], valid_rows: int, precision: float
) -> pd.DataFrame:
    from papers.shapley.one_pass import LEARNING_RATE, LinearFromZero, enumerate_orders

    rng, found = np.random.default_rng(seed), []
    estimate = partial(value, precision=precision, seed=seed)

    def draw_rows(size: int) -> list[Data]:
        return gaussian(rng, 2 * valid_rows, COLUMNS, degree=1).split(rng, size, valid_rows)

    for train, valid in map(draw_rows, sizes):
        exact = value(logistic(), train, valid, method="exact").values
        for name in (TMC, GRADIENT):
            result = estimate(logistic(), train, valid, method=METHODS[name])
            found += _compare(name, result, exact)
    for train, valid in map(draw_rows, own_game_sizes):
        result = estimate(
            LinearFromZero(COLUMNS), train, valid, method="gradient", learning_rate=LEARNING_RATE
        )
        found += _compare(OWN_GAME, result, pd.Series(enumerate_orders(train, valid)))
    return pd.concat(found)


def _compare(name: str, result: dataworth.ValueResult, exact: pd.Series) -> list[pd.DataFrame]:
    frame = result.to_frame()
    scores = {
        CORRELATION: result.values.corr(exact),
        ERROR: np.linalg.norm(result.values - exact) / np.linalg.norm(exact),
        COVER: exact.between(frame["low"], frame["high"]).mean(),
    }
    return [points(case, name, [len(exact)], [score]) for case, score in scores.items()]


def claims(data: None) -> list[Claim]:
    correlation = "Pearson correlation with exact values"
    return [
        Claim("TMC recovers exact values", correlation, mean_of(CORRELATION, TMC), above=0.98),
        Claim(
            "TMC's 95% intervals cover exact values",
            "share of rows covered",
            mean_of(COVER, TMC),
            above=0.85,
        ),
        Claim(
            "Gradient Shapley follows the exact values of the refitted model",
            correlation,
            mean_of(CORRELATION, GRADIENT),
            above=0.8,
        ),
        Claim(
            "Gradient Shapley recovers the exact values of its own one-pass game",
            correlation,
            mean_of(CORRELATION, OWN_GAME),
            above=0.98,
        ),
    ]


def draw(table: pd.DataFrame) -> Figure:
    return lines(table, "training rows", "against exact values", share_y=False)
