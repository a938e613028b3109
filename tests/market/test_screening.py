import numpy as np
import pandas as pd
import pytest

from benchmarks.common import adult_frames
from benchmarks.gaming import copy, pay, with_noise


def screened(rows, valid, **options):
    """A payout whose valuation is cut short, since screening comes before it."""
    return pay(rows, valid, max_fits=10, **options)


def credits(payout):
    return payout.findings.groupby("provider").credit.sum().to_dict()


def test_a_row_held_by_two_is_shared_however_often_each_holds_it(measurements):
    rows, valid = measurements(90, 0), measurements(100, 1)
    rows = pd.concat([rows, *[rows[:1].assign(provider="beech")] * 3], ignore_index=True)
    payout = pay(rows, valid, precision=0.3)
    assert len(payout.result.values) == 90
    assert credits(payout) == pytest.approx({"ash": 0.5, "beech": 0.5})
    assert set(payout.findings.row_id) == {"0", "90", "91", "92"}
    assert payout.table.loc["beech", ["rows", "copies", "shared"]].tolist() == [33, 2, 1]

    train = payout.credits.dataset.train
    by_row = pd.Series(payout.credits.spread(payout.result.values)).groupby(train.providers).sum()
    assert by_row.to_dict() == pytest.approx(payout.table.value.to_dict())
    assert by_row.sum() == pytest.approx(payout.result.score - payout.result.baseline)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("times", [(2, 10), ("2026-03-01T10:00+02:00", "2026-03-01T09:00Z")])
def test_the_first_to_deliver_is_credited(measurements, noise, times):
    rows, valid = measurements(150, 0), measurements(200, 1)
    rows = copy(rows, valid, "beech", np.random.default_rng(0), "-late", noise)
    payout = screened(rows, valid, delivered=np.repeat(times, [150, 50]))
    assert credits(payout)["beech-late"] == 0
    assert payout.findings.query("provider == 'beech-late'").same_as.astype(int).max() < 150


@pytest.mark.parametrize("suffix", ["", "-new"])
def test_a_whole_delivery_sent_again_shows_even_where_columns_are_few(survey, suffix):
    rows, valid = survey(1500, 0).assign(provider=["ash", "beech", "cherry"] * 500), survey(500, 1)
    payout = screened(copy(rows, valid, "beech", np.random.default_rng(0), suffix), valid)
    assert len(payout.result.values) == 1500
    assert set(payout.findings.provider) == {"beech", "beech" + suffix}


@pytest.mark.parametrize(("again", "honest"), [("ash", "beech"), ("beech", "ash")])
def test_an_earlier_period_sent_again_earns_nothing_where_columns_are_few(survey, again, honest):
    rows = pd.concat([survey(500, seed) for seed in (0, 0, 2)], ignore_index=True)
    rows["provider"] = np.repeat(["ash", again, honest], 500)
    terms = {"delivered": np.repeat([1, 2, 2], 500), "period": 2, "players": "providers"}
    table = pay(rows, survey(500, 1), method="exact", redraws=False, **terms).credits.screened
    assert table.groupby("provider").credit.sum().to_dict() == {again: 0, honest: 500}


@pytest.mark.parametrize(("columns", "times"), [(2, 1), (4, 20), (40, 1)])
def test_noisy_copies_are_merged_however_many_and_however_wide(measurements, columns, times):
    rows, valid = measurements(300, 0, columns), measurements(300, 1, columns)
    copies = pd.concat([rows[rows.provider == "ash"]] * times, ignore_index=True)
    rows = pd.concat([rows, with_noise(copies, 0.01, np.random.default_rng(0))], ignore_index=True)
    payout = screened(rows, valid)
    counted = payout.credits.screened.groupby("provider").credit.sum()
    assert 80 <= counted["ash"] <= 105
    assert counted[["beech", "cherry"]].min() >= 97
    assert "ash" in payout.notes[0]


def test_noisy_copies_are_merged_in_regression(measurements):
    rows, valid = (measurements(300, seed).eval("label = x0 + x1") for seed in (0, 1))
    rows = copy(rows, valid, "ash", np.random.default_rng(0), noise=0.02)
    rows.loc[300:, "label"] += np.random.default_rng(1).normal(0, 0.02, 100)
    assert 295 <= len(screened(rows, valid, model="ridge").result.values) <= 303


@pytest.mark.parametrize("provider", ["education", "marital_status", "occupation"])
def test_honest_providers_with_populations_of_their_own_are_not_suspected(provider):
    X, y, X_valid, y_valid = adult_frames(3000, 1000)
    rows = X.assign(label=y, provider=X[provider].fillna("unknown"))
    assert set(screened(rows, X_valid.assign(label=y_valid)).findings.finding) == {"copy"}


def test_a_provider_far_from_the_validation_rows_is_not_one_heap_of_copies(measurements):
    rows = measurements(600, 0, columns=8)
    rows.loc[rows.provider == "ash", "x7"] += 10
    assert screened(rows, measurements(300, 1, columns=8)).findings.empty
