"""Splits that stay as they are when the table changes, and that do not leak."""

import numpy as np
import pandas as pd
import pytest

from dataworth.base.errors import InputError
from dataworth.tables.splits.by_key import split_by_key

SPLITS = ("train", "valid", "test")


def places(dataset):
    return pd.concat(pd.Series(s, getattr(dataset, s).row_ids) for s in SPLITS).sort_index()


def columns(dataset, name):
    return [getattr(dataset, split).column(name) for split in SPLITS]


def are_apart(parts):
    return sum(part.nunique() for part in parts) == pd.concat(parts).nunique()


@pytest.fixture
def visits(measurements):
    """Four rows a customer, over a hundred days."""
    days = pd.Timestamp("2024") + pd.to_timedelta(np.arange(800) * 37 % 100, "D")
    return measurements(800).assign(customer=np.arange(800) // 4, day=days)


CHANGES = {
    "labels": lambda t: t.assign(label=t["label"].mask(t.index % 3 == 0, "yes")),
    "a column": lambda t: t.assign(d=np.arange(len(t)) % 7),
    "cells": lambda t: t.assign(a=t["a"] + 1),
    "more rows": lambda t: pd.concat([t, t.assign(id=t["id"] + "+", b=t["b"] + 9)]),
    "copies": lambda t: pd.concat([t[:99].assign(id=t["id"] + " again"), t]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_row_with_an_id_keeps_its_split(change, measurements, load):
    table = measurements(600)
    before, after = places(load(table)), places(load(CHANGES[change](table)))
    assert after[before.index].equals(before)
    assert (before.value_counts()[["valid", "test"]] - 120).abs().max() < 30


def test_rows_that_are_equal_by_chance_keep_their_split_too(load):
    cells = np.random.default_rng(0).integers(0, 6, (900, 5))
    table = pd.DataFrame(cells, columns=[*"abcd", "label"]).assign(id=range(900))
    assert places(load(CHANGES["a column"](table))).equals(places(load(table)))


def test_the_seed_decides_a_split_by_id(measurements, load):
    first, second = (places(load(measurements(300), seed=seed)) for seed in (0, 1))
    assert 0.3 < (first == second).mean() < 0.6


def test_a_growing_table_only_ever_returns_rows_to_training():
    draws = np.random.default_rng(0).integers(0, 2**64, 200_000, dtype=np.uint64)
    before = split_by_key(draws[:10_000], None, 2)
    for n in (12_000, 30_000, 200_000):
        after = split_by_key(draws[:n], None, 2)
        kept = after[: len(before)]
        assert ((kept == before) | ((kept == 0) & (n > 13_000))).all()
        assert all(1_200 < size < 2_700 for size in np.bincount(after)[1:])
        before = after


@pytest.mark.parametrize("n_units", [3, 5, 12, 300])
def test_every_split_gets_rows_and_a_rare_class(n_units):
    for seed in range(30):
        draws = np.random.default_rng(seed).integers(0, 2**64, n_units, dtype=np.uint64).repeat(4)
        rare = pd.Series(np.isin(np.arange(len(draws)), [0, 4, 8]))
        assert set(split_by_key(draws, None, 2)) == {0, 1, 2}
        assert set(split_by_key(draws, rare, 2)[rare]) == {0, 1, 2}


def test_rows_that_share_an_id_within_a_provider_stay_together(visits, load):
    visits["site"] = np.where(visits.index < 400, "north", "south")
    visits["customer"] %= 100
    visits["who"] = visits["site"] + visits["customer"].astype("str")
    dataset = load(visits, id="customer", provider="site", exclude=["who", "id"])
    assert are_apart(columns(dataset, "who"))
    assert any("each 'customer' together" in note for note in dataset.notes)


@pytest.mark.parametrize("id_column", ["id", None])
def test_split_by_keeps_each_customer_on_one_side(id_column, visits, load):
    dataset = load(visits, split_by="Customer", id=id_column)
    assert are_apart(columns(dataset, "customer"))
    assert "customer" not in dataset.train.features
    assert 110 < len(dataset.valid) < 210


def test_rows_without_a_customer_are_split_singly(visits, load):
    before = places(load(visits, split_by="customer"))
    visits.loc[:199, "customer"] = np.nan
    after = places(load(visits, split_by="customer"))
    assert after[visits["id"][200:]].equals(before[visits["id"][200:]])
    assert after[visits["id"][:200]].nunique() == 3


def test_whole_providers_can_be_held_out(visits, load):
    dataset = load(visits.assign(site=visits.index % 5), provider="site", split_by="site")
    assert are_apart([getattr(dataset, split).providers for split in SPLITS])


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day,
        lambda day: day.dt.strftime("%d/%m/%Y"),
        lambda day: day.dt.day_of_year,
        lambda day: day.dt.strftime("%G-W%V"),
    ],
)
def test_time_holds_out_the_latest_rows(spell, visits, load):
    dataset = load(visits.assign(day=spell(visits["day"])), time="day")
    days = visits.set_index("id")["day"]
    train, valid, test = (days[getattr(dataset, split).row_ids] for split in SPLITS)
    assert train.max() < valid.min() <= valid.max() < test.min()
    assert abs(len(valid) - 160) < 30 > abs(len(test) - 160)
    assert "day" in dataset.train.features


def test_a_row_without_a_time_is_for_training(visits, load):
    visits.loc[:9, "day"] = None
    dataset = load(visits, time="day", exclude="day")
    assert dataset.train.column("day").isna().sum() == 10
    assert any("missing in 10 rows" in note for note in dataset.notes)


def test_time_and_split_by_hold_out_the_customers_seen_last(visits, load):
    dataset = load(visits, time="day", split_by="customer")
    assert are_apart(columns(dataset, "customer"))
    last = dataset.valid.column("day").groupby(dataset.valid.column("customer")).max()
    assert last.min() >= dataset.train.column("day").max()
    assert any("training rows are later than" in note for note in dataset.notes)


@pytest.mark.parametrize("labels", ["the customer's", "a tenth flipped", "amounts", "the row's"])
def test_time_keeps_a_customer_whole_if_its_label_could_be_recalled(labels, visits, load):
    own = visits.groupby("customer")["a"].transform("first")
    visits["label"] = {
        "the customer's": own > 1,
        "a tenth flipped": (own > 0) ^ (visits.index % 10 == 0),
        "amounts": own,
        "the row's": own + visits["b"] / 9,
    }[labels]
    rows = visits.assign(who=visits["customer"]).drop(columns="id")
    dataset = load(rows, id="customer", time="day", exclude="who")
    by_time_alone = labels == "the row's"
    assert are_apart(columns(dataset, "who")) != by_time_alone
    assert (dataset.train.column("day").max() < dataset.valid.column("day").min()) == by_time_alone


def test_customers_on_both_sides_are_noted(visits, load):
    rows = visits.drop(columns="id")
    for dataset in (
        load(rows, id="customer", time="day"),
        load(rows[rows.index % 4 > 0], valid=rows[::4], id="customer"),
        load(rows[rows.index % 4 > 0], valid=rows[::4], id=None, split_by="customer"),
    ):
        assert any("training rows hold the 'customer' of" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("cells", "setting", "message"),
    [
        (["spring", "autumn"], "time", "needs dates or numbers, and 'x' holds"),
        (["2024-01-01"] * 2, "time", "cannot be split by 'x'"),
        (["one"] * 2, "split_by", "with each 'x' on one side"),
    ],
)
def test_a_column_that_cannot_split(cells, setting, message, visits, load):
    with pytest.raises(InputError, match=message):
        load(visits.assign(x=cells * 400), **{setting: "x"})
