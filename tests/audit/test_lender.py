"""The audit stage on what a lender has: outcomes for the approved alone, or only decisions."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate
from lightgbm import LGBMClassifier
from pydantic import ValidationError
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, precision_score

from dataworth import influence
from dataworth.audit.records import AuditRecord
from dataworth.models.columns import input_names
from dataworth.models.fitted import load_model
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.stages.audit import audit
from dataworth.report.audit import audit_findings
from dataworth.services.mlflow_models import save_model
from dataworth.settings.root import Settings
from dataworth.tables.table import read_dataset, write_dataset

INPUTS = ["debt", "income", "zone"]


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 1500
    race = rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])
    table = pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(n)],
            "race": race,
            "income": rng.normal(size=n).round(1),
            "debt": rng.normal(size=n).round(1),
            "zone": np.where(rng.random(n) < 0.9, race != "a", race == "a").astype(float),
        }
    )
    merit = table.income - table.debt - 1.5 * table.zone + rng.normal(size=n)
    return table.assign(repaid=(merit > 0).astype(int))


@pytest.fixture(scope="module")
def lender(people, tmp_path_factory):
    model = LGBMClassifier(n_estimators=10, learning_rate=0.5, verbose=-1, n_jobs=1)
    model.fit(people[INPUTS], people.repaid)
    path = tmp_path_factory.mktemp("model") / "model.txt"
    model.booster_.save_model(path)
    return model, {"uri": str(path)}


def audited(table, folder, model=None, data=None, **settings):
    table.to_csv(folder / "people.csv", index=False)
    target = "repaid" if "repaid" in table else None
    sections = {
        "data": {"train": folder / "people.csv", "target": target, "id": "id", **(data or {})},
        "model": model or {},
        "valuation": {"methods": []},
        "audit": {"protected": "race", "reasons_seconds": 0, "explain": 1, **settings},
        "output": {"folder": folder / "out"},
        "compute": {"workers": 1},
    }
    plan = make_plan(Settings.model_validate(sections))
    write_dataset(checked_dataset(plan), folder / "dataset")
    outcome = audit(Run(plan.settings, read_dataset(folder / "dataset")), folder)
    return AuditRecord.model_validate(json.loads((folder / "audit.json").read_bytes())), outcome


def rates(record):
    return {rate.group: rate.rate for rate in record.groups[0].rates}


@pytest.mark.parametrize("labels", ["of the approved", "empty", "no column"])
def test_everyone_with_inputs_is_audited(people, lender, tmp_path, labels):
    approved = pd.Series(lender[0].predict(people[INPUTS]) == 1)
    table = people.assign(repaid=people.repaid.where(approved & (labels != "empty")))
    table = table.drop(columns="repaid") if labels == "no column" else table
    record, outcome = audited(table, tmp_path, lender[1], min_ratio=0.8)
    assert record.rows == len(people)
    assert rates(record) == pytest.approx(approved.groupby(people.race).mean().to_dict())
    assert bool(record.groups[0].errors) == (labels == "of the approved")
    findings = [found.detail for found in audit_findings(record) if "four fifths" in found.detail]
    for text in (outcome.gate, *findings, *set(outcome.summary) & set(findings)):
        assert "“b” (" in text and "“c” (" in text
    assert len(findings) == 1 and findings[0] in outcome.summary


def test_a_target_is_needed_unless_decisions_are_given():
    with pytest.raises(ValidationError, match=r"data\.target is missing"):
        Settings.model_validate({"data": {"train": "people.csv"}})


def test_error_rates_are_fairlearns_and_say_whether_the_rows_were_seen(people, lender, tmp_path):
    model, uri = lender
    record, outcome = audited(people, tmp_path, uri, min_ratio=0.2)
    assert not record.judged.held_out and "may have been trained" in record.judged.text
    assert outcome.gate is None
    metrics = {
        "accuracy": accuracy_score,
        "precision": precision_score,
        "true_positive_rate": true_positive_rate,
        "false_positive_rate": false_positive_rate,
    }
    expected = MetricFrame(
        metrics=metrics,
        y_true=people.repaid,
        y_pred=model.predict(people[INPUTS]),
        sensitive_features=people.race,
    ).by_group
    assert len(record.groups[0].errors) == 3
    for errors in record.groups[0].errors:
        for name in metrics:
            share = getattr(errors, name)
            assert share.low < share.value == pytest.approx(expected.loc[errors.group, name])
        own = people[people.race == errors.group]
        curve = calibration_curve(own.repaid, model.predict_proba(own[INPUTS])[:, 1])
        found = [(each.observed.value, each.predicted) for each in errors.calibration_bins]
        np.testing.assert_allclose(np.transpose(found), curve)


def test_an_outside_model_is_scored_on_test_rows_that_are_given(people, lender, tmp_path):
    # The saved model knows its classes as 0 and 1.
    named = people.assign(repaid=people.repaid.map({0: "lost", 1: "back"}))
    test = named[1000:]
    test.to_csv(tmp_path / "test.csv", index=False)
    data = {"test": tmp_path / "test.csv"}
    record, outcome = audited(
        named[:1000], tmp_path, lender[1], data, repair=True, good_label="back"
    )
    assert record.judged.held_out and record.judged.rows == len(test)
    assert record.repair.score_before == pytest.approx(
        lender[0].score(test[INPUTS], people.repaid[1000:])
    )
    assert len(record.alternatives) == 4 and record.groups[0].errors[0].calibration
    save_model(outcome.models["repaired_model"], tmp_path / "repaired")
    repaired = load_model(tmp_path / "repaired")
    approved = repaired.predict(test[input_names(repaired)])
    assert approved.mean() == pytest.approx(lender[0].predict(test[INPUTS]).mean(), abs=0.01)


def test_a_repair_approves_as_many_of_all_who_applied(people, lender, tmp_path):
    approved = lender[0].predict(people[INPUTS]) == 1
    table = people.assign(repaid=people.repaid.where(approved))
    record, outcome = audited(table, tmp_path, lender[1], repair=True)
    repaired = outcome.models["repaired_model"]
    after = repaired.predict(people[input_names(repaired)])
    assert after.mean() == pytest.approx(approved.mean(), abs=0.06)
    assert record.repair.score_before is None and record.repair.widest_before > 0.2


def test_what_widens_a_gap_is_no_repair(people, tmp_path):
    # The zone makes up for a lower income, so without it the groups part.
    table = people.assign(income=(people.income - 0.6 * people.zone).round(1))
    table["repaid"] = (people.income - people.debt > 0).astype(int)
    record, outcome = audited(table, tmp_path, data={"exclude": "race"}, repair=True)
    held, refitted = record.alternatives[:2]
    for each in (held, refitted):
        assert not each.violations and "widens the gap" in each.faults[0]
    assert record.repair is None or not any(gap.widened for gap in record.repair.disparities)
    assert ("repaired_model" in outcome.models) == (record.repair is not None)


def test_logged_decisions_give_the_rates_and_a_stand_in_the_influence(people, tmp_path):
    approved = (people.income > 0) & (people.race != "c")
    table = people.drop(columns="repaid").assign(status=np.where(approved, "Approved", "denied"))
    settings = {"decision": "Status", "favourable": "approved", "reasons_seconds": 60}
    record, outcome = audited(table, tmp_path, enforce=True, **settings)
    assert rates(record) == pytest.approx(approved.groupby(people.race).mean().to_dict())
    assert record.model == "stand-in" and record.inputs == ["income", "race"]
    assert [use.kind for use in record.violations] == ["explicit"] and "stand-in" in outcome.gate
    reasons = pd.read_csv(tmp_path / "reasons.csv")
    assert list(reasons.row_id) == list(people.id[~approved])
    assert reasons.note.str.contains("stand-in").all()


@pytest.mark.parametrize("good", [1, 0])
@pytest.mark.parametrize("all_known", [True, False])
def test_a_label_of_one_is_not_good_where_the_log_says_otherwise(people, tmp_path, good, all_known):
    # Few are approved, and most would repay.
    merit = (people.income - people.debt)[:400]
    label = (((merit > -1.5) == good) * 1).mask(merit.index % 20 == 0, 1 - good)
    table = people[:400].assign(granted=np.where(merit > 0.5, "yes", "no"))
    table["repaid"] = label.where((merit > 0.5) | all_known)
    record, _ = audited(table, tmp_path, decision="granted", explain=0)
    assert bool(record.judged) == bool(good) != any("good_label" in note for note in record.notes)


def test_reasons_are_the_models_in_the_users_words(people, lender, tmp_path):
    model, uri = lender
    denied = model.predict(people[INPUTS]) == 0
    overruled = np.flatnonzero(~denied)[0]
    table = people.assign(granted=np.where(denied | (people.index == overruled), "no", "yes"))
    settings = {"decision": "granted", "wording": {"Debt": "=Amount owed"}, "reasons_seconds": 60}
    record, _ = audited(table, tmp_path, uri, **settings)
    assert record.decision.agreement == pytest.approx(1 - 1 / len(people))
    reasons = pd.read_csv(tmp_path / "reasons.csv", index_col="row_id")
    assert list(reasons.index) == list(people.id[table.granted == "no"])
    assert pd.isna(reasons.reason_1[people.id[overruled]])
    some = people[denied][:20]
    exact = influence(model, people[INPUTS], rows=some[INPUTS], precision=0).values
    named = exact.idxmin(axis=1).replace("debt", "'=Amount owed")
    assert list(reasons.reason_1[some.id]) == list(named)
    np.testing.assert_allclose(reasons.points_1[some.id], -100 * exact.min(axis=1), atol=3)
