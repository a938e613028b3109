import numpy as np
import pytest

from dataworth.games.problem import make_problem


@pytest.fixture
def problem_of():
    """Makes a learnable problem with this many classes; 0 is a regression on a large scale."""

    def make(n_classes, n_rows=20, n_valid=45, shape=(4,), convert=np.asarray):
        rng = np.random.default_rng(n_classes)
        X = rng.normal(size=(n_rows + n_valid, *shape))
        X[rng.random(X.shape) < 0.3] = 0
        flat = X.reshape(len(X), -1)
        signal = flat @ rng.normal(size=flat.shape[1]) + 0.3 * rng.normal(size=len(X))
        if n_classes:
            y, task = signal.argsort().argsort() * n_classes // len(X), "classification"
        else:
            y, task = 3e5 + 2e4 * signal, "regression"
        return make_problem(convert(X[:n_rows]), y[:n_rows], convert(X[n_rows:]), y[n_rows:], task)

    return make
