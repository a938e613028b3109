"""Average influence beside measures of association, and for a model that never reads an input."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats.contingency import association
from sklearn.inspection import permutation_importance
from sklearn.metrics import mutual_info_score

from papers.claims import Claim, at
from papers.data import Data
from papers.figures import dots
from papers.points import named_points, pick, points
from papers.qii.common import MODELS, QUESTIONS, draw_people, fit, unary

QII, INFORMATION, CORRELATION = "Average QII", "Mutual information", "Correlation"
PERMUTATION, UNREAD = "Permutation importance", "(never read)"


def measure(seed: int, data: Data, rows: int, population: int, precision: float) -> pd.DataFrame:
    train, people = draw_people(data, seed, rows, population)
    protected = QUESTIONS[data.name].protected
    options = {"quantity": "average", "precision": precision, "seed": seed}
    found = []
    for name in MODELS:
        model, blind = fit(name, train, seed), fit(name, train, seed, without=protected)
        drops = permutation_importance(model, people.X, people.y, n_repeats=1, random_state=seed)
        scores = {
            QII: unary(model, people.X, **options).iloc[0],
            **_associations(people.X, model.predict(people.X)),
            PERMUTATION: pd.Series(drops.importances_mean, people.X.columns),
        }
        found += [named_points(case, name, score) for case, score in scores.items()]
        scores = {
            QII: unary(blind, people.X, sets=[protected], **options).iloc[0],
            **_associations(people.X[[protected]], blind.predict(people.X)),
        }
        found += [points(case, name, [f"{protected} {UNREAD}"], y) for case, y in scores.items()]
    return pd.concat(found)


def _associations(X: pd.DataFrame, decisions: pd.Series) -> dict[str, pd.Series]:
    """Numbers enter mutual information in ten bins. Levels correlate by Cramér's V."""
    information, correlation = {}, {}
    for name, column in X.items():
        if column.dtype.kind in "if":
            information[name] = mutual_info_score(pd.cut(column, 10, labels=False), decisions)
            correlation[name] = abs(column.corr(pd.Series(decisions, X.index)))
        else:
            information[name] = mutual_info_score(column, decisions)
            correlation[name] = association(pd.crosstab(column.to_numpy(), decisions))
    return {INFORMATION: pd.Series(information), CORRELATION: pd.Series(correlation)}


def _agreement(model: str, table: pd.DataFrame) -> float:
    return pick(table, QII, model).corr(pick(table, PERMUTATION, model), method="spearman")


def claims(data: str) -> list[Claim]:
    protected = QUESTIONS[data].protected
    unread = f"{protected} {UNREAD}"
    return [
        claim
        for model in MODELS
        for claim in (
            Claim(
                f"{model}: {protected} has no influence when it is never read",
                "average QII",
                at(QII, model, unread),
                below=1e-9,
            ),
            Claim(
                f"{model}: {protected} is correlated with decisions though never read",
                "Cramér's V",
                at(CORRELATION, model, unread),
                above=0.1,
            ),
            Claim(
                f"{model}: QII ranks inputs like permutation importance",
                "rank correlation",
                partial(_agreement, model),
                above=0.5,
            ),
        )
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure = dots(table, "")
    units = "chance of a changed decision", "nats", "|r| or Cramér's V", "drop in accuracy"
    for axes, unit in zip(figure.axes, units, strict=True):
        axes.set_xlabel(unit)
    return figure
