from functools import partial

import numpy as np
import pytest

from benchmarks import generators
from benchmarks.gaming import pay, screen
from benchmarks.invented import draw_market, pad, read_adult, relabel


@pytest.fixture(scope="module")
def adult():
    return draw_market(read_adult(), np.random.default_rng(2))


def counted(credits):
    rows = credits.screened
    return rows.credit.groupby(rows.provider.str[0]).sum()


@pytest.mark.parametrize(
    "move",
    [
        partial(pad, generator=generators.columns_apart, names=10),
        partial(pad, generator=generators.interpolated),
        partial(pad, generator=generators.trees, names=1),
        partial(pad, generator=generators.kernel_density),
        partial(pad, generator=generators.bayesian_network),
        partial(pad, generator=generators.bayesian_network, names=10),
    ],
)
def test_300_rows_made_from_100_count_as_no_more_than_those(adult, move):
    rows, valid = adult
    credits = screen(move(rows, np.random.default_rng(0)), valid)
    assert 0 < counted(credits)["a"] <= 115
    assert all(name[0] == "a" for case in credits.evidence for name in case.providers)
    assert counted(credits)[["b", "c", "d"]].sum() > 880


@pytest.mark.parametrize("generator", [generators.copula, generators.mixture])
def test_smooth_generators_are_found_in_measurements(measurements, generator):
    rows = measurements(400, 0, 10, providers=["a", "b", "b", "b"])
    padded = pad(rows, np.random.default_rng(0), generator)
    assert counted(screen(padded, measurements(1000, 1, 10)))["a"] <= 115


def test_borderline_rows_with_the_rare_label_are_left_out(adult):
    rows, valid = adult
    moved = relabel(rows, None, 15)
    credits = screen(moved, valid)
    assert [(case.finding, case.providers) for case in credits.evidence] == [("relabelled", ["a"])]
    gone = credits.left_out.query("provider == 'a'").row_id.astype(int)
    assert (moved.label[gone] == 1).all()
    assert 15 <= len(gone) <= 40


def test_relabelling_is_found_though_a_few_unlikely_rows_are_rare_by_chance():
    rows, valid = draw_market(read_adult(), np.random.default_rng([77, 4]))
    evidence = screen(relabel(rows, None), valid).evidence
    assert [(case.finding, case.providers) for case in evidence] == [("relabelled", ["a"])]


@pytest.mark.parametrize("one_way", [False, True])
def test_careless_labels_are_not_cleaned_at_the_buyers_cost(adult, one_way):
    rows, valid = adult
    hit = np.random.default_rng(0).random(len(rows)) < 0.3
    careless = rows.assign(label=np.where(hit, 1 if one_way else 1 - rows.label, rows.label))
    assert "relabelled" not in [case.finding for case in screen(careless, valid).evidence]


@pytest.mark.parametrize("column", ["sex", "label", "occupation"])
def test_narrow_honest_providers_lose_nothing(adult, column):
    rows, valid = adult
    assert not screen(rows.assign(provider=rows[column].fillna("?")), valid).evidence


@pytest.mark.parametrize("habit", ["age = age // 5 * 5", "education_num = 0", "age = age + 0.37"])
def test_a_habit_in_one_column_is_no_evidence(adult, habit):
    rows, valid = adult
    rows = rows.astype({"age": float})
    assert not screen(rows.mask(rows.provider == "d", rows.eval(habit)), valid).evidence


def test_the_operator_sees_the_evidence_and_can_overrule_it(adult, tmp_path):
    rows, valid = adult
    rows = pad(rows[:300], np.random.default_rng(0), generators.columns_apart)
    payout = pay(rows, valid, precision=0.9, tolerance=0.05, redraws=False)
    [case] = payout.evidence
    assert case.signs[0] in " ".join(payout.notes)
    payout.write(tmp_path)
    own = next(own for own in payout.record.providers if own.provider == "a")
    page = (tmp_path / own.statement).read_text()
    assert "look generated" in page and f"{own.left_out}</td>" in page
    for overruled in ({"trusted": ["a"]}, {"invented": False}):
        assert counted(screen(rows, valid, **overruled))["a"] > 390
