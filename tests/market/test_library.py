"""Periods, quotes, statements and other libraries' tables and models, through `dataworth`."""

import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import dataworth
from benchmarks.gaming import pay
from dataworth.market.notes import disagreements

EXACT = {"players": "providers", "method": "exact", "redraws": False}


def inputs(rows):
    return rows.filter(regex="x|kind")


@pytest.fixture(scope="module")
def small(measurements):
    return measurements(90, 0), measurements(80, 1).drop(columns="provider")


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_tables_of_other_libraries_go_by_name_with_any_labels(small, library):
    module = pytest.importorskip(library)
    convert = module.from_pandas if library == "polars" else module.Table.from_pandas
    rows, valid = (
        convert(frame.assign(label=pd.to_datetime(frame.label, unit="D"))) for frame in small
    )
    names = ["x0", "x1", "x2", "x3"]
    data = rows.select(names), rows["label"], valid.select(names[::-1]), valid["label"]
    payout = dataworth.payout("logistic", *data, providers=rows["provider"], budget=10_000, **EXACT)
    assert payout.amounts.to_dict() == pay(*small, **EXACT).amounts.to_dict()


@pytest.mark.parametrize("name", ["xgboost.XGB", "lightgbm.LGBM", "catboost.CatBoost"])
def test_boosted_models_are_paid_as_their_own_library_scores_them(small, name):
    library, prefix = name.split(".")
    quiet = {"lightgbm": {"verbose": -1, "min_child_samples": 3}, "xgboost": {}}.get(
        library, {"verbose": 0, "allow_writing_files": False}
    )
    make = getattr(pytest.importorskip(library), f"{prefix}Classifier")
    model = make(n_estimators=3, max_depth=2, random_state=0, **quiet)
    rows, valid = (frame.assign(label=frame.label.map({0: "no", 1: "yes"})) for frame in small)
    payout = pay(rows, valid, model, **EXACT)
    order = payout.credits.dataset.train.position[payout.credits.rows]
    chances = model.fit(inputs(rows).iloc[order], small[0].label[order]).predict_proba(
        inputs(valid)
    )
    assert payout.table.value.sum() == pytest.approx(
        roc_auc_score(valid.label, chances[:, 1]) - 0.5
    )


def test_weights_follow_their_rows_and_are_part_of_the_id(small):
    rows, valid = small
    weights = pd.Series(np.where(rows.provider == "ash", 5, np.linspace(0.1, 1, 90)))
    payout = pay(rows, valid, LogisticRegression(), sample_weight=weights, **EXACT)
    fitted = LogisticRegression().fit(inputs(rows), rows.label, weights)
    expected = roc_auc_score(valid.label, fitted.decision_function(inputs(valid)))
    assert payout.result.score == pytest.approx(expected, abs=1e-3)
    assert "ash weigh over 2 times" in payout.notes[0]
    reversed_rows = pay(
        rows[::-1], valid, LogisticRegression(), sample_weight=weights[::-1], **EXACT
    )
    assert reversed_rows.id == payout.id != pay(rows, valid, LogisticRegression(), **EXACT).id


def test_the_weight_of_a_shared_row_does_not_go_by_its_providers_names(small):
    rows, valid = pd.concat([small[0][:6], small[0][:1]], ignore_index=True), small[1]
    options = {"sample_weight": [1] * 6 + [9], "method": "exact", "redraws": False}
    first, second = (
        pay(rows.assign(provider=[*rows.provider[:6], name]), valid, **options).result.values
        for name in ("alder", "yew")
    )
    np.testing.assert_allclose(first, second)


def test_a_period_pays_for_what_it_adds_and_carries_small_amounts(small):
    rows, valid = small[0][:40], small[1]
    month = np.repeat([1, 2, 3], [6, 24, 10])
    terms = {"delivered": month, "period": 2, "minimum": 9000, "carried": {"yew": "0.07"}}
    payout = pay(rows, valid, LogisticRegression(), **terms, **EXACT)
    before, after = (
        LogisticRegression().fit(inputs(rows[:n]), rows.label[:n]).decision_function(inputs(valid))
        for n in (6, 30)
    )
    gain = roc_auc_score(valid.label, after) - roc_auc_score(valid.label, before)
    assert payout.table.value.sum() == pytest.approx(gain, abs=1e-3)
    assert payout.table.rows.sum() == 24
    assert payout.carried["yew"] == Decimal("0.07")
    assert sum(payout.amounts) + sum(payout.carried.values()) == Decimal("10000.07")
    assert all(amount == 0 or amount >= 9000 for amount in payout.amounts)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"period": "2026-02"}, "give `delivered` too"),
        ({"minimum": 5}, "needs payout.period"),
        ({"period": "soon", "delivered": ["2026-02-01"] * 90}, "such as 2026-02"),
        ({"period": 2, "delivered": [2] * 89 + [None]}, "'89' have no delivery time"),
        ({"period": 2, "delivered": [2] * 90, "minimum": "0.001"}, "minimum 0.001 is finer"),
        ({"period": 3, "delivered": [2] * 90}, "No training row is new"),
        ({"ledger": "books"}, "Only `dataworth run` keeps a ledger"),
    ],
)
def test_a_period_that_cannot_be_paid_is_refused(small, terms, message):
    with pytest.raises(dataworth.InputError, match=message):
        pay(*small, **terms)


