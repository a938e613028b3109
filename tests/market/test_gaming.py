import numpy as np
import pandas as pd
import pytest

from benchmarks.gaming import MOVES, copy, pay, split, takings
from dataworth.market.netting import netted
from dataworth.market.statements import statement_path


@pytest.mark.parametrize("title", MOVES)
def test_a_move_gains_no_more_than_it_may(market, honest, title):
    move, allowed = MOVES[title]
    rows, valid = market
    gamed = pay(move(rows, valid, "beech", np.random.default_rng(0)), valid)
    assert takings(honest, "beech") > 0.15
    assert takings(gamed, "beech") - takings(honest, "beech") <= allowed
    if title.startswith("validation"):
        assert gamed.table.left_out.to_dict() == {"ash": 0, "beech": 100, "cherry": 0}
        assert set(gamed.findings.query("finding == 'left out'").row_id) == set(
            map(str, range(300, 400))
        )


def test_noisy_copies_would_pay_without_the_screen(market, honest):
    rows, valid = market
    copied = copy(rows, valid, "beech", np.random.default_rng(0), noise=0.01)
    gamed = pay(copied, valid, near_copies=False, precision=0.3)
    assert takings(gamed, "beech") - takings(honest, "beech") > 0.05


def test_providers_as_players_reward_splitting(market):
    rows, valid = market
    divided = split(rows, valid, "beech", np.random.default_rng(0), accounts=3)
    whole, parts = (pay(m, valid, players="providers", method="exact") for m in (rows, divided))
    assert whole.margin == 0
    assert takings(parts, "beech") > takings(whole, "beech") + 0.1


def test_twice_the_rows_earn_twice_as_much_where_rows_collide_by_chance(survey):
    rows = survey(1800, 0).assign(provider=np.repeat(["large", "large", "small"], 600))
    payout = pay(rows, survey(400, 1), precision=0.5)
    assert payout.findings.empty
    assert 1.6 < takings(payout, "large") / takings(payout, "small") < 2.5


def test_harm_is_forgiven_and_shown(market):
    rows, valid = market
    harmful = rows.provider == "cherry"
    payout = pay(rows.assign(label=rows.label.mask(harmful, 1 - rows.label)), valid, precision=0.3)
    cherry = payout.table.loc["cherry"]
    assert (cherry.amount, cherry["rank"]) == (0, 3)
    assert "not positive" in cherry.reason
    pd.testing.assert_series_equal(payout.forgiven, -payout.shares.value[["cherry"]])
    assert "forgiven" in payout.notes[-1] and "cherry" in payout.notes[-1]


def test_a_harmful_provider_gains_nothing_by_an_account_a_row(market, tmp_path):
    rows, valid = market
    flipped = (rows.provider == "cherry") & (np.random.default_rng(0).random(len(rows)) < 0.5)
    rows = split(
        rows.assign(label=rows.label ^ flipped), valid, "cherry", np.random.default_rng(0), 300
    )
    payout, forgiving = (
        pay(rows, valid, precision=0.9, tolerance=0.03, redraws=False, invented=screened)
        for screened in (True, False)
    )
    assert takings(forgiving, "cherry") > 0.15
    assert takings(payout, "cherry") < 0.02
    assert payout.shares.value.sum() == pytest.approx(forgiving.shares.value.sum())
    assert "each other's harm" in " ".join(payout.notes)
    payout.write(tmp_path)
    best = payout.shares.charged.idxmax()
    assert "other small accounts" in (tmp_path / statement_path(best)).read_text()


def test_honest_small_accounts_are_not_netted(honest):
    values = honest.result.values.to_numpy()
    totals, sizes = np.r_[values[:100], values[100:].sum()][None], np.r_[np.ones(100), 200]
    assert (totals < 0).any()
    np.testing.assert_array_equal(netted(totals, sizes), totals)
