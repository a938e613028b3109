from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, log_loss
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import dataworth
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


def test_a_cut_that_raises_the_auc_but_spoils_probabilities_is_not_taken():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    chances = 1 / (1 + np.exp(1 - X[:, 0] - X[:, 1]))
    y = (rng.random(4000) < chances).astype(int)
    surprise = np.abs(y - chances)[:1000]
    data = X[:1000], y[:1000], X[1000:], y[1000:]
    cut = choose_cut(XGBClassifier(n_estimators=30), *data, values=0.6 - surprise)
    deepest = cut.tried.iloc[-1]
    assert deepest["low"] > 0
    assert deepest["log_loss"] > cut.valid_log_loss.before
    assert not deepest["keeps_probabilities"]
    assert cut.valid_log_loss.after <= cut.valid_log_loss.before


def test_a_model_without_probabilities_is_cut_by_its_metric_alone(blobs):
    y = np.where(blobs.wrong, 1, blobs.y)
    wrong = y != (blobs.y ^ blobs.wrong)
    cut = choose_cut(LinearSVC(), blobs.X, y, *blobs.valid, chance_wrong=wrong, metric="accuracy")
    assert cut.valid_log_loss is None
    assert cut.valid.low > 0


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=10, n_jobs=1),
        LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1),
        CatBoostClassifier(iterations=30, verbose=0, thread_count=1, allow_writing_files=False),
    ],
    ids=["xgboost", "lightgbm", "catboost"],
)
def test_both_measures_are_those_of_the_librarys_own_weighted_fits(blobs, model):
    def table(X):
        return pl.DataFrame(X, schema=list("abcdefgh"))

    names, weights = np.array(["no", "yes"]), np.random.default_rng(0).uniform(0.5, 2, 200)
    (X_valid, y_valid), (X_test, y_test) = blobs.valid, blobs.test
    cut = choose_cut(
        model.set_params(random_state=0),
        *(table(blobs.X), pl.Series(names[blobs.y])),
        *(table(X_valid).select(list("hgfedcba")).to_arrow(), names[y_valid]),
        *(table(X_test).select(list("bacdefgh")), names[y_test]),
        chance_wrong=pl.Series(blobs.wrong),
        sample_weight=weights,
    )
    keep = cut.keep.to_numpy()
    assert not keep.all()
    refitted = clone(model).fit(blobs.X[keep], blobs.y[keep], sample_weight=weights[keep])
    assert cut.test.after == pytest.approx(get_scorer("roc_auc")(refitted, X_test, y_test))
    loss = log_loss(y_test, refitted.predict_proba(X_test))
    assert cut.test_log_loss.after == pytest.approx(loss, rel=1e-5)


def test_a_cut_that_only_the_validation_rows_like_is_not_taken():
    """On the sample, the 61 lowest values lower the validation log loss and raise the test's."""
    data = Path(__file__).parents[2] / "data"
    tables = [sorted(data.glob("train/*.csv")), [data / "valid.csv"], [data / "test.csv"]]
    frames = [pd.concat(pd.read_csv(path, index_col="id") for path in paths) for paths in tables]
    rows = [part for frame in frames for part in (frame.drop(columns="income"), frame["income"])]
    values = dataworth.value("logistic", *rows[:4]).values
    chances = dataworth.find_suspects(*rows[:4]).chance_wrong
    cut = choose_cut("logistic", *rows, values=values, chance_wrong=chances)
    assert cut.test.low > 0 and cut.test_log_loss.gain >= 0


def test_no_cut_takes_a_spared_row(blobs):
    spared = blobs.wrong & (np.arange(200) < 40)
    data = "logistic", blobs.X, blobs.y, *blobs.valid
    cut = dataworth.choose_cut(*data, chance_wrong=blobs.wrong, spared=spared)
    assert cut.keep[spared].all() and not cut.keep.all()
