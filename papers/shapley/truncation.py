"""The bias of the paper's truncation and of ours, against whole permutations."""

import logging
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.linalg import norm

import dataworth
from papers.claims import Claim, Statistic
from papers.data import Data
from papers.figures import lines, with_log_x
from papers.points import pick, points
from papers.shapley.common import logistic, value

ERROR, EXCESS = "Relative error", "Error over that expected by chance"
CORRELATION = "Rank correlation"
OURS, TIGHT, LOOSE = "Random truncation", "Tolerance 1%", "Tolerance 5%"
RULES: dict[str, dict[str, Any]] = {
    OURS: {"truncation": "random"},
    TIGHT: {"truncation": "tolerance", "tolerance": 0.01},
    LOOSE: {"truncation": "tolerance", "tolerance": 0.05},
}


def measure(
    seed: int, data: Data, rows: int, valid_rows: int, budgets: list[int], reference_fits: int
) -> pd.DataFrame:
    train, valid = data.encoded().split(np.random.default_rng(seed), rows, valid_rows)
    # A seed of its own keeps the reference's noise independent of the others'.
    whole = _spend(reference_fits, train, valid, truncation="none", seed=seed + 1000)
    found = []
    for name, rule in RULES.items():
        for budget in budgets:
            cut = _spend(budget, train, valid, seed=seed, **rule)
            distance = norm(cut.values - whole.values)
            scores = {
                ERROR: distance / norm(whole.values),
                EXCESS: distance / norm(np.hypot(cut.stderr, whole.stderr)),
                CORRELATION: cut.values.corr(whole.values, method="spearman"),
            }
            found += [points(case, name, [budget], [score]) for case, score in scores.items()]
    return pd.concat(found)


def _spend(fits: int, train: Data, valid: Data, **options: Any) -> dataworth.ValueResult:
    """Stopping at the limit is the point here, so the warning about it is not shown."""
    logging.disable(logging.WARNING)
    try:
        return value(logistic(), train, valid, precision=0, max_fits=fits, **options)
    finally:
        logging.disable(logging.NOTSET)


def _at_most_fits(case: str, series: str) -> Statistic:
    return lambda table: pick(table, case, series).sort_index().iloc[-1]


def claims(data: str) -> list[Claim]:
    excess = "distance from whole permutations over that expected from the standard errors"
    ranks = "rank correlation with whole permutations"
    return [
        Claim("Random truncation shows no bias", excess, _at_most_fits(EXCESS, OURS), 0.8, 1.2),
        Claim(f"{TIGHT} is biased", excess, _at_most_fits(EXCESS, TIGHT), above=1.2),
        Claim(f"{LOOSE} is biased", excess, _at_most_fits(EXCESS, LOOSE), above=1.2),
        Claim(f"{TIGHT} keeps the ranking", ranks, _at_most_fits(CORRELATION, TIGHT), above=0.9),
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure = lines(table, "fits allowed", "against whole permutations", share_y=False)
    figure.axes[1].axhline(1, color="black", linewidth=0.6)
    return with_log_x(figure, table)
