"""Whole audits, on data in which the uses of a protected attribute are planted."""

import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from dataworth import InputError, influence
from dataworth.audit.checks import check
from dataworth.audit.explanation import SingleExplanation, explain_row
from dataworth.audit.page import explanation_lines, explanation_page
from dataworth.audit.run import run_audit
from dataworth.audit.summary import gate, metrics
from dataworth.compute.engine import local_engine
from dataworth.models.presets import make_model
from dataworth.services.mlflow_models import save_model
from dataworth.settings.audit import AuditSettings
from dataworth.settings.data import DataSettings
from dataworth.settings.root import Settings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.encoder import TableEncoder


def load(table, folder, **settings):
    table.to_csv(folder / "people.csv", index=False)
    data = DataSettings(train=folder / "people.csv", target="hired", id="id", **settings)
    return load_dataset(data, seed=0)


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 2000
    woman, left = rng.random((2, n)) < 0.5
    table = pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(n)],
            "sex": np.where(woman, "f", "m"),
            "region": rng.choice(["north", "south", "isle", None], n, p=[0.5, 0.44, 0.01, 0.05]),
            "club": np.where(woman ^ (rng.random(n) < 0.1), "netball", "<b>rugby</b>"),
            "height": rng.normal(175 - 12 * woman, 6).round(1),
            "skill": rng.normal(size=n).round(3),
            "left": left.astype(int),
            "right": (left ^ woman).astype(int),
        }
    )
    return table.assign(hired=(table.skill - 1.5 * woman + rng.normal(size=n) > 0).astype(int))


@pytest.fixture(scope="module")
def dataset(table, tmp_path_factory):
    return load(table, tmp_path_factory.mktemp("people"))


def by_club(X):
    return X.skill > (X.club == "netball")


def audit(model, dataset, unfitted=None, **settings):
    quick = {"protected": ["sex"], "precision": 0.02, "reasons_seconds": 0, "explain": 0}
    settings = AuditSettings(**quick | settings)
    found = run_audit(model, dataset, settings, local_engine(1), unfitted=unfitted)
    json.dumps(found.record.model_dump(), allow_nan=False)
    return found


def uses(findings):
    return [(finding.kind, finding.protected, *finding.inputs) for finding in findings]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda X: X.skill > 0, []),
        (lambda X: X.skill > (X.sex == "f"), [("explicit", "sex", "sex")]),
        (by_club, [("proxy", "sex", "club")]),
        (lambda X: X.skill > (X.left ^ X.right), [("proxy", "sex", "left", "right")]),
        (lambda X: X.skill > X.left, []),
        # Height changes too few decisions alone, and does not become a proxy by joining skill.
        (lambda X: X.skill + X.height / 1500 > 0, []),
    ],
)
def test_only_columns_that_are_associated_and_influential_are_flagged(dataset, model, expected):
    record = audit(model, dataset, enforce=True).record
    assert uses(record.violations) == expected
    assert bool(gate(record)) == bool(expected)
    associations = {each.input: each.association for each in record.groups[0].associations}
    assert associations["height"] > 0.3 and associations["skill"] == 0


def test_a_withheld_attribute_is_still_audited(table, tmp_path):
    dataset = load(table, tmp_path, exclude=["sex"])
    record = audit(by_club, dataset, protected=["Sex", "region"]).record
    assert "sex" not in record.inputs
    assert uses(record.violations) == [("proxy", "sex", "club")]
    sex, region = record.groups
    rates = by_club(table).groupby(table.sex).mean()
    assert {rate.group: rate.rate for rate in sex.rates} == pytest.approx(rates.to_dict())
    women = sex.drivers[0]
    assert women.group == "f" and women.disparity[0].input == "club"
    assert sum(each.value for each in women.disparity) == pytest.approx(rates.f - rates.m)
    assert region.unknown == record.crossed[0].unknown == table.region.isna().sum()
    assert [rate.group for rate in region.rates if rate.too_small] == ["isle"]
    assert {driver.group for driver in region.drivers} == {"north", "south"}
    assert len(record.crossed[0].rates) == 6


