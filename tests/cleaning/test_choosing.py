import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from dataworth import InputError, choose_candidates
from dataworth.cleaning import choosing
from dataworth.cleaning.choosing import make_choice
from dataworth.cleaning.refits import METRIC, TEST, Fitting
from dataworth.compute.engine import local_engine

TREES = LGBMClassifier(n_estimators=40, num_leaves=15, verbose=-1, n_jobs=1)


def ring(rng, n_rows, flipped=0.0):
    X = rng.normal(size=(n_rows, 4))
    return X, (np.linalg.norm(X, axis=1) > 2.2) ^ (rng.random(n_rows) < flipped)


def auc_with(rows, train, pool, test):
    X, y = (np.concatenate([own, new[rows]]) for own, new in zip(train, pool, strict=True))
    return roc_auc_score(test[1], TREES.fit(X, y).predict_proba(test[0])[:, 1])


@pytest.mark.parametrize(("labelled", "flipped"), [(False, 0), (True, 0), (True, 0.15)])
def test_the_chosen_rows_help_more_than_random_ones(labelled, flipped):
    rng = np.random.default_rng(0)
    train, pool = ring(rng, 300, flipped), ring(rng, 1200, flipped)
    valid, test = ring(rng, 500), ring(rng, 4000)
    chosen = choose_candidates(TREES, *train, *valid, pool[0], pool[1] if labelled else None, 200)
    assert chosen.is_unique and len(chosen) == 200
    at_random = [auc_with(rng.permutation(1200)[:200], train, pool, test) for _ in range(4)]
    assert auc_with(chosen, train, pool, test) > np.mean(at_random) + 0.002


def test_the_reported_scores_are_those_of_plain_refits_and_test_rows_have_no_say():
    rng = np.random.default_rng(1)
    train, pool, valid, test = (ring(rng, 200) for _ in range(4))
    choice = make_choice(TREES, train, valid, test, pool, 50, Fitting(), local_engine())
    chosen = choose_candidates(TREES, *train, *valid, *pool, 50)
    assert chosen.tolist() == choice.order[:50].tolist()
    for scores, rows in ((choice.trial.chosen, np.sort(chosen)), (choice.trial.without, [])):
        assert scores[TEST, METRIC, 0] == pytest.approx(auc_with(rows, train, pool, test))


def test_wrong_labels_are_not_taken_for_rows_that_the_model_gets_wrong(blobs, monkeypatch):
    by_error = choosing.WITH_LABELS[-1:]
    monkeypatch.setattr(choosing, "WITH_LABELS", by_error)
    data = *blobs.valid, *blobs.test, blobs.X, blobs.y
    wary = choose_candidates(LogisticRegression(), *data, n=40)
    monkeypatch.setattr(choosing, "_trust", lambda X, offer, *_: offer.trust)
    trusting = choose_candidates(LogisticRegression(), *data, n=40)
    assert blobs.wrong[wary].mean() < 0.7 * blobs.wrong[trusting].mean()


def test_a_regression_asks_for_rows_that_it_knows_least_about():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X.sum(axis=1) + rng.normal(size=400)
    X[300:340] *= 8
    chosen = choose_candidates(Ridge(), X[:100], y[:100], X[100:300], y[100:300], X[300:], n=15)
    assert (chosen < 40).mean() > 0.85


def test_a_model_that_is_always_certain_still_prefers_the_boundary():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 2))
    y = X.sum(axis=1) > 0
    data = X[:100], y[:100], X[100:200], y[100:200]
    chosen = choose_candidates(DecisionTreeClassifier(), *data, X[200:], n=50)
    assert np.abs(X[200:][chosen].sum(axis=1)).mean() < 0.6 * np.abs(X.sum(axis=1)).mean()


def test_any_container_gives_the_same_rows(blobs):
    def named(X):
        return pd.DataFrame(X, columns=list("abcdefgh"))

    model, pool, (X_valid, y_valid) = LogisticRegression(tol=1e-9), blobs.test[0], blobs.valid
    plain = choose_candidates(model, blobs.X, blobs.y, X_valid, y_valid, pool, n=10)
    data = named(blobs.X), blobs.y, named(X_valid), y_valid
    shuffled = named(pool).iloc[:, ::-1].assign(price=1).rename(index="row {}".format)
    assert choose_candidates(model, *data, shuffled, n=10).equals(shuffled.index[plain])
    assert choose_candidates(model, *data, pl.from_pandas(shuffled), n=10).equals(plain)
    X, X_valid, pool = map(sparse.csr_array, (blobs.X, X_valid, pool))
    assert choose_candidates(model, X, blobs.y, X_valid, y_valid, pool, n=10).equals(plain)


def test_candidates_may_bring_new_levels_of_a_category(blobs):
    def table(X, towns):
        return (
            pd.DataFrame(X)
            .rename(columns=str)
            .assign(town=pd.Categorical(np.resize(towns, len(X))))
        )

    model = HistGradientBoostingClassifier(max_iter=5)
    data = table(blobs.X, ["Ely", "Rye"]), blobs.y, table(blobs.valid[0], ["Ely"]), blobs.valid[1]
    pool = table(blobs.test[0][:50], ["Rye", "Wem"])
    chosen = choose_candidates(model, *data, pool, blobs.test[1][:50], sample_weight=blobs.y + 1)
    assert len(chosen) == 10


@pytest.mark.parametrize(
    ("pool", "labels", "n", "message"),
    [
        (np.eye(8), None, 9, "there are 8 candidates"),
        (np.eye(8), None, 0, "whole number above 0"),
        (np.eye(8)[:0], None, 1, "candidates has no rows"),
        (np.eye(7), None, 1, "columns must match"),
        (np.eye(8), [0, 1], 1, "2 labels for 8 rows"),
        (np.eye(8), list("abababab"), 1, "one holds numbers and one text"),
        (np.eye(8), [5] * 8, 1, "no label in common"),
        (np.full((8, 8), np.nan), None, 1, "cannot predict the candidates"),
        (pd.DataFrame(np.eye(8), index=[0] * 8), None, 1, "index of candidates repeats"),
    ],
)
def test_bad_input_is_named(blobs, pool, labels, n, message):
    with pytest.raises(InputError, match=message):
        choose_candidates(LogisticRegression(), blobs.X, blobs.y, *blobs.valid, pool, labels, n)
