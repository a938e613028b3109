"""Groups, their rates, and their association with inputs."""

import numpy as np
import pandas as pd
import pytest

from dataworth import InputError
from dataworth.audit.association import PRIOR_WEIGHTS, Associations
from dataworth.audit.groups import cross, protected_groups
from dataworth.audit.rates import rates_by_group


def association(groups, **columns):
    return Associations(pd.DataFrame(columns), pd.Categorical(groups)).of(tuple(columns))


def test_rates_have_counts_and_ratios_and_judge_no_small_group():
    groups = pd.Categorical(["a"] * 100 + ["b"] * 50 + ["c"] * 40 + ["few"] * 3 + [None] * 7)
    favoured = np.zeros(200, bool)
    favoured[:50] = favoured[100:120] = favoured[190:] = True
    a, b, c, few = rates_by_group(favoured, groups, min_group=30)
    assert (a.rate, a.ratio, b.count, b.favourable) == (0.5, 1, 50, 20)
    assert (a.low, a.high) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert b.ratio == 0.8 and not b.below_four_fifths
    assert c.ratio == c.ratio_low == 0 < c.ratio_high and c.below_four_fifths
    assert few.too_small and few.rate is None and few.ratio is None
    nobody = rates_by_group(np.zeros(200, bool), groups, 30)
    assert [rate.ratio for rate in nobody] == [None] * 4


def test_the_interval_of_a_ratio_covers():
    rng, groups = np.random.default_rng(0), pd.Categorical(["a"] * 200 + ["b"] * 60)
    chances = np.where(groups == "a", 0.6, 0.3)
    found = [rates_by_group(rng.random(260) < chances, groups, 30)[1] for _ in range(400)]
    assert 0.92 < np.mean([rate.ratio_low < 0.5 < rate.ratio_high for rate in found]) < 0.98


def test_amounts_are_banded_and_groups_are_crossed():
    ages = pd.Series([*range(20, 60), np.nan], name="age")
    assert protected_groups(ages).value_counts().tolist() == [10] * 4
    banded = protected_groups(ages, [40])
    assert banded.value_counts().to_dict() == {"under 40": 20, "40 and over": 20}
    crossed = cross(banded, protected_groups(pd.Series([1.0, 2.0] * 20 + [1.0])))
    assert crossed[0] == "under 40 × 1" and len(crossed.categories) == 4 and pd.isna(crossed[40])
    assert len(protected_groups(pd.Series([0] * 900 + list(range(100)))).categories) == 2
    with pytest.raises(InputError, match="'name' has 500 groups"):
        protected_groups(pd.Series(map(str, range(500)), name="name"))


def test_association_is_the_entropy_explained_on_held_out_rows():
    rng = np.random.default_rng(0)
    town = rng.integers(12, size=300)
    inside = rng.random(300) < town / 12
    share, losses = inside.mean(), []
    for weight in PRIOR_WEIGHTS:
        others = [np.delete(inside, row)[np.delete(town, row) == town[row]] for row in range(300)]
        chance = np.array([(o.sum() + weight * share) / (len(o) + weight) for o in others])
        losses.append(-np.log(np.where(inside, chance, 1 - chance)).mean())
    entropy = -np.log(np.where(inside, share, 1 - share)).mean()
    assert association(inside, town=town.astype(str)).share == pytest.approx(
        1 - min(losses) / entropy
    )


@pytest.mark.parametrize("kind", [str, int])
@pytest.mark.parametrize("n_rows", [1000, 8000])
def test_a_postcode_of_500_levels_reveals_a_small_group(kind, n_rows):
    postcode = np.random.default_rng(0).integers(500, size=n_rows)
    groups = np.where(
        postcode % 40 == 7, "small", np.random.default_rng(1).choice(["a", "b"], n_rows)
    )
    found = association(groups, postcode=postcode.astype(kind))
    assert found.group == "small" and found.share > 0.6


def test_ids_and_noise_reveal_nothing():
    rng = np.random.default_rng(0)
    groups = np.repeat(["a", "b", "c", "d"], [600, 390, 8, 2])
    assert association(groups, id=np.arange(1000)).share == 0
    assert association(groups, id=np.arange(1000).astype(str)).share == 0
    for _ in range(30):
        noise = {"x": rng.normal(size=1000), "code": rng.integers(200, size=1000).astype(str)}
        assert association(groups, **noise).share < 0.02
        assert association(groups, code=noise["code"]).share < 0.02
