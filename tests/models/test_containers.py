"""Tables, labels and weights in each container that users hold them in."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.naive_bayes import GaussianNB

import dataworth
from dataworth import InputError
from dataworth.tables.labelling import as_labels, as_weights

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["income", "age", "noise"])
y = (X.income + 0.5 * rng.normal(size=150) > 0).astype(int)
GROUPS = np.arange(60) % 3


def values(X_train, y_train, X_valid, y_valid, model=None, groups=GROUPS):
    result = dataworth.value(
        model or GaussianNB(), X_train, y_train, X_valid, y_valid, groups=groups
    )
    return result.values.to_numpy()


@pytest.fixture(scope="module")
def expected():
    return values(X[:60], y[:60], X[60:], y[60:])


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (pl.from_pandas, pl.Series),
        (lambda frame: pl.from_pandas(frame).lazy(), lambda cells: pl.DataFrame({"y": cells})),
        (pa.Table.from_pandas, pa.array),
        (lambda frame: frame.to_records(index=False), list),
    ],
)
def test_columns_are_matched_by_name_in_any_table(table, column, expected):
    train, valid = table(X[:60]), table(X[60:][["noise", "age", "income"]])
    found = values(train, column(y[:60]), valid, column(y[60:]), groups=column(GROUPS))
    np.testing.assert_array_equal(found, expected)


def test_a_shuffled_series_of_labels_goes_by_label(expected):
    train, valid = (part.sample(frac=1, random_state=0) for part in (y[:60], y[60:]))
    np.testing.assert_array_equal(values(X[:60], train, X[60:], valid.to_frame()), expected)


def test_a_table_without_an_index_takes_a_series_by_position(expected):
    shuffled = y[:60].set_axis(np.arange(60)[::-1])
    found = values(pl.from_pandas(X[:60]), shuffled, X[60:], y[60:])
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "pair",
    [
        pd.array([False, True], "boolean"),
        pd.array([3, 2**60], "Int64"),
        pd.array([0.5, 1.5]),
        pd.array([1, "two"], object),
        pd.array([b"no", b"yes"], object),
        pd.array([Decimal("0.1"), Decimal(2)], object),
        pd.array(["no", "yes"], pd.ArrowDtype(pa.string())),
        pd.Categorical(pd.interval_range(0, 2)),
        pd.date_range("2020-01-01", periods=2, tz="UTC").array,
        pd.period_range("2020-01", periods=2, freq="M").array,
        pd.to_timedelta([1, 2], "D").array,
    ],
    ids=lambda pair: str(pair[1]),
)
def test_any_labels_that_pandas_holds_are_classes(pair, expected):
    labels = pd.Series(pair.take(y))
    np.testing.assert_allclose(values(X[:60], labels[:60], X[60:], labels[60:]), expected)


def test_categories_with_many_numeric_codes_are_classes():
    labels = pd.Series(np.arange(150) % 25 * 10).astype("category")
    result = dataworth.value("tree", X[:60], labels[:60], X[60:], labels[60:], groups=GROUPS)
    assert result.metric == "roc_auc"


@pytest.mark.parametrize(
    "labels",
    [
        ["a", np.nan, "b"],
        ("a", None, "b"),
        [1, pd.NA, 0],
        [["a"], [np.nan], ["b"]],
        np.ma.array([1, 0, 1], mask=[False, True, False]),
        pd.Categorical(["a", None, "b"]),
        pd.to_datetime(["2020-01-01", None, "2020-01-02"]),
        pl.Series([True, None, False]),
        pa.chunked_array([["a", None], ["b"]]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_a_missing_label_is_missing_in_every_container(labels):
    with pytest.raises(InputError, match="lacks a label in 1 rows"):
        as_labels(labels, "y")


@pytest.mark.parametrize(
    "labels",
    [[[0], [0, 1]], [{0}, {1}], np.eye(2), pd.Series([(0, 1), (1, 0)]), pl.Series([[0], [0, 1]])],
    ids=lambda labels: type(labels).__name__,
)
def test_several_labels_a_row_are_refused(labels):
    with pytest.raises(InputError, match=r"give one (label )?a row"):
        as_labels(labels, "y")


@pytest.mark.parametrize("weights", [[1, -1], [1, None], [1, np.inf], [1, "x"], [0, 0], [1], 2])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        as_weights(weights, X[:2])


def test_lightgbm_takes_a_column_without_a_name():
    model, renamed = (
        LGBMClassifier(n_estimators=2, min_child_samples=5),
        X.rename(columns={"income": ""}),
    )
    found = values(renamed[:60], y[:60], renamed[60:], y[60:], model)
    np.testing.assert_array_equal(found, values(X[:60], y[:60], X[60:], y[60:], model))
