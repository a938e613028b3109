"""The flow in this process, on a real Prefect server and a real Dask cluster."""

import json
import shutil
from collections import Counter

import mlflow
import pandas as pd
import pytest
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

from dataworth.base.errors import InputError, TrackingError
from dataworth.pipeline.outputs import failed_gates
from dataworth.pipeline.plan import make_plan
from dataworth.services.mlflow_models import save_model
from dataworth.services.mlflow_store import tracking_uri
from tests.pipeline.servers import every_page

EVERYTHING = {
    "valuation.methods": ["tmc", "gradient"],
    "audit.enabled": True,
    "audit.protected": ["sex"],
    "payout.budget": 100,
    "payout.tolerance": 0.1,
    "cleaning.enabled": True,
    "tracking.enabled": True,
}


def read(job, name):
    return json.loads((job.out / name).read_text())


def task_states(processes, flow_run_id):
    """Counts of (task, state), once the server has recorded the flow's last task."""

    def recorded():
        with get_client(sync_client=True) as client:
            only = FlowRunFilter(id={"any_": [flow_run_id]})
            runs = every_page(client.read_task_runs, flow_run_filter=only)
        states = Counter((run.name.rpartition("-")[0], run.state_name) for run in runs)
        return states if states["track", "Completed"] else None

    return processes.until(recorded)


def logged_runs(job):
    client = mlflow.MlflowClient(tracking_uri(job.store))
    experiment = client.get_experiment_by_name("dataworth").experiment_id
    return client, client.search_runs([experiment])


def test_all_stages_run_are_logged_and_are_skipped_when_their_inputs_stand(job, processes):
    shards = job.run(EVERYTHING)
    values, metrics = job.values(), read(job, "metrics.json")
    assert values.row_id.tolist() == [f"{number:03}" for number in range(60)]
    assert values.groupby("provider").tmc.sum().idxmin() == "careless"
    for method in ("tmc", "gradient"):
        assert metrics[method]["converged"]
        gain = metrics[method]["score"] - metrics[method]["baseline"]
        assert values[method].sum() == pytest.approx(gain)
    providers = pd.read_parquet(job.out / "providers.parquet").set_index("provider")
    assert providers.tmc.to_dict() == pytest.approx(values.groupby("provider").tmc.sum().to_dict())

    client, (logged,) = logged_runs(job)
    run_id = logged.info.run_id
    assert logged.info.status == "FINISHED"
    assert logged.data.params["valuation.precision"] == "0.2"
    assert logged.data.tags["data_sha256"] == read(job, "run.json")["data_sha256"]
    by_round = [point.value for point in client.get_metric_history(run_id, "tmc.precision")]
    assert min(by_round) == pytest.approx(metrics["tmc"]["precision"])
    plots = {artifact.path for artifact in client.list_artifacts(run_id, "plots")}
    assert plots >= {"plots/values.png", "plots/convergence.png", "plots/providers.png"}
    assert pd.read_parquet(client.download_artifacts(run_id, "values.parquet")).equals(values)
    model = client.get_logged_model(logged.outputs.model_outputs[0].model_id)
    valid = pd.read_csv(job.data / "valid.csv")
    chances = mlflow.sklearn.load_model(model.artifact_location).predict_proba(valid)[:, 1]
    assert roc_auc_score(valid.hired, chances) == pytest.approx(metrics["model"]["valid_score"])

    states = task_states(processes, logged.data.tags["prefect_flow_run"])
    for name in ("ingest", "train", "plan-tmc", "shard-gradient", "aggregate-tmc", "pay", "report"):
        assert states[name, "Completed"], name
    assert states["shard-gradient", "Completed"] == states["aggregate-gradient", "Completed"]
    assert shards["computed"] == len(job.shards())

    def stages_run(changes):
        job.run(EVERYTHING | changes)
        states = task_states(processes, logged_runs(job)[1][0].data.tags["prefect_flow_run"])
        always = {"publish_outputs", "report", "track"}
        return {name for name, state in states if state != "Cached"} - always

    assert stages_run({"payout.budget": 250}) == {"pay"}
    changes = read(job, "changes.json")
    assert changes["settings"] == {"payout.budget": {"before": "100", "after": "250"}}
    assert {one["provider"] for one in changes["amounts"]} == {"ash", "beech"}

    assert not failed_gates(job.out)
    assert not any("value" in name or "tmc" in name for name in stages_run({"audit.enforce": True}))
    assert len(failed_gates(job.out)) == 1
    assert len(logged_runs(job)[1]) == 3
    kept = [path for path in job.out.rglob("*") if path.is_file()]
    assert not [path for path in kept if path.read_bytes()[:2] in (b"\x80\x04", b"\x80\x05")]


def test_shards_are_reused_only_when_nothing_that_decides_them_changed(job, monkeypatch):
    first = job.run()
    assert job.found() == job.expected()

    tighter = {"valuation.precision": 0.1}
    shards = job.run(tighter)
    assert shards["reused"] == first["computed"] and shards["computed"] > 0
    assert job.found() == job.expected(tighter)

    for change in ({"valuation.seed": 1}, {"valuation.metric": "accuracy"}, {"model.params.C": 2}):
        assert job.run(change)["reused"] == 0, change
    monkeypatch.setattr("dataworth.pipeline.plan.code_version", lambda: "next")
    monkeypatch.setattr("dataworth.tasks.engine.code_version", lambda: "next")
    assert job.run()["reused"] == 0


