"""A tenth of the images get ever more white noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from papers.claims import Claim
from papers.data import Data
from papers.figures import lines
from papers.points import pick, points
from papers.shapley.common import logistic, value

CASE, NOISY, CLEAN = "TMC, logistic regression", "Noisy images", "Clean images"


def measure(
    seed: int, data: Data, rows: int, valid_rows: int, levels: list[float], precision: float
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    train, valid = data.split(rng, rows, valid_rows)
    noisy = np.arange(rows) < rows / 10
    noise = rng.standard_normal(train.X.shape) * noisy[:, None]
    found = []
    for level in levels:
        blurred = replace(train, X=np.clip(train.X + level * noise, -1, 1))
        values = value(logistic(), blurred, valid, precision=precision, seed=seed).values
        for name, chosen in ((CLEAN, ~noisy), (NOISY, noisy)):
            found.append(points(CASE, name, [level], [values[chosen].mean()]))
    return pd.concat(found)


def _trend(table: pd.DataFrame) -> float:
    noisy = pick(table, CASE, NOISY)
    return noisy.corr(noisy.index.to_series(), method="spearman")


def _ratio_at_most_noise(table: pd.DataFrame) -> float:
    return (pick(table, CASE, NOISY) / pick(table, CASE, CLEAN)).sort_index().iloc[-1]


def claims(data: str) -> list[Claim]:
    return [
        Claim(
            "The value of noisy images falls as the noise rises",
            "rank correlation of their mean value with the noise",
            _trend,
            below=-0.5,
        ),
        Claim(
            "The noisiest images are worth less than clean ones",
            "ratio of mean values",
            _ratio_at_most_noise,
            below=1,
        ),
    ]


def draw(table: pd.DataFrame) -> Figure:
    return lines(table, "standard deviation of the noise (pixels span 2)", "mean value")
