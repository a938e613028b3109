import csv
import itertools
import json
from decimal import Decimal
from math import factorial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import dataworth
from benchmarks.gaming import pay
from dataworth.base.errors import InputError


class Unusable:
    def fit(self, X, y):
        raise AssertionError("Bad input must be refused before any fit.")

    predict = fit


def test_amounts_are_those_of_enumeration_with_scikit_learn(measurements):
    rows, valid = (
        measurements(n, seed).eval("label = x0 + x3**2") for n, seed in [(45, 0), (80, 1)]
    )
    names, inputs = ["ash", "beech", "cherry"], ["x0", "x1", "x2", "x3"]

    def worth(coalition):
        own = rows[rows.provider.isin(coalition)]
        if own.empty:
            return 0
        model = LinearRegression().fit(own[inputs], own.label)
        return max(r2_score(valid.label, model.predict(valid[inputs])), 0)

    values = pd.Series(0.0, names)
    for order in itertools.permutations(names):
        for i, name in enumerate(order):
            values[name] += (worth(order[: i + 1]) - worth(order[:i])) / factorial(3)
    expected = 10_000 * values.clip(lower=0) / values.clip(lower=0).sum()
    payout = pay(rows, valid, LinearRegression(), players="providers", method="exact")
    assert payout.amounts.astype(float).to_dict() == pytest.approx(expected.to_dict(), abs=0.01)


def test_intervals_cover_the_exact_amounts(measurements):
    rows, valid = measurements(12, 3), measurements(60, 1)
    exact = pay(rows, valid, method="exact").amounts
    covered = []
    for seed in range(30):
        table = pay(rows, valid, seed=seed, precision=0.3, tolerance=0.03).table.loc[exact.index]
        assert (table.amount_high - table.amount).max() <= Decimal("300.01")
        covered += list((table.amount_low <= exact) & (exact <= table.amount_high))
    assert 0.88 <= np.mean(covered) < 1


def test_sampling_goes_on_until_the_shares_are_known(market):
    loose, tight = (pay(*market, precision=0.5, tolerance=t) for t in (0.2, 0.01))
    assert tight.margin <= 0.01 < loose.margin
    assert tight.result.n_fits > loose.result.n_fits


def test_the_order_of_rows_decides_no_cent_no_interval_and_not_the_id(market, honest):
    again = pay(*(frame.sample(frac=1, random_state=0) for frame in market), n_jobs=1)
    money = "amount|redraw"
    assert again.table.filter(regex=money).equals(honest.table.filter(regex=money))
    assert sum(again.amounts) == 10_000
    assert again.id == honest.id


def test_another_budget_keeps_the_valuation(honest):
    smaller = honest.with_budget("0.07")
    assert smaller.result is honest.result
    assert sum(smaller.amounts) == Decimal("0.07")
    assert smaller.id != honest.id == honest.with_budget("10000.00").id


def test_shuffled_arrays_pay_as_frames_do(measurements):
    """The providers keep the frame's shuffled index, which an array has nothing to match with."""
    rows, valid = measurements(12, 0).sample(frac=1, random_state=0), measurements(100, 1)
    X, X_valid = (frame.filter(like="x").to_numpy() for frame in (rows, valid))
    options = {"providers": rows.provider, "budget": 10_000, "method": "exact"}
    payout = dataworth.payout("logistic", X, rows.label, X_valid, valid.label, **options)
    expected = pay(rows, valid, method="exact").amounts
    assert payout.amounts.to_dict() == pytest.approx(expected.to_dict(), abs=Decimal("0.01"))


def test_columns_with_one_name_are_refused(market):
    with pytest.raises(InputError, match="more than one column named 'x0'"):
        pay(*(frame.rename(columns={"x1": "x0"}) for frame in market), Unusable())


@pytest.mark.parametrize("cause", ["not converged", "positive value"])
def test_a_withheld_payout_leaves_no_earlier_one(market, honest, tmp_path, cause):
    rows, valid = market
    if cause == "not converged":
        withheld = pay(rows, valid, max_fits=20_000)
    else:
        withheld = pay(rows.assign(label=1 - rows.label), valid, precision=0.5)
    assert cause in withheld.withheld
    assert withheld.amounts.empty
    honest.write(tmp_path)
    withheld.write(tmp_path)
    assert {p.name for p in tmp_path.rglob("*.*")} == {"payout.json", "screening.csv"}
    assert json.loads((tmp_path / "payout.json").read_text())["status"] == "withheld"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": -5}, "budget -5 is negative"),
        ({"budget": None}, "not a number"),
        ({"budget": 1.5, "decimals": 0}, "finer than the minor unit"),
        ({"providers": ["a"] * 7 + [" "] + ["a"] * 292}, "Row '7' has no provider"),
        ({"providers": ["a"] * 7 + [None] + ["a"] * 292}, "Row '7' has no provider"),
        ({"providers": "provider"}, "one entry for each of the 300 rows"),
        ({"groups": ["a"] * 300}, "sets `groups` itself"),
        ({"metric": dataworth.GroupGap(np.arange(200) < 100, 1)}, "gap between groups"),
        ({"method": None}, "Unknown method"),
        ({"method": "loo"}, "add up"),
        ({"truncation": "tolerance"}, "cannot pay"),
        ({"tolerance": 0}, "tolerance"),
        ({"delivered": ["soon"] * 300}, "'soon'"),
    ],
)
def test_bad_input_is_refused_before_any_fit(market, options, message):
    with pytest.raises(InputError, match=message):
        pay(*market, Unusable(), **options)


def test_statements_keep_to_their_own_provider_whatever_it_is_called(measurements, tmp_path):
    names = ["../../up", "=1+cmd()", "<script>x()</script>", "Ärzte", "ärzte", "n" * 300]
    rows, valid = measurements(120, 0, providers=names), measurements(100, 1)
    rows = pd.concat([rows, valid[:10].assign(provider="Ärzte")]).reset_index(drop=True)
    payout = pay(rows, valid, precision=0.3, currency="EUR")
    out = tmp_path / "a" / "b" / "out"
    payout.write(out)
    assert {path.parent for path in tmp_path.rglob("*.*")} == {out, out / "statements"}

    with (out / "payouts.csv").open(encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    assert {line["provider"] for line in lines} == {*names, "'=1+cmd()"} - {"=1+cmd()"}
    assert sum(Decimal(line["amount"]) for line in lines) == 10_000
    values = pd.Series(
        payout.credits.spread(payout.result.values), payout.credits.dataset.train.position
    )
    for line, name in zip(lines, payout.table.index, strict=True):
        page = (out / line["statement"]).read_text(encoding="utf-8")
        assert "<script>" not in page
        assert f"{Decimal(line['amount']):,} EUR" in page
        assert not [other for other in names if other != name and other in page]
        shown = {row for row, x in rows.x0.items() if f"x0: {x:.6g} " in page}
        own = values[rows.provider[values.index] == name].sort_values().index
        assert shown == {*own[:5], *own[-5:]}


def test_the_labels_may_have_the_name_of_an_input(measurements):
    rows, valid = measurements(45, 0), measurements(80, 1)

    def amounts(name):
        tables = [(one[["x0", "x1"]], (2 * one.x0 + one.x3).rename(name)) for one in (rows, valid)]
        terms = {"providers": rows.provider, "budget": "100", "players": "providers"}
        return dataworth.payout(LinearRegression(), *tables[0], *tables[1], **terms).amounts

    pd.testing.assert_series_equal(amounts("x0"), amounts("price"))