def test_a_damaged_shard_is_computed_again_and_old_ones_are_pruned(job):
    job.run()
    values, (cut, flipped, *whole) = job.found(), job.shards()
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes().replace(b"\0\0\0\0", b"\0\0\0\1", 50))
    shutil.rmtree(job.store / "stages")
    assert job.run() == {"computed": 2, "reused": len(whole)}
    assert job.found() == values

    before = set(job.shards())
    job.run({"valuation.seed": 1, "output.store_megabytes": 0})
    assert job.shards() and not before & set(job.shards())


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_rerun_reports_what_changed_and_reuses_no_shard(job, has_ids):
    keys = {} if has_ids else {"data.id": None, "data.exclude": ["id"]}
    job.run(keys)
    before, path = job.found(), job.data / "train" / "ash.csv"
    rows = pd.read_csv(path, dtype=str)
    edited = rows.skill[:23].astype(float).idxmax()
    rows.loc[edited, "hired"] = "no"
    rows.drop(index=23).to_csv(path, index=False)
    path.with_name("new.csv").write_text("id,skill,luck,sex,hired\n900,2.5,0,m,yes\n")
    assert job.run(keys)["reused"] == 0

    ids = ("900", "023", f"{edited:03}") if has_ids else ("new:0", "ash:23", f"ash:{edited}")
    changes = read(job, "changes.json")
    assert changes["rows"] == {"added": [ids[0]], "removed": [ids[1]], "edited": [ids[2]]}
    assert changes["moved"]["tmc"][0] == {
        "row_id": ids[2],
        "before": before[ids[2]],
        "after": job.found()[ids[2]],
    }
    assert len(changes["moved"]["tmc"]) < 30
    assert "roc_auc on validation rows" in changes["scores"]


def test_a_limit_marks_the_values_everywhere_and_withholds_the_payout(job):
    job.run({"payout.budget": 100, "payout.tolerance": 0.1})
    assert (job.out / "payouts.csv").exists()
    job.run({"payout.budget": 100, "valuation.max_fits": 500})
    assert not (job.out / "payouts.csv").exists() and failed_gates(job.out)
    assert read(job, "metrics.json")["tmc"]["converged"] is False
    for name in ("values.csv", "providers.csv"):
        assert not pd.read_csv(job.out / name).tmc_converged.any()
    assert "NOT CONVERGED" in read(job, "run.json")["stages"]["collect"]["summary"][0]


def test_providers_can_be_the_players(job):
    job.run({"valuation.players": "providers", "valuation.methods": ["exact", "loo"]})
    values, exact = job.values().set_index("provider"), read(job, "metrics.json")["exact"]
    assert values.exact.idxmin() == values.loo.idxmin() == "careless" and len(values) == 3
    assert values.exact.sum() == pytest.approx(exact["score"] - exact["baseline"])


def test_one_file_of_numbers_is_split_and_valued_by_ridge(job):
    keys = {"data.train": str(job.data / "valid.csv"), "data.valid": None, "data.test": None}
    keys |= {"data.target": "skill", "valuation.methods": ["loo"]}
    job.run(keys)
    assert job.found("loo") == job.expected(keys | {"model.name": "ridge"}, "loo")
    assert job.values().provider.isna().all()
    assert read(job, "metrics.json")["model"]["metric"] == "r2"


def test_an_outside_model_is_audited_without_valuation(job, tmp_path):
    from sklearn.compose import make_column_transformer

    rows = pd.read_csv(job.data / "valid.csv")
    only_luck = make_column_transformer(("passthrough", ["luck"]))
    model = Pipeline([("columns", only_luck), ("model", LogisticRegression())])
    inputs = rows[["luck", "sex", "skill"]]
    save_model(model.fit(inputs, (rows.luck > 0).map({True: "yes", False: "no"})), tmp_path / "m")
    keys = {"model.uri": str(tmp_path / "m"), "valuation.methods": [], "audit.enabled": True}
    job.run(keys)
    influences = read(job, "audit.json")["influences"]["unary"]
    assert [one["input"] for one in influences if one["value"]] == ["luck"]
    assert job.values().columns.tolist() == ["row_id", "provider"]
    with pytest.raises(InputError, match="No model could be read"):
        job.run(keys | {"model.uri": str(tmp_path / "nothing")})


def test_results_outlive_an_unreachable_mlflow_and_are_logged_later(job, silent_port, monkeypatch):
    job.keys["tracking.enabled"] = True
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent_port}")
    with pytest.raises(TrackingError, match="MLflow is unreachable"):
        job.run()
    assert job.found() == job.expected()
    assert not make_plan(job.settings()).is_done()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{job.data.parent / 'theirs.db'}")
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_, **__: pytest.fail("fitted"))
    assert job.run() == {"computed": 0, "reused": 0}
    _, (logged,) = logged_runs(job)
    assert logged.outputs.model_outputs and make_plan(job.settings()).is_done()


def test_the_audit_depends_on_the_seed_but_not_on_the_valuations_precision(local_job):
    def audit_key(changes):
        return make_plan(local_job.settings(changes | {"audit.enabled": True})).steps["audit"].key

    assert audit_key({"valuation.precision": 0.05}) == audit_key({})
    assert audit_key({"valuation.seed": 1}) != audit_key({})
