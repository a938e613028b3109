import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from dataworth.base.errors import InputError
from dataworth.cleaning.curves import value_curves

TREE = DecisionTreeClassifier(max_depth=4, random_state=0)


@pytest.mark.parametrize("model", [LogisticRegression(tol=1e-10), TREE])
def test_removal_curves_equal_plain_refits(blobs, model):
    values = np.random.default_rng(1).normal(size=200) - 3 * blobs.wrong
    curves = value_curves(model, blobs.X, blobs.y, *blobs.test, {"mine": values}, steps=2)
    points = curves.query("order == 'mine' and curve != 'add_best'")
    assert sorted(points["share"]) == [0, 0, 0.25, 0.25, 0.5, 0.5]
    for point in points.itertuples():
        leaving_first = np.argsort(values if point.curve == "remove_worst" else -values)
        rows = np.sort(leaving_first[round(200 * point.share) :])
        chances = model.fit(blobs.X[rows], blobs.y[rows]).predict_proba(blobs.test[0])[:, 1]
        assert point.score == pytest.approx(roc_auc_score(blobs.test[1], chances), abs=1e-4)


def test_a_true_ranking_beats_random_order_on_every_curve(blobs):
    curves = value_curves(
        LogisticRegression(),
        blobs.X,
        blobs.y,
        *blobs.test,
        {"true": ~blobs.wrong},
        metric="neg_brier_score",
    )
    areas = curves.pivot_table("score", "curve", "order")
    lead = areas["true"] - areas["Random"]
    assert lead["remove_worst"] > 0.02
    assert lead["add_best"] > 0.02
    assert lead["remove_best"] < -0.02
    ends = curves.query("curve == 'add_best' and share in (0.1, 1)").groupby("share")["score"]
    np.testing.assert_allclose(ends.min(), ends.max(), atol=1e-5)


def test_tied_values_do_not_follow_a_file_sorted_by_label(blobs):
    by_label = np.argsort(blobs.y)
    X, y = pd.DataFrame(blobs.X[by_label]), blobs.y[by_label]
    curves = value_curves(
        "logistic", X, y, *blobs.test, {"flat": np.zeros(200)}, steps=1, metric="accuracy"
    )
    assert curves.query("order == 'flat' and curve != 'add_best'")["score"].min() > 0.65


def test_values_must_be_named(blobs):
    with pytest.raises(InputError, match="name"):
        value_curves(TREE, blobs.X, blobs.y, *blobs.test, np.zeros(200))


def test_the_test_rows_are_called_so_in_a_refusal(blobs):
    with pytest.raises(InputError, match="X_test has 800 rows but 3 labels"):
        value_curves(TREE, blobs.X, blobs.y, blobs.test[0], [0, 1, 0], {"mine": blobs.wrong})
