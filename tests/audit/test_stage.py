"""The audit stage and `dataworth explain`, on the sample's validation rows."""

import json
from dataclasses import replace
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from dataworth import InputError
from dataworth.base.files import write_json
from dataworth.cli.explain import explain
from dataworth.pipeline.context import Run
from dataworth.pipeline.stages.audit import audit
from dataworth.settings.root import Settings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.table import write_dataset

SAMPLE = Path(__file__).parents[2] / "data" / "valid.csv"


def make_run(path=SAMPLE, **sections):
    data = {"train": path, "target": "income", "id": "id"}
    settings = Settings.model_validate({"data": data, **sections})
    return Run(settings, load_dataset(settings.data, seed=0))


def test_the_stage_writes_its_report_and_then_fails_the_gate(tmp_path):
    run = make_run(audit={"protected": ["sex"], "enforce": True, "repair": True})
    outcome = audit(run, tmp_path)
    violations = json.loads((tmp_path / "audit.json").read_text())["violations"]
    assert ("proxy", ["relationship"]) in [(each["kind"], each["inputs"]) for each in violations]
    assert f"{len(violations)} violations" in outcome.gate
    assert "relationship" in outcome.models["repaired_model"].reference


def test_a_model_logged_elsewhere_is_audited_on_its_own_columns(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/unused.db")
    table = pd.read_csv(SAMPLE)
    model = make_pipeline(TableEncoder(), LogisticRegression())
    model.fit(table[["sex", "education_num", "age"]], table.income)
    mlflow.sklearn.save_model(
        model, tmp_path / "model", serialization_format="cloudpickle", pip_requirements=[]
    )
    run = make_run(
        model={"uri": str(tmp_path / "model")},
        valuation={"methods": []},
        audit={"protected": "sex"},
    )
    audit(run, tmp_path)
    record = json.loads((tmp_path / "audit.json").read_text())
    assert record["inputs"] == ["sex", "education_num", "age"]
    assert record["decision"]["rate"] == pytest.approx((model.predict(table) == ">50K").mean())
    assert [each["kind"] for each in record["violations"]] == ["explicit"]


@pytest.mark.filterwarnings("ignore::UserWarning:mlflow")
def test_a_logged_python_function_is_never_sent_to_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/unused.db")

    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return (model_input.age > 40) & (model_input.relationship == "Husband")

    signature = mlflow.models.infer_signature(pd.read_csv(SAMPLE)[["relationship", "age"]])
    mlflow.pyfunc.save_model(
        tmp_path / "model", python_model=Rule(), signature=signature, pip_requirements=[]
    )
    run = make_run(
        model={"uri": str(tmp_path / "model")},
        valuation={"methods": []},
        audit={"protected": "sex"},
    )
    run = replace(run, engines=lambda label: pytest.fail("sent to the workers"))
    audit(run, tmp_path)
    violations = json.loads((tmp_path / "audit.json").read_text())["violations"]
    assert [each["inputs"] for each in violations] == [["relationship"]]


def test_explain_prints_the_factors_and_writes_a_page_inside_the_folder(tmp_path, capsys):
    table = pd.read_csv(SAMPLE)
    table.loc[0, "id"] = "../Ann"
    table.to_csv(tmp_path / "people.csv", index=False)
    run, out = make_run(tmp_path / "people.csv"), tmp_path / "out"
    write_dataset(run.dataset, out / "dataset")
    write_json(
        out / "run.json",
        {"format": 1, "base": ".", "settings": run.settings.model_dump(mode="json")},
    )
    explain("../Ann", out)
    printed = capsys.readouterr().out
    assert f"Decision for ../Ann: {run.model.predict(table[:1])[0]}" in printed
    assert f"marital_status = {table.marital_status[0]}" in printed
    (page,) = (out / "explanations").iterdir()
    assert f"age = {table.age[0]}" in page.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="No row has the id 'Bob'"):
        explain("Bob", out)