def test_an_exception_excuses_its_own_purpose_and_inputs_only(dataset):
    def model(X):
        return X.skill + X.height / 10 - 17 > (X.club == "netball")

    exceptions = [{"purpose": "coaching", "inputs": "club", "reason": "Coaches must have played."}]
    record = audit(model, dataset, purpose="coaching", exceptions=exceptions).record
    assert uses(record.violations) == [("proxy", "sex", "height")]
    assert record.excused[0].reason == "Coaches must have played."
    other = audit(model, dataset, purpose="lending", exceptions=exceptions).record
    assert len(other.violations) == 2 and "does not apply" in other.notes[0]
    with pytest.raises(ValidationError, match="reason"):
        AuditSettings(exceptions=[{"purpose": "coaching", "inputs": "club", "reason": " "}])
    with pytest.raises(ValidationError, match=r"audit\.protected"):
        AuditSettings(enforce=True)


def test_repair_ends_the_violations_and_survives_mlflow(dataset, tmp_path):
    model = make_pipeline(TableEncoder(), LogisticRegression())
    model.fit(dataset.train.features, dataset.train.labels)
    found = audit(model, dataset, make_pipeline(TableEncoder(), LogisticRegression()), repair=True)
    repair, (X, y) = found.record.repair, (dataset.test.features, dataset.test.labels)
    assert "sex" in repair.held and "skill" not in repair.held and not repair.violations
    for moment, predictor in (("before", model), ("after", found.repaired)):
        hired = predictor.predict(X)
        assert getattr(repair, f"score_{moment}") == pytest.approx((hired == y).mean())
        gap = hired[X.sex == "f"].mean() - hired[X.sex == "m"].mean()
        assert getattr(repair.disparities[0], moment) == pytest.approx(gap)
        assert hired.mean() == pytest.approx(model.predict(X).mean(), abs=0.005)
    assert len(found.record.alternatives) == 4
    logged = metrics(found.record)
    assert logged["widest_gap_after_repair"] < 0.1 < 0.3 < logged["widest_gap_before_repair"]
    save_model(found.repaired, tmp_path / "model")
    values = influence(tmp_path / "model", X, rows=X[:5]).values
    pd.testing.assert_frame_equal(values, influence(found.repaired, X, rows=X[:5]).values)
    with pytest.raises(InputError, match="No MLflow model"):
        influence(tmp_path / "nothing", X, rows=X[:5])


def test_repair_also_holds_a_proxy_that_the_first_repair_sets_loose(dataset):
    usual = dataset.train.features.sex.mode()[0]

    def model(X):
        # Height counts for one sex only, so holding sex there doubles its influence.
        return X.skill + (X.sex == usual) * (0.5 + (X.height - 169) / 50) > 0.5

    record = audit(model, dataset, repair=True, influence_threshold=0.06, min_group=1500).record
    assert uses(record.violations) == [("explicit", "sex", "sex")]
    (held,) = record.alternatives
    assert list(held.held) == ["height", "sex"] and not held.violations


def test_the_gap_is_traced_to_the_provider_that_causes_it(table, tmp_path):
    table = table[:1500].assign(source=np.tile(["fair", "just", "biased"], 500))
    penalty = 9 * ((table.source == "biased") & (table.sex == "f"))
    table = table[["id", "sex", "skill", "source"]].assign(
        hired=(table.skill > penalty).astype(int)
    )
    dataset = load(table, tmp_path, provider="source")
    unfitted = make_model("logistic", "classification", {}, dataset.valid.features)
    model = make_model("logistic", "classification", {}, dataset.valid.features)
    model.fit(dataset.train.features, dataset.train.labels)
    settings = AuditSettings(
        protected=["sex"], gap={"protected": "sex", "group": "f", "precision": 0.5}
    )
    found = run_audit(model, dataset, settings, local_engine(), unfitted=unfitted)
    json.dumps(found.record.model_dump(), allow_nan=False)
    gap = found.record.gap
    assert gap.gap < -0.1 and found.gap_values.value.sum() == pytest.approx(gap.gap)
    worst = gap.providers[0]
    assert worst.provider == "biased" and worst.test_gap > gap.test_gap + 0.1
    step = gap.removal[2]
    assert step.test_gap > step.random_gap + 0.05


