"""The small tables and the tightly converged model that these tests share."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

TIGHT = LogisticRegression(solver="newton-cholesky", tol=1e-12)


def classes(n_rows, n_classes=2, seed=1, **options):
    options = {"n_features": 5, "n_informative": 4, "n_redundant": 0} | options
    X, y = make_classification(
        n_rows + 150, n_classes=n_classes, n_clusters_per_class=1, random_state=seed, **options
    )
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def regression(n_rows):
    X, y = make_regression(n_rows + 150, 4, noise=30, random_state=0)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def worth_by_scikit_learn(model, data, metric, baseline, members):
    X, y, X_valid, y_valid = data

    @cache
    def worth(players):
        rows = sorted(row for player in players for row in members[player])
        if not rows or (metric != "r2" and len(set(y[rows])) == 1):
            return baseline
        score = get_scorer(metric)(clone(model).fit(X[rows], y[rows]), X_valid, y_valid)
        return max(score, 0) if metric == "r2" else score

    return worth


def enumerated(worth, n, weight_of_size=None):
    weight_of_size = weight_of_size or (lambda size: 1 / (n * comb(n - 1, size)))
    values = np.zeros(n)
    for player in range(n):
        for size in range(n):
            for others in map(frozenset, combinations(set(range(n)) - {player}, size)):
                values[player] += weight_of_size(size) * (worth(others | {player}) - worth(others))
    return values
