import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier

from dataworth.base.errors import InputError
from dataworth.cleaning.cut import choose_cut
from dataworth.cleaning.suspects import find_suspects

TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "average_precision"])
def test_the_gain_is_what_scikit_learn_measures_on_the_test_rows(blobs, metric):
    cut = choose_cut(
        TREE, blobs.X, blobs.y, *blobs.valid, *blobs.test, chance_wrong=blobs.wrong, metric=metric
    )
    before, after = (
        get_scorer(metric)(TREE.fit(blobs.X[rows], blobs.y[rows]), *blobs.test)
        for rows in (slice(None), cut.keep)
    )
    assert (cut.test.before, cut.test.after) == pytest.approx((before, after))
    assert 0 < cut.test.low < after - before < cut.test.high


def test_the_interval_is_that_of_a_paired_difference(blobs):
    cut = choose_cut(
        TREE,
        blobs.X,
        blobs.y,
        *blobs.valid,
        *blobs.test,
        values=-1.0 * blobs.wrong,
        metric="accuracy",
    )
    X_test, y_test = blobs.test
    before, after = (
        1.0 * (TREE.fit(blobs.X[rows], blobs.y[rows]).predict(X_test) == y_test)
        for rows in (slice(None), cut.keep)
    )
    margin = 1.96 * (after - before).std() / np.sqrt(len(y_test))
    assert cut.test.high - cut.test.gain == pytest.approx(margin, rel=0.3)


def test_the_test_rows_have_no_say_in_the_cut(blobs):
    X_test, y_test = blobs.test
    usual, upside_down, untested = (
        choose_cut(TREE, blobs.X, blobs.y, *blobs.valid, *test, chance_wrong=blobs.wrong)
        for test in ((X_test, y_test), (X_test, 1 - y_test), ())
    )
    assert usual.keep.equals(upside_down.keep)
    assert usual.keep.equals(untested.keep)
    assert upside_down.test.high < 0
    assert untested.test is None


def test_a_ranking_that_drops_the_right_labels_gets_no_cut(blobs):
    cut = choose_cut(
        LogisticRegression(), blobs.X, blobs.y, *blobs.valid, *blobs.test, values=blobs.wrong - 0.5
    )
    assert cut.keep.all()
    assert cut.test.gain == 0
    assert cut.tried["removed"].max() == 80


def test_a_sorted_ranking_is_matched_to_its_rows_by_index(adult):
    rows = adult(0, (400, 600, 1500))
    wrong = np.random.default_rng(0).random(400) < 0.25
    data = rows.X, rows.y ^ wrong, *rows.valid
    chances = find_suspects(*data)["chance_wrong"]
    cut = choose_cut("logistic", *data, *rows.test, chance_wrong=chances, max_share=0.2)
    dropped = cut.keep.index[~cut.keep]
    assert 0 < len(dropped) <= 80
    assert set(dropped) == set(chances.index[: len(dropped)])
    assert cut.test.low > 0


def test_no_cut_takes_a_whole_class(blobs):
    y = np.where(np.arange(200) < 4, 2, blobs.y)
    cut = choose_cut(TREE, blobs.X, y, *blobs.valid, chance_wrong=y == 2, metric="accuracy")
    assert cut.tried["removed"].tolist() == [0, 2, 3]


def test_regression_outliers_are_cut():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)))
    y = X.sum(axis=1) + rng.normal(scale=0.3, size=600) + 30 * (X.index < 10)
    data = X[:200], y[:200], X[200:400], y[200:400]
    chances = find_suspects(*data)["chance_wrong"]
    cut = choose_cut(Ridge(), *data, X[400:], y[400:], chance_wrong=chances)
    assert not cut.keep[:10].any()
    assert cut.test.after > 0.9 > cut.test.before


def test_a_ranking_is_needed(blobs):
    with pytest.raises(InputError, match="chance_wrong or values"):
        choose_cut(TREE, blobs.X, blobs.y, *blobs.valid)


def test_bad_test_rows_and_a_model_that_cannot_fit_are_named(blobs):
    data, (X_test, y_test) = (blobs.X, blobs.y, *blobs.valid), blobs.test
    with pytest.raises(InputError, match="The test rows hold one class"):
        choose_cut(TREE, *data, X_test, 0 * y_test, values=blobs.wrong)
    with pytest.raises(InputError, match="LogisticRegression cannot be fitted"):
        choose_cut(LogisticRegression(C=-1), *data, values=blobs.wrong)


def test_a_ranking_of_an_arrays_rows_is_matched_by_row_number(blobs):
    ranking = find_suspects(blobs.X, blobs.y, *blobs.valid).chance_wrong
    ranked, in_order = (
        choose_cut(TREE, blobs.X, blobs.y, *blobs.valid, chance_wrong=chances).keep
        for chances in (ranking, ranking.sort_index().to_numpy())
    )
    assert not in_order.all() and ranked.equals(in_order)
