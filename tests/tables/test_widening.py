"""Validation rows that are later than the training rows, or one slice of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dataworth.models.presets import make_estimator, make_model
from dataworth.tables.encoder import TableEncoder, fit_encoder

N = 1200
PROVIDERS = np.arange(N) % 4


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "day": np.arange(N, dtype=float),
            "age": rng.normal(45, 12, N),
            "year": np.arange(N) // 240 + 2020,
            "x": rng.normal(size=N),
            "shop": rng.choice([*"abcde"], N),
        }
    )
    by_shop = X["shop"].map(dict(zip("abcde", [0, 2, -2, 3, -1], strict=True)))
    X["x"] += by_shop / 2
    return X, X["day"] / 240 + X["age"] / 12 + X["x"] + by_shop + rng.normal(0, 0.2, N)


SLICES = {
    "later": lambda X: X["day"] >= 1000,
    "the last few": lambda X: X["day"] >= 1140,
    "earlier": lambda X: X["day"] < 200,
    "middle-aged": lambda X: X["age"].between(43, 47),
    "the oldest": lambda X: X["age"] > 58,
    "part of one shop": lambda X: (X["shop"] == "b") & (X["day"] % 2 == 0),
}


def score(model, X, y, valid):
    return model.fit(X[~valid], y[~valid]).score(X[valid], y[valid])


def preset(name, X, valid, task="regression"):
    return make_model(name, task, None, X[valid], 0, X[~valid], PROVIDERS[~valid])


def plain(name, task="regression"):
    columns = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, make_estimator(name, task))


@pytest.mark.parametrize("part", SLICES)
@pytest.mark.parametrize("name", ["ridge", "tree", "logistic"])
def test_a_preset_scores_as_a_plain_pipeline_does(name, part):
    X, y = table()
    valid, task = SLICES[part](X), "regression"
    if name == "logistic":
        y, task = y > y[valid].median(), "classification"
    ours = score(preset(name, X, valid, task), X, y, valid)
    assert ours > score(plain(name, task), X, y, valid) - 0.02


def test_a_skewed_column_beside_a_trend_keeps_its_tail():
    X, y = table()
    X["spend"] = np.random.default_rng(1).lognormal(size=N)
    y, valid = y + X["spend"], SLICES["later"](X)
    assert score(preset("ridge", X, valid), X, y, valid) > score(plain("ridge"), X, y, valid) - 0.01


def test_later_dates_keep_their_trend():
    X, y = table()
    valid = SLICES["later"](X)
    dated = X.drop(columns="year").assign(day=pd.Timestamp("2020") + pd.to_timedelta(X["day"], "D"))
    assert score(preset("ridge", dated, valid), dated, y, valid) > 0.98


@pytest.mark.parametrize("wild", [-1e300, -3e3, 2e3, 1e5, 1e9, np.inf])
def test_one_wild_cell_wrecks_nothing(wild):
    X, y = table()
    valid = SLICES["later"](X)
    clean = score(preset("ridge", X, valid), X, y, valid)
    X.loc[7, ["day", "age"]] = wild
    assert score(preset("ridge", X, valid), X, y, valid) > clean - 0.02


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("factor", [-3, 10, 1e6])
def test_a_provider_cannot_move_how_the_others_are_encoded(factor, later):
    X = table()[0][["day", "age", "x"]]
    valid = SLICES["later"](X) if later else X.index % 5 == 0
    forged = X.mul(np.where(PROVIDERS == 2, factor, 1), axis="index")
    honest, attacked = (
        fit_encoder(X[valid], rows[~valid], PROVIDERS[~valid]).transform(X) for rows in (X, forged)
    )
    np.testing.assert_array_equal(attacked, honest)


@pytest.mark.parametrize(("n_forged", "reach"), [(3, 1.01), (3, 1.2), (400, 1.0001)])
@pytest.mark.parametrize("n_honest", [1, 3])
def test_a_provider_that_strays_least_cannot_widen_anything(n_honest, n_forged, reach):
    X = table()[0][["age"]]
    valid, honest = X[:200], X[200:]
    alone = fit_encoder(valid, honest).encodings_
    forged = pd.DataFrame({"age": np.full(n_forged, alone[0].high * reach)})
    providers = np.r_[np.arange(len(honest)) % n_honest, np.full(n_forged, 9)]
    assert fit_encoder(valid, pd.concat([honest, forged]), providers).encodings_ == alone


@pytest.mark.parametrize("days", [[5], [-3000, -9000, -20000]])
def test_a_few_rows_beside_a_sole_provider_do_not_set_the_scale(days):
    X = table()[0][["day"]]
    valid, honest = X[1000:], X[:1000]
    rows = pd.concat([honest, pd.DataFrame({"day": days})])
    joined = fit_encoder(valid, rows, np.arange(len(rows)) >= len(honest))
    alone = fit_encoder(valid, honest)
    assert len(np.unique(joined.transform(X))) == len(X)
    np.testing.assert_array_equal(joined.transform(X), alone.transform(X))


@pytest.mark.parametrize("n_valid", [30, 100, 400])
def test_rows_that_are_drawn_alike_change_nothing(n_valid):
    for seed in range(10):
        X = table(seed)[0].sample(frac=1, random_state=seed)
        expected = TableEncoder().fit(X[:n_valid]).encodings_
        assert fit_encoder(X[:n_valid], X[n_valid:]).encodings_ == expected


def test_a_running_day_is_no_id(load):
    X, y = table()
    rows = X.assign(label=y, number=X.index)
    assert list(load(rows[:1000], valid=rows[1000:], id=None).train.withheld) == ["number"]
