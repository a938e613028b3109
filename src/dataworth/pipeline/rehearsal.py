"""Each stage's work on a few made-up rows, which leaves its kernels in Numba's cache on disk.

`compiling_ahead.py` runs this as a process of its own, with the names of a run's steps.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from dataworth.cleaning.suspects import find_suspects
from dataworth.qii.influence import influence
from dataworth.valuation.value import value

X = np.random.default_rng(0).normal(size=(40, 3))
y = (X[:, 0] > 0).astype(int)

# By the step that needs it. Those that the run itself is least likely to be compiling come first.
REHEARSALS: dict[str, Callable[[], Any]] = {
    "clean": lambda: find_suspects(X, y),
    # Naive Bayes shares its sampling and scoring with other models, and has little of its own.
    "collect": lambda: value(GaussianNB(), X, y, X, y, method="tmc", max_fits=80),
    "value-gradient": lambda: value("logistic", X, y, X, y, method="gradient", max_fits=80),
    "audit": lambda: influence(LogisticRegression().fit(X, y), X, rows=X[:2]),
}

if __name__ == "__main__":
    os.nice(19)
    for step, rehearse in REHEARSALS.items():
        if step in sys.argv[1:]:
            rehearse()
