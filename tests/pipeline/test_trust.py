"""`verify` and `explain` may be given someone else's folder."""

import json
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth.base.errors import InputError
from dataworth.cli.main import app
from dataworth.pipeline.context import published_settings

THEIR_MODULE = """
from pathlib import Path
from sklearn.linear_model import LogisticRegression as Model
Path(__file__).with_name("imported").touch()
"""


@pytest.fixture
def folder_with(tmp_path, monkeypatch):
    """A real run's folder, with other model settings."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")

    def edit(**model):
        record = json.loads((tmp_path / "out" / "run.json").read_text())
        record["settings"]["model"] |= model
        if "uri" in model:
            record["settings"]["valuation"]["methods"] = []
        (tmp_path / "out" / "run.json").write_text(json.dumps(record))
        return tmp_path / "out"

    return edit


@pytest.mark.parametrize(
    "model",
    [
        {"name": "theirs.Model"},
        {"name": "theirs:make"},
        {"name": "sklearn.datasets.load_iris"},
        {"name": "sklearn.base.np.ndarray"},
        {"name": "sklearn.svm.tests.test_svm.SVC"},
        {"name": "xgboost.core.os:XGBClassifier"},
        {"name": "sklearn.pipeline.Pipeline", "params": {"memory": "cache"}},
        {"name": "catboost.CatBoostClassifier", "params": {"train_dir": "elsewhere"}},
        {"name": "lightgbm.LGBMClassifier", "params": {"boosting_type": "gbdt num_machines=2"}},
        {"params": {"estimator": {"name": "theirs.Model"}}},
        {"uri": "models/model"},
    ],
    ids=str,
)
def test_a_folder_that_names_code_is_refused(folder_with, model):
    out = folder_with(**model)
    with pytest.raises(InputError, match="add --trust"):
        published_settings(out)
    assert published_settings(out, trust=True).model.name == model.get("name")


@pytest.mark.parametrize(
    "model",
    [
        {"name": "forest", "params": {"class_weight": {"a b.c": 2}, "max_features": "sqrt"}},
        {"name": "sklearn.svm.SVC", "params": {"C": 0.5, "kernel": "rbf"}},
        {"name": "xgboost.sklearn.XGBClassifier", "params": {"objective": "binary:logistic"}},
        {"name": "lightgbm:LGBMClassifier", "params": {"importance_type": "gain"}},
        {"name": "catboost.CatBoostRegressor", "params": {"loss_function": "Quantile:alpha=0.3"}},
    ],
    ids=str,
)
def test_presets_and_the_libraries_estimators_need_no_trust(folder_with, model):
    assert published_settings(folder_with(**model)).model.params == model["params"]


def test_their_module_is_imported_only_with_trust(folder_with, tmp_path, monkeypatch):
    out = folder_with(name="their_module.Model", params={"max_iter": 1000})
    (tmp_path / "their_module.py").write_text(THEIR_MODULE)
    monkeypatch.chdir(tmp_path)
    explain = ["explain", pd.read_csv("test.csv").id[0], "--out", str(out)]
    for command in (explain, ["verify", str(out)]):
        assert "add --trust" in str(CliRunner().invoke(app, command).exception)
    assert not Path("imported").exists() and str(tmp_path) not in sys.path
    assert CliRunner().invoke(app, [*explain, "--trust"]).exit_code == 0
    assert Path("imported").exists()


def test_a_moved_folder_is_opened_where_it_is(folder_with, tmp_path):
    moved = folder_with().rename(tmp_path / "moved")
    assert published_settings(moved).output.store_folder == moved / ".dataworth"
