"""What the experiments on rows share: the model, the names of the orders, and generated data."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import dataworth
from papers.data import Data

TMC, GRADIENT, LOO, RANDOM = "TMC", "Gradient", "Leave-one-out", "Random"
METHODS = {TMC: "tmc", GRADIENT: "gradient", LOO: "loo"}
RIVALS = {LOO: "by leave-one-out", RANDOM: "at random"}


def logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


def value(model: Any, train: Data, valid: Data, **options: Any) -> dataworth.ValueResult:
    return dataworth.value(model, train.X, train.y, valid.X, valid.y, metric="accuracy", **options)


def refit_accuracy(train: Data, rows: np.ndarray, test: Data) -> float:
    """By scikit-learn alone, so that no part of dataworth judges its own ranking."""
    return logistic().fit(train.X[rows], train.y[rows]).score(test.X, test.y)


def gaussian(rng: np.random.Generator, n_rows: int, n_columns: int, degree: int) -> Data:
    """Labels whose log odds are a random sum of products of `degree` different columns."""
    X = rng.standard_normal((n_rows, n_columns))
    terms = X[:, list(combinations(range(n_columns), degree))].prod(axis=2)
    odds = terms @ rng.standard_normal(terms.shape[1])
    return Data("gaussian", X, rng.binomial(1, expit(8 * odds / odds.std())))
