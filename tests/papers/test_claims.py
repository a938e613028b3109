import numpy as np
import pandas as pd
import pytest
from scipy import stats

from papers.claims import Claim, at, lead, mean_of
from papers.points import interval, points


def judge(by_seed, **bounds):
    table = pd.concat(points("c", "s", [0], [y]).assign(seed=i) for i, y in enumerate(by_seed))
    return Claim("It is so", "y", mean_of("c", "s"), **bounds).judge(table)


def test_the_interval_is_students():
    sample = np.random.default_rng(0).normal(3, 2, 8)
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert interval(sample) == pytest.approx((sample.mean(), expected.low, expected.high))


@pytest.mark.parametrize(
    ("bounds", "status"),
    [
        ({"above": 0}, "holds"),
        ({"below": 4}, "holds"),
        ({"above": 0, "below": 4}, "holds"),
        ({"above": 1.5}, "not shown"),
        ({"above": 0, "below": 2.5}, "not shown"),
        ({"above": 2.5}, "not shown"),
        ({"above": 4}, "contradicted"),
        ({"below": 0}, "contradicted"),
    ],
)
def test_a_claim_holds_only_if_its_whole_interval_passes(bounds, status):
    record = judge([1, 2, 2, 3], **bounds)
    assert record["measured"] == {"mean": 2, "low": 0.7008, "high": 3.299, "seeds": 4}
    assert record["status"] == status
    assert record["holds"] is (status == "holds")


def test_no_difference_is_not_a_lead():
    assert judge([0, 0, 0], above=0)["holds"] is False
    assert judge([0, 0, 0], below=0)["holds"] is False


def test_a_seed_without_a_number_is_not_dropped():
    record = judge([5, 5.1, 5.2, np.nan], above=0)
    assert (record["holds"], record["status"]) == (False, "not shown")
    assert record["measured"]["mean"] is None


def test_curves_are_compared_within_each_seed():
    table = pd.concat(
        points("c", name, [0, 1], [level + gap, level + 3 * gap]).assign(seed=level)
        for level in (0, 100, 200)
        for name, gap in (("ours", 1), ("theirs", 0))
    )
    record = Claim("Ours leads", "y", lead("c", "ours", "theirs"), above=0).judge(table)
    assert record["holds"] and record["measured"]["low"] == 2


def test_a_misspelt_series_is_an_error():
    with pytest.raises(KeyError):
        at("c", "typo", 0)(points("c", "s", [0], [1]))
