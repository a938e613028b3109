"""Seconds a fit and its score, for each named set of subsets: refits.py ARRAYS MODEL PARAMS METRIC.

The faster of pyDVL and a plain scikit-learn loop counts. Only the loop takes sparse rows.
"""

import json
import sys
import time
from pkgutil import resolve_name

import numpy as np
from pydvl import valuation as pydvl
from pydvl.valuation.types import Sample
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import get_scorer

path, name, params, metric = sys.argv[1:]
arrays, model = dict(np.load(path)), resolve_name(name)(**json.loads(params))
X, y, X_valid, y_valid = (arrays.pop(key) for key in ("X", "y", "X_valid", "y_valid"))
scorer = pydvl.SupervisedScorer(metric, pydvl.Dataset(X_valid, y_valid), default=0.0)
utility = pydvl.ModelUtility(model, scorer, show_warnings=False).with_dataset(pydvl.Dataset(X, y))
if np.count_nonzero(X) < X.size / 10:
    X, X_valid = sparse.csr_array(X), sparse.csr_array(X_valid)


def in_a_loop(rows):
    if metric == "r2" or set(y[rows]) == set(y):
        get_scorer(metric)(clone(model).fit(X[rows], y[rows]), X_valid, y_valid)


def in_pydvl(rows):
    utility(Sample(None, rows))


def seconds_each(score, subsets):
    score(np.arange(len(y)))
    started = time.perf_counter()
    for holds in subsets:
        score(np.flatnonzero(holds))
    return (time.perf_counter() - started) / len(subsets)


ways = (in_a_loop, in_pydvl)
print(json.dumps({key: min(seconds_each(way, arrays[key]) for way in ways) for key in arrays}))
