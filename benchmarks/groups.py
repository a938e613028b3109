"""Exact values of eight groups of 2,000 rows, beside refitting each coalition. One warm core."""

import logging
from functools import partial
from itertools import combinations

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

import dataworth
from benchmarks.common import timed
from benchmarks.shapes import N_PROVIDERS, generate, providers_of

CASES = [
    ("sparse", Ridge()),
    ("wide", Ridge()),
    ("sparse", LogisticRegression(max_iter=1000)),
    ("wide", LogisticRegression(max_iter=1000)),
]
REPEATS = 2


def refit_all(model, X, y, X_valid, y_valid, groups):
    score = get_scorer("r2" if is_regressor(model) else "roc_auc")
    for size in range(1, N_PROVIDERS + 1):
        for coalition in combinations(range(N_PROVIDERS), size):
            rows = np.flatnonzero(np.isin(groups, coalition))
            score(clone(model).fit(X[rows], y[rows]), X_valid, y_valid)


def main():
    print("| table | model | seconds | over refitting |\n|---|---|---|---|")
    for shape, model in CASES:
        X, y, X_valid, y_valid = generate(shape, 2000)
        if is_regressor(model):
            effects = np.random.default_rng(0).normal(0, 0.2, X.shape[1])
            y, y_valid = y + X @ effects, y_valid + X_valid @ effects
        job, groups = (model, X, y, X_valid, y_valid), providers_of(len(y))
        ours = partial(dataworth.value, *job, method="exact", groups=groups)
        seconds, theirs = (
            min(timed(work)[0] for _ in range(REPEATS))
            for work in (ours, partial(refit_all, *job, groups))
        )
        print(f"| {shape} | {type(model).__name__} | {seconds:.2f} | {theirs / seconds:.1f}× |")


if __name__ == "__main__":
    logging.disable()
    with threadpool_limits(1):
        main()
