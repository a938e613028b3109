"""The tables of stages and methods are whole, and a plan follows from them."""

import pytest

from dataworth.base.methods import METHODS
from dataworth.pipeline import plan, running
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.stage import Stage
from dataworth.pipeline.table import STAGES
from dataworth.valuation.recipe import Recipe, recipe_for

EVERYTHING = {"audit.enabled": True, "cleaning.enabled": True, "payout.budget": 100}


def test_a_stage_stands_after_those_that_it_waits_for():
    for at, stage in enumerate(STAGES):
        assert {*stage.needs, *stage.after} <= {earlier.name for earlier in STAGES[:at]}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_has_a_recipe(method):
    assert isinstance(recipe_for(method), Recipe)


@pytest.mark.parametrize(
    ("change", "again"),
    [
        ({"compute.workers": 1}, set()),
        ({"payout.budget": 200}, {"pay"}),
        ({"audit.min_group": 7}, {"audit"}),
        ({"cleaning.max_share": 0.05}, {"clean", "pay"}),
        ({"valuation.methods": ["tmc", "loo"]}, {"value-loo", "collect", "pay", "clean"}),
        ({"payout.tolerance": 0.02}, {"value-tmc", "collect", "pay", "clean"}),
        ({"payout.budget": None}, {"value-tmc", "collect", "clean"}),
        ({"model.name": "tree"}, {"train", "value-tmc", "collect", "audit", "pay", "clean"}),
    ],
)
def test_a_change_reruns_just_the_stages_that_read_it(local_job, change, again):
    keys = EVERYTHING | {"valuation.methods": ["tmc"]}
    before, after = (make_plan(local_job.settings(one)).steps for one in (keys, keys | change))
    old_keys = {step.key for step in before.values()}
    assert {name for name, step in after.items() if step.key not in old_keys} == again


def test_a_new_stage_is_one_entry_and_must_declare_its_files(local_job, monkeypatch):
    extra = Stage("again", "ingest:ingest", needs=("ingest",), outputs=("dataset",))
    monkeypatch.setattr(plan, "STAGES", (*STAGES, extra))
    planned = make_plan(local_job.settings())
    assert ["train", "again"] in [[step.name for step in wave] for wave in planned.waves()]
    run = Run(planned.settings, checked_dataset(planned))
    with pytest.raises(RuntimeError, match=r"left_out\.csv"):
        running.run_step(planned, run, planned.steps["again"])
