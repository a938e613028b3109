import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import dataworth
from dataworth.base.errors import InputError
from dataworth.cleaning.acquisition import rank_candidates, value_segments


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "site": rng.choice(["north", "south", None, "rare"], 400, p=[0.4, 0.4, 0.18, 0.02]),
            "age": rng.permutation(400),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(400), "D"),
            "dose": np.where(rng.random(400) < 0.2, np.nan, rng.random(400)),
        }
    )


def test_the_best_candidates_help_more_than_the_worst(blobs):
    model, X, y = LogisticRegression(), blobs.X[:100], blobs.y[:100]
    values = dataworth.value(model, X, y, *blobs.valid, precision=0.2).values
    pool, labels = blobs.X[100:], blobs.y[100:]
    ranking = rank_candidates(X, values, pool, y=y, y_candidates=labels)
    best, worst = np.split(ranking.predicted_value.index.to_numpy(), 2)
    scores = [
        model.fit(np.vstack([X, pool[rows]]), np.append(y, labels[rows])).score(*blobs.test)
        for rows in (best, worst)
    ]
    assert ranking.r2 > 0.2
    assert scores[0] > scores[1] + 0.03


def test_tiny_values_are_learnt_and_noise_is_not(table):
    learnt = rank_candidates(table, 1e-9 * table["age"], table.iloc[:, ::-1])
    assert learnt.r2 > 0.95
    assert table["age"][learnt.predicted_value.index[:20]].min() > 350
    assert rank_candidates(table, np.random.default_rng(1).normal(size=400), table).r2 < 0.02


def test_a_planted_segment_stands_out_with_its_true_mean(table):
    values = np.random.default_rng(1).normal(size=400) + (table["age"] >= 300)
    segments = value_segments(table, values)
    best = segments.iloc[0]
    assert best[["column", "segment", "rows", "stands_out"]].tolist() == [
        "age",
        "300 to 399",
        100,
        True,
    ]
    assert best["value"] == pytest.approx(values[table["age"] >= 300].mean())
    assert set(segments.query("stands_out")["column"]) == {"age"}
    names = segments.groupby("column")["segment"].agg(set)
    assert names["site"] == {"north", "south", "(missing)"}
    assert "2020-01-01 to 2020-04-09" in names["seen"]
    assert segments.query("column == 'dose'")["rows"].sum() == 400


def test_segments_of_noise_seldom_stand_out(table):
    draws = np.random.default_rng(2).standard_t(3, size=(30, 400))
    assert sum(value_segments(table, noise)["stands_out"].any() for noise in draws) <= 3


def test_candidates_need_every_column(table):
    with pytest.raises(InputError, match="dose"):
        rank_candidates(table, table["age"], table.drop(columns="dose"))


def test_segments_agree_with_a_groupby_and_may_be_unbounded(table):
    values = pd.Series(np.random.default_rng(1).normal(size=400))
    found = value_segments(table.assign(age=table["age"].replace(399, np.inf)), values)
    expected = values.groupby(table["site"].fillna("(missing)")).agg(["size", "mean", "sem"])
    sites = found.query("column == 'site'").set_index("segment")[["rows", "value", "stderr"]]
    np.testing.assert_allclose(sites, expected.loc[sites.index])
    assert "300 to inf" in found["segment"].tolist()


def test_equal_values_predict_nothing(table):
    assert rank_candidates(table, np.zeros(400), table).r2 == 0


@pytest.mark.parametrize("odd", [np.nan, np.inf, "high"])
def test_values_must_be_finite_numbers(table, odd):
    with pytest.raises(InputError, match="values holds text, a gap or an infinity"):
        value_segments(table, [odd] + [1.0] * 399)


def test_a_whole_result_stands_for_its_values(blobs):
    result = dataworth.value(LogisticRegression(), blobs.X, blobs.y, *blobs.valid, method="loo")
    assert value_segments(blobs.X, result).equals(value_segments(blobs.X, result.values))
