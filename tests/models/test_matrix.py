"""Each library, task and kind of table, through each of the library's main functions."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dataworth
from tests.models.cases import LIBRARIES, TASKS, brute_force, estimator, table

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("on_one_thread")]
every_library = pytest.mark.parametrize("library", LIBRARIES)
every_task = pytest.mark.parametrize("n_classes", TASKS.values(), ids=TASKS)
every_form = pytest.mark.parametrize("form", ["pandas", "polars", "array"])
SHUFFLED = ["region", "noise", "income", "age"]


def held_as(form, X, shuffled=False):
    """An array has no names to be shuffled by, and holds a category as its codes."""
    if form == "array":
        return X.assign(region=X.region.cat.codes).to_numpy(float)
    X = X[SHUFFLED] if shuffled else X
    return pl.from_pandas(X) if form == "polars" else X


def column_as(form, cells):
    return pl.Series(cells) if form == "polars" else cells


def inputs(form, n_classes):
    X, y, X_valid, y_valid, providers = table(n_classes)
    valid = held_as(form, X_valid, shuffled=True), column_as(form, y_valid)
    return (held_as(form, X), column_as(form, y), *valid), column_as(form, providers)


def as_the_library_reads(form, X):
    return held_as("array" if form == "array" else "pandas", X)


@cache
def true_values(library, n_classes, form):
    X, y, X_valid, y_valid, providers = table(n_classes)
    X, X_valid = as_the_library_reads(form, X), as_the_library_reads(form, X_valid)
    return brute_force(
        lambda seen: estimator(library, n_classes, X), X, y, X_valid, y_valid, providers
    )


@every_form
@every_task
@every_library
def test_values_and_payouts_are_those_of_brute_force(library, n_classes, form):
    data, providers = inputs(form, n_classes)
    model = estimator(library, n_classes, data[0])
    truth = true_values(library, n_classes, form.replace("polars", "pandas"))
    result = dataworth.value(model, *data, groups=providers)
    np.testing.assert_allclose(result.values, truth, atol=1e-6)
    assert not result.notes

    payout = dataworth.payout(model, *data, providers=providers, budget=1000, players="providers")
    amounts = payout.table["amount"].sort_index().astype(float)
    assert amounts.sum() == pytest.approx(1000)
    # A payout puts the rows in an order of their own, which CatBoost's fit depends on.
    margin = 100 if library == "catboost" else 5
    np.testing.assert_allclose(amounts, 1000 * truth / truth.sum(), atol=margin)


@every_form
@every_task
@every_library
def test_influence_goes_by_name_and_finds_what_decides(library, n_classes, form):
    X, y, *_ = table(n_classes)
    rows = as_the_library_reads(form, X)
    model = estimator(library, n_classes, rows).fit(rows, y)

    def influences(form, shuffled):
        population = held_as(form, X[:40], shuffled)
        return dataworth.influence(model, population, quantity="average").values

    found = influences(form, shuffled=True)
    assert found.abs().iloc[0].idxmax() in ("income", 0, "x0")
    if form != "array":
        expected = influences("pandas", shuffled=False)
        pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-9)


@cache
def suspects(form, n_classes):
    """It fits learners of its own, so the library plays no part."""
    X, y, *_ = table(n_classes)
    y, wrong = y.copy(), X.income.to_numpy().argmax()
    y[wrong] = y.min()
    return wrong, dataworth.find_suspects(held_as(form, X, form == "polars"), column_as(form, y))


@every_form
@every_task
def test_suspects_find_a_wrong_label(n_classes, form):
    wrong, found = suspects(form, n_classes)
    assert wrong in found["chance_wrong"].nlargest(3).index
