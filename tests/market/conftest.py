import numpy as np
import pandas as pd
import pytest

from benchmarks.gaming import pay


@pytest.fixture(scope="session")
def market(measurements):
    """Rows of three honest providers, and validation rows."""
    rows, valid = (
        frame.assign(kind=np.where(frame.pop("x3") > 0, "upper", "lower"))
        for frame in (measurements(300, 0, columns=6), measurements(200, 1, columns=6))
    )
    return rows, valid.drop(columns="provider")


@pytest.fixture(scope="session")
def honest(market):
    return pay(*market)


@pytest.fixture(scope="session")
def survey():
    """Makes rows with so few columns that most of them have a twin by chance."""

    def make(n, seed):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(
            {
                "sex": rng.choice(["f", "m"], n),
                "born": rng.integers(1980, 1985, n),
                "region": rng.choice(list("nesw"), n, p=[0.2, 0.2, 0.4, 0.2]),
                "group": rng.choice(list("abc"), n, p=[0.55, 0.25, 0.2]),
                "smoked": (rng.random(n) < 0.4).astype(int),
            }
        )
        odds = np.exp(-2 + 2 * rows.smoked + 1.5 * (rows.sex == "m"))
        return rows.assign(label=(rng.random(n) < odds / (1 + odds)).astype(int))

    return make


@pytest.fixture(scope="session")
def measurements():
    """Makes rows of continuous numbers, which never collide by chance."""

    def make(n, seed, columns=4, providers=("ash", "beech", "cherry")):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("x")
        label = (rows.x0 + rows.x1 + 0.5 * rng.normal(size=n) > 0).astype(int)
        return rows.assign(label=label, provider=np.resize(providers, n))

    return make
