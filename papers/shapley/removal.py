"""Rows leave in order of value, and new ones join in order of predicted value."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dataworth
from papers.claims import Claim, lead
from papers.data import Data
from papers.figures import lines
from papers.points import points
from papers.shapley.common import (
    GRADIENT,
    METHODS,
    RANDOM,
    RIVALS,
    TMC,
    logistic,
    refit_accuracy,
    value,
)

REMOVE_BEST, REMOVE_WORST = "Removing the best", "Removing the worst"
ADD_BEST, ADD_WORST = "Acquiring the predicted best", "Acquiring the predicted worst"
# What each case should do to accuracy.
EFFECTS = {REMOVE_BEST: "hurts", REMOVE_WORST: "helps", ADD_BEST: "helps", ADD_WORST: "hurts"}
# Ours, and not the paper's: `choose_candidates`, which does not use values.
CHOSEN = {"Chosen, with labels": True, "Chosen, without labels": False}
BOUNDS = {"hurts": {"below": 0.0}, "helps": {"above": 0.0}}


def measure(
    seed: int, data: Data, rows: int, valid_rows: int, other_rows: int, precision: float
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    train, valid, test, pool = data.encoded().split(rng, rows, valid_rows, other_rows, other_rows)
    values = {
        name: value(logistic(), train, valid, method=method, precision=precision, seed=seed).values
        for name, method in METHODS.items()
    }
    curves = dataworth.value_curves(
        logistic(), train.X, train.y, test.X, test.y, values, metric="accuracy", seed=seed
    )
    found = [
        points(case, str(name), curve["share"][::-1], curve["score"][::-1])
        for kind, case in (("remove_best", REMOVE_BEST), ("remove_worst", REMOVE_WORST))
        for name, curve in curves[curves["curve"] == kind].groupby("order", sort=False)
    ]
    orders = {
        name: dataworth.rank_candidates(
            train.X, known, pool.X, y=train.y, y_candidates=pool.y, seed=seed
        ).predicted_value.index.to_numpy()
        for name, known in values.items()
    } | {RANDOM: rng.permutation(other_rows)}
    for case, step in ((ADD_BEST, 1), (ADD_WORST, -1)):
        for name, order in orders.items():
            found.append(_acquire(case, name, train, pool.take(order[::step]), test))
    data = train.X, train.y, valid.X, valid.y, pool.X
    for name, labelled in CHOSEN.items():
        chosen = dataworth.choose_candidates(
            logistic(), *data, pool.y if labelled else None, rows, metric="accuracy", seed=seed
        )
        found.append(_acquire(ADD_BEST, name, train, pool.take(chosen.to_numpy()), test))
    return pd.concat(found)


def _acquire(case: str, name: str, train: Data, joining: Data, test: Data) -> pd.DataFrame:
    both = Data(train.name, np.vstack([train.X, joining.X]), np.append(train.y, joining.y))
    shares = np.linspace(0, 1, 6)
    sizes = np.round((1 + shares) * len(train.y)).astype(int)
    return points(case, name, shares, [refit_accuracy(both, np.arange(n), test) for n in sizes])


def claims(data: str) -> list[Claim]:
    return [
        Claim(
            f"{case} rows by {name} {effect} more than {phrase}",
            "difference in test accuracy, averaged along the curve",
            lead(case, name, rival),
            **BOUNDS[effect],
        )
        for case, effect in EFFECTS.items()
        for name in (TMC, GRADIENT)
        for rival, phrase in RIVALS.items()
    ] + [
        Claim(
            f"choose_candidates, {name.partition(', ')[2]}, helps more than acquiring {phrase}",
            "difference in test accuracy, averaged along the curve",
            lead(ADD_BEST, name, rival),
            above=0.0,
        )
        for name in CHOSEN
        for rival, phrase in ((TMC, "by predicted TMC value"), (RANDOM, "at random"))
    ]


def draw(table: pd.DataFrame) -> Figure:
    return lines(table, "share of the training rows", "test accuracy", share_y=False)
