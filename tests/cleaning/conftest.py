from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

ADULT = Path(__file__).parents[2] / "data" / "adult" / "train.csv.gz"


@pytest.fixture(scope="session")
def adult():
    """Draws clean training, validation and test rows; labels are True above 50K."""
    table = pd.read_csv(ADULT, index_col="id")
    labels = table.pop("income") == ">50K"

    def draw(seed, sizes=(1000, 1000, 2000)):
        order = np.random.default_rng(seed).permutation(len(table))
        parts = np.split(order[: sum(sizes)], np.cumsum(sizes)[:-1])
        train, valid, test = ((table.iloc[rows], labels.iloc[rows]) for rows in parts)
        return SimpleNamespace(X=train[0], y=train[1], valid=valid, test=test)

    return draw


@pytest.fixture
def blobs():
    """Two overlapping classes, with a quarter of the training labels flipped."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1400)
    X = rng.normal(size=(1400, 8)) + 0.8 * y[:, None]
    wrong = rng.random(200) < 0.25
    return SimpleNamespace(
        X=X[:200],
        y=y[:200] ^ wrong,
        wrong=wrong,
        valid=(X[200:600], y[200:600]),
        test=(X[600:], y[600:]),
    )
