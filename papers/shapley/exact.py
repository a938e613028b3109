"""TMC and Gradient Shapley against the values that enumeration gives, on small sets."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from papers.claims import Claim, mean_of
from papers.figures import lines
from papers.points import points
from papers.shapley.common import GRADIENT, METHODS, TMC, gaussian, logistic, value

CORRELATION, ERROR, COVER = "Pearson correlation", "Relative error", "Cover of 95% intervals"


def measure(seed: int, sizes: list[int], valid_rows: int, precision: float) -> pd.DataFrame:
    rng, found = np.random.default_rng(seed), []
    for size in sizes:
        train, valid = gaussian(rng, 2 * valid_rows, 5, degree=1).split(rng, size, valid_rows)
        exact = value(logistic(), train, valid, method="exact").values
        for name in (TMC, GRADIENT):
            result = value(
                logistic(), train, valid, method=METHODS[name], precision=precision, seed=seed
            )
            frame = result.to_frame()
            scores = {
                CORRELATION: result.values.corr(exact),
                ERROR: np.linalg.norm(result.values - exact) / np.linalg.norm(exact),
                COVER: exact.between(frame["low"], frame["high"]).mean(),
            }
            found += [points(case, name, [size], [score]) for case, score in scores.items()]
    return pd.concat(found)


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
    ]


def draw(table: pd.DataFrame) -> Figure:
    return lines(table, "training rows", "against exact values", share_y=False)