@pytest.mark.parametrize("flipped", [False, True])
def test_a_quote_covers_the_later_payout_and_gives_the_change_in_score(
    small, measurements, flipped
):
    rows, valid = small
    offer = measurements(30, 5).assign(provider="yew")
    offer["label"] ^= flipped
    data = inputs(rows), rows.label, inputs(valid), valid.label, inputs(offer).iloc[:, ::-1]
    options = {"precision": 0.9, "tolerance": 0.02}
    quote = dataworth.quote(
        LogisticRegression(), *data, offer.label, providers=rows.provider, budget=10_000, **options
    )
    both = pd.concat([rows, offer], ignore_index=True)
    later = pay(both, valid, LogisticRegression(), seed=1, **options)
    assert quote.low <= later.amounts["yew"] <= quote.high
    assert (quote.amount == 0) == (quote.value < 0) == flipped
    for score, fitted_on in ((quote.score_without, rows), (quote.score_with, both)):
        fitted = LogisticRegression().fit(inputs(fitted_on), fitted_on.label)
        expected = roc_auc_score(valid.label, fitted.decision_function(inputs(valid)))
        assert score == pytest.approx(expected, abs=1e-3)


def test_redraw_intervals_cover_the_amounts_that_other_validation_rows_give(measurements):
    rows = measurements(24, 0)
    options = EXACT | {"redraws": True, "invented": False, "near_copies": False}
    tables = [
        pay(rows, measurements(150, seed), **options).table.sort_index() for seed in range(1, 13)
    ]
    covered = [
        (one.redraw_low <= other.amount) & (other.amount <= one.redraw_high)
        for one in tables
        for other in tables
        if one is not other
    ]
    assert 0.88 <= np.mean(covered) < 1


def test_a_statement_gives_the_cause_first_and_its_figures_add_up(market, tmp_path):
    rows, valid = market
    wrong = (rows.provider == "cherry") & (rows.index % 5 < 3)
    rows = rows.assign(label=(rows.label ^ wrong).astype(int))
    rows = pd.concat([rows, rows[2:3], rows[:1].assign(provider="cherry")], ignore_index=True)
    payout = pay(rows, valid, precision=0.3)
    suspects = dataworth.find_suspects(inputs(rows), rows.label, inputs(valid), valid.label)
    payout.write(tmp_path, suspects)
    own = payout.record.providers[-1]
    page = (tmp_path / own.statement).read_text()
    flagged = suspects.flagged[rows.provider == "cherry"].sum()
    assert 0 < page.index(f"{flagged} of your 102 labels look wrong") < page.index("not positive")

    cells = re.findall(r'<td class="num">(?:<strong>)?([\d.]+)<', page)
    full, shared, copies, delivered, score, baseline, gain, harm, paid = map(Decimal, cells)
    assert (shared, copies, full + shared + copies) == (1, 1, delivered)
    assert (score - baseline, gain + harm) == (gain, paid)
    assert float(harm) == pytest.approx(-own.value, abs=1e-4)

    table = pd.read_csv((tmp_path / own.statement).with_suffix(".csv"), index_col="row_id")
    assert table.index.tolist() == rows.index[rows.provider == "cherry"].tolist()
    assert table.value.sum() == pytest.approx(own.value)
    assert (table.suggested_label.dropna() == 1 - table.label[table.flagged]).all()


def test_a_method_that_ranks_a_provider_differently_is_named(small):
    rows, valid = small
    payout = pay(rows.assign(label=rows.label ^ (rows.provider == "ash")), valid, **EXACT)
    credits, result, totals = payout.credits, payout.result, payout.result.totals
    assert not list(disagreements(credits, result, result))
    reverse = replace(totals, values=0.3 - totals.values, replicates=0.3 - totals.replicates)
    notes = disagreements(credits, result, replace(result, method="gradient", totals=reverse))
    assert any(note.startswith("Gradient Shapley ranks ash 1 of 3") for note in notes)
