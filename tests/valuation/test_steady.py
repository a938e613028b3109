"""A rerun on a slightly changed table meets the same draws, whatever the method."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import dataworth
from dataworth.base.errors import InputError
from dataworth.games.identities import content_ids, ids_where_alike, row_identities


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (X[:, 0] + X[:, 1] + rng.normal(size=n_rows) > 0.5).astype(int)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "tmc", "max_fits": 15_000},
        {"method": "tmc", "max_fits": 15_000, "truncation": "none"},
        {"method": "beta", "max_fits": 10_000},
        {"method": "banzhaf", "max_fits": 2000},
        {"method": "gradient", "max_fits": 10_000},
        {"method": "pooled", "max_fits": 1000},
    ],
    ids=str,
)
def test_rows_that_are_added_removed_and_reordered_leave_most_of_the_noise_as_it_was(options):
    (X, y), valid = table(303, 0), table(300, 1)
    after = np.random.default_rng(2).permutation(np.arange(1, 303))

    def values(rows, seed=0):
        model = LogisticRegression()
        found = dataworth.value(model, X[rows], y[rows], *valid, precision=0, seed=seed, **options)
        return found.values.set_axis(rows).loc[np.arange(1, 300)]

    before = values(np.arange(300))
    moved, redrawn = (np.linalg.norm(values(after, seed) - before) for seed in (0, 1))
    assert moved < 0.5 * redrawn


def test_groups_go_by_their_names():
    (X, y), valid = table(303, 0), table(300, 1)
    groups = np.r_[np.arange(300) % 30 + 1, 0, 0, 0]

    def values(n_rows, seed=0):
        rows, options = (X[:n_rows], y[:n_rows]), {"groups": groups[:n_rows], "max_fits": 1500}
        return dataworth.value("logistic", *rows, *valid, seed=seed, **options).values.loc[1:]

    moved, redrawn = (np.linalg.norm(values(303, seed) - values(300)) for seed in (0, 1))
    assert moved < 0.6 * redrawn


def test_equal_numbers_give_equal_ids_in_any_container():
    X = table(50, 0)[0].round(1).clip(0)
    X[3, 1] = np.nan
    forms = [pd.DataFrame(X), sparse.csr_array(X), X.astype(np.float32), X.astype(object)]
    assert all((content_ids(form) == content_ids(X)).all() for form in forms)
    assert len(set(content_ids(np.eye(9)))) == 9


def test_texts_that_are_not_unicode_and_huge_numbers_tell_rows_apart():
    texts, y = pd.Series(["a\udc80", "b", "a\udc81", "c"], dtype=object), np.zeros(4)
    for X in (texts, texts.to_frame(), texts.to_numpy(str)):
        assert len(set(content_ids(X))) == 4
        assert (content_ids(X)[1::2] == content_ids(pd.Series(["b", "c"]))).all()
    for ids in (texts.tolist(), [1e30, 2e30, 3e30, 4e30]):
        assert (row_identities(y, y, ids[::-1]) == row_identities(y, y, ids)[::-1]).all()


def test_texts_that_are_not_unicode_are_valued():
    model, y = make_pipeline(CountVectorizer(), MultinomialNB()), [1, 0, 1, 0]
    broken, clean = ([f"good {mark} one", "bad two", "good", "bad"] for mark in "\udc80?")
    found = [dataworth.value(model, X, y, X, y, method="exact").values for X in (broken, clean)]
    np.testing.assert_array_equal(*found)


def test_a_row_is_known_by_its_inputs_unless_it_has_an_id():
    X = pd.DataFrame({"town": ["a", "b", None, "b"], "age": [1, 2, 3, 4]})
    y, rescaled = np.array([0, 1, 0, 1]), X.assign(age=X.age / 7)
    known = row_identities(X, y)
    assert (row_identities(X.iloc[[3, 1]], 1 - y[[3, 1]]) == known[[3, 1]]).all()
    assert (row_identities(X[1:].reset_index(drop=True), y[1:]) == known[1:]).all()
    assert (row_identities(X.astype({"town": "category", "age": float}), y) == known).all()
    assert not np.isin(row_identities(rescaled, y), known).any()
    for ids in (pd.Index([7, 8, 9, 5], name="id"), pd.Index(list("wxyz"))):
        by_index = row_identities(X.set_axis(ids), y)
        assert (row_identities(rescaled.set_axis(ids), y) == by_index).all()
        assert (row_identities(rescaled.to_numpy(), y, list(ids)) == by_index).all()
    with pytest.raises(InputError, match="give one a row"):
        row_identities(X, y, [1, 2])


def test_copies_are_told_apart_and_a_new_one_displaces_none():
    X, y = np.array([[1], [1], [1], [2], [1], [2]]), np.array([0, 1, 0, 0, 0, 0])
    assert len(set(row_identities(X, y))) == 6
    assert (row_identities(X, y)[:4] == row_identities(X[:4], y[:4])).all()
    ids = pd.Series(list("abcdef"))
    assert (ids_where_alike(X[1:], ids[1:]) == ids_where_alike(X, ids)[1:]).all()
    assert len(set(ids_where_alike(X, ids))) == 6


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.array([bytes([200 + number]) for number in range(6)]),
        lambda: pd.Series([bytes([200 + number]) for number in range(6)]),
        lambda: np.array([(number, 0.5) for number in range(6)], [("a", int), ("b", float)]),
        lambda: pd.Series([object() for _ in range(6)]),
    ],
    ids=["bytes", "a column of bytes", "records", "objects"],
)
def test_any_cells_give_the_same_identities_each_time(make):
    X, again, y = make(), make(), np.arange(6) % 2
    assert len(set(row_identities(X, y))) == 6
    assert np.array_equal(row_identities(X, y), row_identities(again, y))
