"""The paper's four classifiers, and whom each data set's questions are about."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import dataworth
from papers.data import Data, make_encoder

LOGISTIC = "Logistic regression"
MODELS = {
    LOGISTIC: LogisticRegression(max_iter=1000),
    "Kernel SVM": SVC(),
    "Decision tree": DecisionTreeClassifier(max_depth=6),
    "Forest": RandomForestClassifier(40, max_depth=10),
}


class Question(NamedTuple):
    """`driver` is the input that is expected to hold the group back."""

    protected: str
    group: str
    people: str
    driver: str


QUESTIONS = {
    "income": Question("sex", "Female", "women", "marital_status"),
    "arrests": Question("race", "Black", "Black people", "race"),
}


def draw_people(data: Data, seed: int, rows: int, population: int) -> list[Data]:
    """Training rows, and other rows as the population."""
    return data.split(np.random.default_rng(seed), rows, population, balanced=False)


def fit(name: str, train: Data, seed: int, without: str | None = None) -> Pipeline:
    """A model that takes every column, and never reads the one that it is `without`."""
    encoder = make_encoder(train.X.columns[train.X.columns != without])
    model = clone(MODELS[name]).set_params(random_state=seed)
    return make_pipeline(encoder, model).fit(train.X, train.y)


def unary(model: Any, X: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return dataworth.influence(model, X, measure="unary", **options).values
