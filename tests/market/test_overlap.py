import numpy as np
import pandas as pd
import pytest

from benchmarks.common import adult_frames
from dataworth.tables.quality.overlap import find_overlap


def overlap(rows, valid):
    inputs = valid.columns.difference(["label", "provider"])
    return find_overlap(rows[inputs], rows.label, rows.get("provider"), valid[inputs], valid.label)


def test_one_validation_row_shows_where_rows_never_collide(measurements):
    valid = measurements(200, 1)
    rows = pd.concat([measurements(300, 0), valid[:1]], ignore_index=True)
    assert np.flatnonzero(overlap(rows, valid)).tolist() == [300]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda rows: rows.assign(label=1 - rows.label),
        lambda rows: rows.assign(sex=" " + rows.sex.str.upper(), age=rows.age.astype(float)),
        lambda rows: rows.assign(provider=[f"account {i}" for i in range(len(rows))]),
    ],
    ids=["flipped labels", "case, spaces and type", "one account a row"],
)
def test_disguised_validation_rows_are_found(disguise):
    X, y, X_valid, y_valid = adult_frames(300, 300)
    rows, valid = X.assign(label=y, provider="honest"), X_valid.assign(label=y_valid)
    leaked = disguise(valid[:60].assign(provider="thief"))
    found = overlap(pd.concat([rows, leaked], ignore_index=True), valid)
    assert found[len(rows) :].all()
    assert not found[: len(rows)].any()


@pytest.mark.parametrize("provider", ["region", "group", "smoked"])
def test_chance_matches_stay_even_for_providers_with_a_population_of_their_own(survey, provider):
    rows, valid = survey(4000, 0), survey(500, 1)
    assert pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(valid)).mean() > 0.7
    assert not overlap(rows.assign(provider=rows[provider]), valid).any()


def test_the_validation_set_itself_shows_even_among_chance_matches(survey):
    rows, valid = survey(2000, 0).assign(provider="honest"), survey(500, 1)
    found = overlap(pd.concat([rows, valid.assign(provider="thief")], ignore_index=True), valid)
    assert not found[:2000].any()
    assert found[2000:].mean() > 0.6


def test_adults_chance_matches_stay():
    X, y, X_valid, y_valid = adult_frames(10_000, 1000)
    assert pd.MultiIndex.from_frame(X).isin(pd.MultiIndex.from_frame(X_valid)).sum() > 50
    for providers in (None, X.education, pd.Series(np.arange(len(X)) % 500)):
        assert not find_overlap(X, y, providers, X_valid, y_valid).any()


def test_measurements_that_honestly_repeat_stay(measurements):
    rows = measurements(1300, 0)
    rows = pd.concat([rows, rows[:250]]).sample(frac=1, random_state=0, ignore_index=True)
    assert not overlap(rows[400:].reset_index(drop=True), rows[:400]).any()


def test_a_commonplace_row_gives_no_cover(measurements):
    rows, valid = measurements(300, 0), measurements(300, 1)
    for frame in (rows, valid):
        frame.loc[:99, ["x0", "x1", "x2", "x3", "label"]] = 0
    found = overlap(pd.concat([rows, valid[-5:]], ignore_index=True), valid)
    assert np.flatnonzero(found).tolist() == [300, 301, 302, 303, 304]
