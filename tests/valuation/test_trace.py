"""Traces against enumeration, and against what removing the rows that they name does."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

import dataworth
from dataworth import InputError
from tests.valuation.cases import TIGHT, classes, enumerated, regression


@pytest.mark.parametrize(
    ("model", "nearest"), [(TIGHT, 1e-5), (DecisionTreeClassifier(random_state=0), 0.01)]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_prediction_is_shared_out_as_enumeration_does(model, nearest, n_classes):
    X, y, rows, _ = classes(6, n_classes, seed=3)
    label = y[0]
    share = np.mean(y == label)

    def worth(players):
        kept = sorted(players)
        if len(set(y[kept])) < 2:
            return logit(share)
        fitted = clone(model).fit(X[kept], y[kept])
        chance = fitted.predict_proba(rows[:1])[0] @ (fitted.classes_ == label)
        return logit(np.clip(chance, nearest, 1 - nearest))

    found = dataworth.trace(model, X, y, rows[0], label, method="exact")
    np.testing.assert_allclose(found.values, enumerated(worth, 6), atol=1e-5)
    assert found.metric == "log_odds_of_label" and found.notes == []


def test_a_regression_is_traced_even_where_the_model_is_worse_than_a_constant():
    X, y, rows, _ = regression(40)
    found = dataworth.trace(Ridge(), X, y, rows[:1], [y.mean()], precision=0.3)
    error = abs(Ridge().fit(X, y).predict(rows[:1])[0] - y.mean())
    assert (found.baseline, found.score) == pytest.approx((0, -error))
    assert found.values.sum() == pytest.approx(-error) and found.method == "tmc"


@pytest.mark.parametrize(
    "model",
    [LGBMClassifier(n_estimators=15, verbose=-1), RandomForestClassifier(8, random_state=0)],
)
def test_rows_planted_beside_a_prediction_are_the_ones_named(model):
    X, y, rows, labels = classes(1500, class_sep=2, flip_y=0)
    X[:25], y[:25] = rows[0] + np.random.default_rng(0).normal(0, 0.05, (25, 5)), 1 - labels[0]
    found = dataworth.trace(model, X, y, rows[:1], labels[:1], max_fits=200)
    assert found.method == "pooled"
    assert found.values.sum() == pytest.approx(found.score - found.baseline)
    assert (found.values.nsmallest(25).index < 25).mean() > 0.85


def test_a_row_may_come_in_any_form():
    X, y, rows, _ = classes(7)
    frame = pd.DataFrame(X, list("abcdefg"), list("vwxyz")).assign(
        kind=pd.Categorical(list("ppqqppq")), flag=y == 1, day=pd.date_range("2020", periods=7)
    )
    row = dict(zip("vwxyz", rows[0], strict=True), kind="q", flag=True, day=frame.day["c"])
    as_text = row | {"day": "2020-01-03"}
    labels = np.array(["no", "yes"])[y]
    forms = [row, pd.Series(row), pd.DataFrame([row]).iloc[:, ::-1], as_text, [*as_text.values()]]
    first, *others = (
        dataworth.trace("logistic", frame, labels, form, "yes", method="exact").values
        for form in forms
    )
    assert list(first.index) == list("abcdefg") and first.std() > 0
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-9)


def test_a_slice_of_one_class_gets_the_mean_of_its_rows_traces():
    X, y, rows, _ = classes(7)
    X, rows = sparse.csr_matrix(X), sparse.csr_matrix(rows[:3])
    each = [dataworth.trace(TIGHT, X, y, row, 1, method="exact").values for row in rows]
    together = dataworth.trace(TIGHT, X, y, rows, [1, 1, 1], method="exact").values
    np.testing.assert_allclose(together, np.mean(each, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": 5}, "No training row has the label '5'"),
        ({"labels": "1"}, "spell them alike"),
        ({"labels": [0, 1]}, "1 rows to trace but 2 labels"),
        ({"rows": np.zeros((0, 5)), "labels": []}, "no rows to trace"),
        ({"rows": np.zeros(4)}, "columns must match"),
        ({"method": "knn"}, "use one of auto"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    X, y, rows, _ = classes(20)
    with pytest.raises(InputError, match=message):
        dataworth.trace(LogisticRegression(), X, y, **{"rows": rows[0], "labels": 1} | change)
