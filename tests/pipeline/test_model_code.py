"""Which code a model stands on: what makes a new run, and what a logged model takes along."""

import sys

import mlflow.sklearn
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth.cli.main import app
from dataworth.pipeline.context import Run
from dataworth.pipeline.model_identity import model_identity
from dataworth.pipeline.plan import make_plan
from dataworth.services.mlflow_models import save_model
from dataworth.tables.dataset import load_dataset

MODULES = {
    "shop/__init__.py": "",
    "shop/model.py": """
import importlib
import shop_library
from sklearn.linear_model import LogisticRegression
from . import near
from .parts.deep import DEPTH

class Model(LogisticRegression):
    def later(self):
        import shop_lazy
        importlib.import_module("shop_by_name")
""",
    "shop/near.py": "from shop import model",
    "shop/parts/deep.py": "DEPTH = 1",
    "shop_lazy.py": "",
    "shop_by_name.py": "",
    "site-packages/shop_library.py": "",
    "site-packages/shop_library-1.0.dist-info/METADATA": "Name: shop_library\nVersion: 1.0\n"
    "Requires-Dist: shop-engine>=1\n",
    "site-packages/shop_engine-1.0.dist-info/METADATA": "Name: shop-engine\nVersion: 1.0\n",
}


@pytest.fixture
def modules(tmp_path, monkeypatch):
    for name, text in (MODULES | {"shop/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    yield tmp_path
    forget_modules()


def forget_modules():
    for name in [name for name in sys.modules if name.startswith("shop")]:
        del sys.modules[name]


def edit(path):
    text = path.read_text()
    path.write_text(text.replace("1.0", "1.1") if path.name == "METADATA" else f"{text}\n# edited")


def test_each_module_and_release_behind_a_model_makes_a_new_run(local_job, modules):
    def key():
        return make_plan(local_job.settings({"model.name": "shop.model:Model"})).steps["train"].key

    keys = [key()]
    edit(modules / "shop/unused.py")
    (local_job.data / "valid.csv").touch()
    assert key() == keys[0]
    for name in MODULES.keys() - {"site-packages/shop_library.py"}:
        edit(modules / name)
        assert key() not in keys, name
        keys.append(key())
    assert "shop" not in sys.modules

    for computed in ("__import__('shop.' + name)", "sys.path.append('lib')"):
        (modules / "shop_lazy.py").write_text(computed)
        before = key()
        edit(modules / "shop/unused.py")
        assert key() != before


@pytest.mark.parametrize("name", ["lightgbm", "lightgbm.LGBMClassifier"])
def test_a_librarys_release_makes_a_new_run(local_job, modules, name):
    before = model_identity(local_job.settings({"model.name": name}))
    (modules / "lightgbm-99.dist-info").mkdir()
    (modules / "lightgbm-99.dist-info" / "METADATA").write_text("Name: lightgbm\nVersion: 99\n")
    assert model_identity(local_job.settings({"model.name": name})) != before


def test_the_stamp_that_dvc_watches_covers_the_models_modules(modules, monkeypatch):
    monkeypatch.chdir(modules)
    monkeypatch.setenv("DVC_ROOT", str(modules))
    params = "{data: {train: rows.csv, target: y}, model: {name: shop.model.Model}}"
    (modules / "params.yaml").write_text(params)
    before = CliRunner().invoke(app, ["--version"]).output
    edit(modules / "shop_lazy.py")
    assert CliRunner().invoke(app, ["--version"]).output != before


def test_a_logged_model_takes_the_users_modules_along(local_job, modules, tmp_path_factory):
    from shop.model import Model

    rows, saved = np.arange(6.0)[:, None], tmp_path_factory.mktemp("saved") / "model"
    model = Model().fit(rows, [0, 0, 0, 1, 1, 1])
    save_model(model, saved)
    assert "shop_library==1.0" in (saved / "requirements.txt").read_text()
    settings = local_job.settings({"model.uri": str(saved), "valuation.methods": []})
    before = model_identity(settings)
    assert model_identity(settings) == before
    sys.path.remove(str(modules))
    forget_modules()
    assert type(mlflow.sklearn.load_model(saved)).__module__ == "shop.model"
    assert sys.modules["shop.model"].__file__.startswith(str(saved))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("xgboost", {"n_estimators": 3}),
        ("lightgbm", {"n_estimators": 3, "min_child_samples": 5}),
        ("catboost", {"iterations": 3}),
    ],
)
def test_boosted_models_are_logged_with_their_library_and_load_again(local_job, name, params):
    settings = local_job.settings({"model.name": name, "model.params": params})
    model, saved = Run(settings, load_dataset(settings.data, 0)).model, local_job.out
    save_model(model, saved)
    assert name in (saved / "requirements.txt").read_text()
    rows = pd.read_csv(local_job.data / "test.csv")
    loaded = mlflow.sklearn.load_model(saved)
    assert loaded.predict_proba(rows) == pytest.approx(model.predict_proba(rows))
    served = mlflow.pyfunc.load_model(saved).predict(rows)
    assert set(served) == {"yes", "no"} and list(served) == list(model.predict(rows))