def test_amounts_and_many_classes_state_what_was_assumed(dataset):
    decision = audit(lambda X: 1000 * X.skill + 50_000, dataset).record.decision
    assert decision.rate == pytest.approx(0.5, abs=0.01) and "median" in decision.text
    for sign in (1, -1):
        # Most predictions are equal, so the median itself would divide nobody.
        capped = audit(lambda X, sign=sign: sign * 1000.0 * X.skill.clip(0.5), dataset).record
        assert min(capped.decision.rate, 1 - capped.decision.rate) == pytest.approx(0.3, abs=0.03)
    grades = audit(lambda X: np.digitize(X.skill, [0, 1]), dataset).record.decision
    assert grades.favourable == "2" and grades.assumed and "assumed" in grades.text


def test_an_explanation_is_in_the_persons_own_words(table, dataset):
    def model(X):
        return (
            X.skill + X.height / 20 + X.left + X.right + (X.sex == "f") + (X.club == "netball") > 11
        )

    person = table[
        ~model(table)
        & (table.club != "netball")
        & (table.left + table.right == 0)
        & (table.skill < -1)
    ].iloc[0]
    found = explain_row(
        model, dataset, AuditSettings(favourable=True), person.id, 0, local_engine()
    )
    assert found.decision == "False" and not found.favourable
    assert sum(factor.value < -0.01 for factor in found.factors) > len(found.reasons) == 4
    assert found.reasons[0].startswith(found.factors[-1].input + " is ")
    assert sum(factor.value for factor in found.factors) == pytest.approx(-model(table).mean())
    assert any(line.endswith("club = <b>rugby</b>") for line in explanation_lines(found))
    page = explanation_page(found, dataset.sha256)
    assert "The model predicts that hired is “False”. That goes against this person" in page
    points = found.reasons[0].removesuffix(" percentage points.").split()[-1]
    assert f">−{points}<" in page or f">−{points} <" in page
    assert "club = &lt;b&gt;rugby" in page and "<b>rugby" not in page


def test_an_explanation_says_how_many_inputs_it_leaves_out():
    factors = [{"input": f"x{n}", "held": "1", "value": n / 500, "stderr": 0} for n in range(20)]
    rule = {"favourable": "1", "threshold": None, "assumed": False, "rate": 0.5, "text": ""}
    person = {"row_id": "p", "decision": "1", "favourable": True, "rule": rule, "rows": 9}
    person["model_rate"] = 0.5
    lines = explanation_lines(SingleExplanation(**person, factors=factors, reasons=[]))
    assert "4 weaker inputs not shown." in lines
    assert "   +0.8  x4 = 1" in lines and "   +0.6  x3 = 1" not in lines


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": ["sx"]}, "did you mean 'sex'"),
        ({"favourable": "yes"}, "'yes' is not among"),
        ({"good_label": "paid"}, "No row has the label 'paid'"),
        ({"decision": "club"}, "Say which decision in 'club' is favourable"),
        ({"wording": {"clb": "Club"}}, "did you mean 'club'"),
        ({"threshold": 7}, "between 0 and 1"),
        ({"explain": ["nobody"]}, "No row has the id 'nobody'"),
        ({"protected": ["sex"], "bands": {"sex": [1]}}, "not a number"),
        ({"exceptions": [{"purpose": "p", "inputs": ["clb"], "reason": "r"}]}, "'club'"),
        ({"protected": ["sex"], "gap": {"protected": "sex", "group": "x"}}, "group 'x'"),
    ],
)
def test_settings_that_do_not_suit_the_data_are_refused_early(dataset, settings, message):
    data = {"train": "people.csv", "target": "hired"}
    with pytest.raises(InputError, match=message):
        check(Settings.model_validate({"data": data, "audit": settings}), dataset)
