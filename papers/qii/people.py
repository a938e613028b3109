"""Personal explanations for the paper's Mr X and Mr Y."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dataworth
from papers.claims import Claim, at
from papers.data import Data
from papers.figures import dots
from papers.points import named_points, pick, points
from papers.qii.common import MODELS, draw_people, fit

MR_X, MR_Y = "Mr X", "Mr Y"
IDS = {MR_X: "a08633", MR_Y: "a06433"}
APPROVED = "Approved"


def measure(seed: int, data: Data, rows: int, population: int, precision: float) -> pd.DataFrame:
    men = data.X.loc[list(IDS.values())]
    others = data.take(np.flatnonzero(~data.X.index.isin(men.index)))
    train, donors = draw_people(others, seed, rows, population)
    found = []
    for name in MODELS:
        model = fit(name, train, seed)
        values = dataworth.influence(
            model, donors.X, rows=men, precision=precision, seed=seed
        ).values
        found += [named_points(man, name, values.loc[row]) for man, row in IDS.items()]
        found.append(points(APPROVED, name, IDS, model.predict(men)))
    return pd.concat(found)


def _joint(man: str, model: str, inputs: list[str], table: pd.DataFrame) -> float:
    return pick(table, man, model)[inputs].sum()


def _origin(model: str, table: pd.DataFrame) -> float:
    return pick(table, MR_X, model)[["race", "native_country"]].abs().max()


def claims(data: str) -> list[Claim]:
    family = ["marital_status", "relationship"]
    schooling = ["education", "education_num", "occupation"]
    found = []
    for model in MODELS:
        for man in IDS:
            denied, gain = at(APPROVED, model, man), at(man, model, "capital_gain")
            found += [
                Claim(f"{model}: {man} is denied", "share of seeds approving", denied, below=0.5),
                Claim(f"{model}: capital gain speaks for {man}", "Shapley QII", gain, above=0),
            ]
        found += [
            Claim(
                f"{model}: race and country hardly matter for {MR_X}",
                "the larger Shapley QII, in size",
                partial(_origin, model),
                below=0.05,
            ),
            Claim(
                f"{model}: marital status and relationship speak against {MR_X}",
                "sum of Shapley QII",
                partial(_joint, MR_X, model, family),
                below=0,
            ),
            Claim(
                f"{model}: education and occupation speak against {MR_Y}",
                "sum of Shapley QII",
                partial(_joint, MR_Y, model, schooling),
                below=0,
            ),
        ]
    return found


def draw(table: pd.DataFrame) -> Figure:
    return dots(table[table["case"] != APPROVED], "Shapley QII on approval")
