"""A long run is announced before anything slow starts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from dataworth import InputError
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset


@pytest.mark.parametrize(
    ("changes", "is_long"),
    [
        ({"valuation.precision": 0.01}, True),
        ({"valuation.precision": 0.01, "valuation.methods": ["gradient"]}, True),
        ({"model.name": "forest"}, True),
        ({"model.name": "forest", "valuation.max_seconds": 60}, False),
        ({"valuation.players": "providers"}, False),
    ],
)
def test_a_long_run_is_announced_with_no_fit_on_all_rows(
    local_job, changes, is_long, caplog, monkeypatch
):
    rows = pd.read_csv(local_job.data / "test.csv").sample(20_000, replace=True, random_state=0)
    rows = rows.assign(id=range(1000, 21_000), luck=np.linspace(-2, 2, 20_000))
    rows.to_csv(local_job.data / "train" / "large.csv", index=False)
    fit, sizes = RandomForestClassifier.fit, [0]
    monkeypatch.setattr(
        RandomForestClassifier, "fit", lambda model, X, y: sizes.append(len(y)) or fit(model, X, y)
    )
    checked_dataset(make_plan(local_job.settings(changes | {"data.test": None})))
    assert ("will take roughly" in caplog.text) == is_long
    assert max(sizes) < len(rows) / 2


@pytest.mark.parametrize("params", [{"C": 0}, {"class_weight": "Balanced"}, {"max_iter": None}])
def test_bad_parameters_are_refused_by_the_fit_and_do_not_break_the_forecast(local_job, params):
    settings = local_job.settings({"model.params": params})
    with pytest.raises(InputError, match=next(iter(params))):
        _ = Run(settings, checked_dataset(make_plan(settings))).model


def test_the_forecast_of_a_payout_advises_nothing_that_a_payout_refuses(local_job, caplog):
    checked_dataset(make_plan(local_job.settings({"model.name": "forest", "payout.budget": 100})))
    assert "will take roughly" in caplog.text
    assert "pooled" not in caplog.text


def test_gradient_refuses_weights_before_the_flow_starts(local_job):
    for path in (local_job.data / "train").glob("*.csv"):
        pd.read_csv(path).assign(w=2).to_csv(path, index=False)
    changes = {"valuation.methods": ["gradient"]}
    with pytest.raises(InputError, match=r"from data\.weight to data\.exclude"):
        checked_dataset(make_plan(local_job.settings(changes | {"data.weight": "w"})))
    checked_dataset(make_plan(local_job.settings(changes | {"data.exclude": ["w"]})))
