"""What release 0.1.0 wrote must open whole in every later one. `write.py` made the archive."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth.base.hashing import file_hash
from dataworth.cli.main import app
from dataworth.market.identity import deciding_settings, payout_id
from dataworth.pipeline.context import published_settings
from dataworth.pipeline.verification import verify_payout
from dataworth.tables.dataset import load_dataset

PAYOUT_ID = "73621779422a0d8ff537"


@pytest.fixture
def project(tmp_path):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_its_payout_verifies_and_its_release_is_named(project):
    verified = CliRunner().invoke(app, ["verify", str(project / "out")])
    assert verified.exit_code == 0, verified.output
    text = " ".join(verified.output.split())
    assert PAYOUT_ID in text
    assert "made by dataworth 0.1.0 (code 274194eb8868)" in text
    assert "rows stored" not in text


def test_amounts_that_have_moved_further_are_put_down_to_the_release(project):
    paid, manifest = project / "out" / "payouts.csv", project / "out" / "manifest.json"
    before = file_hash(paid)
    paid.write_text(paid.read_text().replace("615.28", "415.28").replace("288.85", "488.85"))
    manifest.write_text(manifest.read_text().replace(before, file_hash(paid)))
    *amounts, cause = verify_payout(project / "out").differences
    assert len(amounts) == 2
    assert "a fault that was fixed after dataworth 0.1.0" in cause


def test_files_that_are_now_read_differently_give_way_to_the_stored_rows(project, monkeypatch):
    def with_a_column_less(settings, seed):
        return load_dataset(settings.model_copy(update={"exclude": ["age"]}), seed)

    monkeypatch.setattr("dataworth.pipeline.verification.load_dataset", with_a_column_less)
    verdict = verify_payout(project / "out")
    assert not verdict.differences
    assert "reads them differently" in verdict.notes[0]
    stored = project / "out" / "dataset" / "train.parquet"
    pd.read_parquet(stored).replace({"provider": {"ash": "beech"}}).to_parquet(stored)
    assert "not those that were paid for" in verify_payout(project / "out").differences[0]


def test_the_same_job_keeps_its_id(project):
    settings = published_settings(project / "out")
    dataset = load_dataset(settings.data_to_read(), settings.valuation.seed)
    assert payout_id(dataset.sha256, deciding_settings(settings, dataset)) == PAYOUT_ID


def test_its_rows_can_be_explained(project):
    row = pd.read_csv(project / "test.csv").id[0]
    explained = CliRunner().invoke(app, ["explain", row, "--out", str(project / "out")])
    assert explained.exit_code == 0, explained.output
    assert "education_num" in (project / "out" / "explanations" / f"{row}.html").read_text()


@pytest.mark.parametrize("name", ["model", "repaired_model"])
def test_its_logged_models_predict_as_they_did(project, name):
    import mlflow.sklearn

    model = mlflow.sklearn.load_model(project / "models" / name)
    expected = pd.read_csv(project / "models" / "predicted.csv")[name]
    predicted = model.predict_proba(pd.read_csv(project / "test.csv"))[:, 1]
    assert predicted == pytest.approx(expected.to_numpy(), abs=1e-9)


def test_a_rerun_with_default_methods_keeps_the_id_and_lists_what_changed(project):
    flags = "--train train --valid valid.csv --test test.csv --target income --id id --budget 1000"
    settings = "valuation.precision=0.3 payout.tolerance=0.03 payout.currency=EUR compute.workers=1"
    settings += " cleaning.enabled=false audit.enabled=false tracking.enabled=false"
    command = [Path(sys.executable).with_name("dataworth"), "run", *flags.split(), "--out", "out"]
    subprocess.run(command + [f"--set={one}" for one in settings.split()], cwd=project, check=True)
    changes, payout = (
        json.loads((project / "out" / name).read_text()) for name in ("changes.json", "payout.json")
    )
    assert payout["payout_id"] == PAYOUT_ID
    assert changes["rows"] == {"added": [], "removed": [], "edited": []}
    assert changes["settings"]["audit.enabled"] == {"before": True, "after": False}
    assert not changes["validation_changed"]
