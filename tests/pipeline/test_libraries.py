"""The flow with each boosting library, against brute force by that library."""

import numpy as np
import pandas as pd

from dataworth.tables.table import read_dataset
from tests.models.cases import LIBRARIES, N_ROWS, brute_force, estimator, table

WORDS = np.array(["high", "low", "middling"])
OWN_MODULE = """
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def make(**settings):
    columns = make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["income"]))
    return make_pipeline(columns, LGBMRegressor(**settings))
"""


def run(job, n_classes, changes):
    """The values found, and the rows in the order in which the pipeline fitted them."""
    X, y, X_valid, y_valid, providers = table(n_classes)
    y, y_valid = (WORDS[labels] if n_classes else labels for labels in (y, y_valid))
    weights = np.random.default_rng(0).integers(1, 5, N_ROWS)
    X.assign(y=y, seller=providers, w=weights).to_csv(job.data / "rows.csv", index=False)
    for name, rows in [("valid", slice(80)), ("test", slice(80, None))]:
        X_valid.assign(y=y_valid)[rows].to_csv(job.data / f"{name}.csv", index=False)
    data = {"train": str(job.data / "rows.csv"), "target": "y", "id": None, "provider": "seller"}
    keys = {f"data.{key}": given for key, given in data.items()}
    job.run(keys | {"data.weight": "w", "valuation.players": "providers"} | changes)
    found = pd.read_csv(job.out / "providers.csv").sort_values("provider")
    return found["tmc"].to_numpy(), read_dataset(job.out / "dataset")


def true_values(make, dataset):
    parts = []
    for rows in (dataset.train, dataset.valid):
        labels = rows.labels.to_numpy()
        labels = labels if dataset.task == "regression" else np.searchsorted(WORDS, labels)
        parts += [rows.features.astype({"region": "category"}), labels]
    return brute_force(
        lambda seen: make(),
        *parts,
        dataset.train.providers.astype(int).to_numpy(),
        lambda rows, seen: {weights_argument(make()): dataset.train.weights[rows]},
    )


def weights_argument(model):
    return f"{model.steps[-1][0]}__sample_weight" if hasattr(model, "steps") else "sample_weight"


def test_xgboost_goes_through_every_stage_with_words_weights_and_categories(job):
    changes = {"model.name": "xgboost", "model.params": LIBRARIES["xgboost"][2]}
    changes |= {"audit.enabled": True, "audit.protected": ["region"], "audit.favourable": "high"}
    found, dataset = run(job, 3, changes | {"cleaning.enabled": True, "payout.budget": 90})
    truth = true_values(lambda: estimator("xgboost", 3), dataset)
    np.testing.assert_allclose(found, truth, atol=1e-6)
    paid = pd.read_csv(job.out / "payouts.csv").sort_values("provider")["amount"]
    np.testing.assert_allclose(paid, 90 * truth / truth.sum(), atol=0.011)


def test_catboost_gets_its_categories(job):
    changes = {"model.name": "catboost", "model.params": LIBRARIES["catboost"][2]}
    found, dataset = run(job, 2, changes)
    truth = true_values(lambda: estimator("catboost", 2, dataset.train.features), dataset)
    np.testing.assert_allclose(found, truth, atol=1e-6)


def test_a_function_of_the_users_makes_the_model(job, monkeypatch):
    (job.data.parent / "pricing.py").write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(job.data.parent)
    settings = LIBRARIES["lightgbm"][2]
    found, dataset = run(job, 0, {"model.name": "pricing:make", "model.params": settings})
    from pricing import make

    np.testing.assert_allclose(found, true_values(lambda: make(**settings), dataset), atol=1e-6)
