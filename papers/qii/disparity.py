"""Influence on a group's rate of favourable decisions, and on its gap to everybody else."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from papers.claims import Claim, at
from papers.data import Data
from papers.figures import dots
from papers.points import named_points, pick
from papers.qii.common import MODELS, QUESTIONS, draw_people, fit, unary

RATE, GAP = "On the group's rate", "On its rate minus the others'"


def measure(seed: int, data: Data, rows: int, population: int, precision: float) -> pd.DataFrame:
    train, people = draw_people(data, seed, rows, population)
    question = QUESTIONS[data.name]
    group = people.X[question.protected] == question.group
    found = []
    for name in MODELS:
        model = fit(name, train, seed)
        for case, quantity in ((RATE, "group"), (GAP, "disparity")):
            values = unary(
                model, people.X, quantity=quantity, group=group, precision=precision, seed=seed
            )
            found.append(named_points(case, name, values.iloc[0]))
    return pd.concat(found)


def _lead_over_others(model: str, driver: str, table: pd.DataFrame) -> float:
    widening = -pick(table, GAP, model)
    return widening[driver] - widening.drop(driver).max()


def claims(data: str) -> list[Claim]:
    _, _, people, driver = QUESTIONS[data]
    return [
        claim
        for model in MODELS
        for claim in (
            Claim(
                f"{model}: {driver} lowers the favourable rate of {people}",
                "QII on the group's rate",
                at(RATE, model, driver),
                below=0,
            ),
            Claim(
                f"{model}: {driver} widens their gap more than any other input",
                "its lead over the next input, in QII on disparity",
                partial(_lead_over_others, model, driver),
                above=0,
            ),
        )
    ]


def draw(table: pd.DataFrame) -> Figure:
    return dots(table, "unary QII")
