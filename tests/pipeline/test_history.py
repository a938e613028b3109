"""Providers' figures over runs, and those whose new rows are worse."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow.utils.validation import _validate_metric_name
from scipy.stats import fisher_exact

from dataworth.pipeline.declines import FALSE_ALARMS, TAILS, find_declines
from dataworth.pipeline.history import published_declines, write_history
from dataworth.pipeline.provider_metrics import metric_key
from dataworth.pipeline.run_files import RunFiles

NO_HEADER = {"header": False, "index": False}


@pytest.fixture
def quick_job(local_job):
    """With the settings of `declined`, and no report."""
    local_job.reports = False
    local_job.keys |= {"model.name": "knn", "valuation.methods": ["knn"], "compute.workers": 1}
    local_job.keys["data.test"] = None
    return local_job


def changes(job):
    return json.loads((job.out / "changes.json").read_text())


def test_history_outlives_runs_and_calls_out_the_provider_that_got_worse(declined):
    history = pd.read_parquet(declined.out / "history.parquet").set_index(["run", "provider"])
    assert history.rows.unstack().values.tolist() == [[24, 24, 12], [44, 44, 12]]
    totals = pd.read_parquet(declined.out / "providers.parquet")
    assert history.value[2].tolist() == totals.knn.tolist() != history.value[1].tolist()
    assert history.measure.dropna().index.tolist() == [(2, "beech")]

    (finding,) = published_declines(declined.out)
    page = (declined.out / "index.html").read_text(encoding="utf-8")
    assert "beech" in finding.headline and finding.headline in page
    charts = {path.stem for path in declined.out.glob("plots/history_*")}
    assert charts == {"history_rows", "history_value"}


@pytest.mark.parametrize("damaged", [False, True])
def test_history_grows_by_new_runs_only_and_starts_again_if_damaged(declined, tmp_path, damaged):
    old, new = (shutil.copytree(declined.out, tmp_path / name) for name in ("old", "new"))
    write_history(RunFiles(old), RunFiles(new), [])
    assert (new / "history.parquet").read_bytes() == (old / "history.parquet").read_bytes()
    if damaged:
        (old / "history.parquet").write_text("damaged")
    record = (new / "run.json").read_text()
    (new / "run.json").write_text(record.replace('"fingerprint": "', '"fingerprint": "0'))
    write_history(RunFiles(old), RunFiles(new), [])
    assert pd.read_parquet(new / "history.parquet").run.max() == (2 if damaged else 3)


def test_a_run_without_a_target_or_values_has_a_history_too(local_job):
    local_job.keys |= {"data.target": None, "valuation.methods": [], "compute.workers": 1}
    local_job.keys |= {"audit.enabled": True, "audit.decision": "hired", "audit.favourable": "yes"}
    local_job.run_without_prefect()
    (local_job.data / "train" / "careless.csv").unlink()
    local_job.run_without_prefect()
    history = pd.read_parquet(local_job.out / "history.parquet")
    assert history.rows.tolist() == [24, 24, 12, 24, 24] and history.value.isna().all()


def test_rows_that_a_review_changes_or_gives_back_are_not_new(declined, quick_job):
    """Without cleaning, only the dataset says which rows were reviewed."""
    job, review = quick_job, quick_job.data / "review.csv"
    rows = pd.read_csv(declined.data / "train" / "beech.csv", dtype=str)
    rows[:24].assign(id=rows.id + "a").to_csv(job.data / "train/ash.csv", mode="a", **NO_HEADER)
    job.run_without_prefect()
    other = rows.hired[:24].map({"yes": "no", "no": "yes"})
    verdicts = {"id": rows.id[:24] + "a", "verdict": "replace", "new_label": other}
    pd.DataFrame(verdicts).to_csv(review, index=False)
    job.run_without_prefect({"cleaning.review": str(review)})
    assert len(changes(job)["rows"]["edited"]) == 24 and not published_declines(job.out)

    rows[24:].to_csv(job.data / "train" / "beech.csv", mode="a", **NO_HEADER)
    rows[24:][["id"]].assign(verdict="drop").to_csv(review, index=False)
    job.run_without_prefect({"cleaning.review": str(review)})
    job.run_without_prefect()
    assert len(changes(job)["rows"]["added"]) == 20 and not published_declines(job.out)


def test_edited_outputs_cost_neither_the_changes_nor_the_call_outs(declined, quick_job, caplog):
    job = quick_job
    job.run_without_prefect()
    for name in ("values.csv", "metrics.json", "dataset/train.parquet"):
        (job.out / name).write_text("edited")
    (job.out / "providers.parquet").unlink()
    shutil.copytree(declined.data, job.data, dirs_exist_ok=True)
    job.run_without_prefect()
    assert changes(job) == changes(declined)
    assert published_declines(job.out) == published_declines(declined.out) != []

    (job.out / "values.csv").write_text("edited")
    job.run_without_prefect()
    assert changes(job) == changes(declined) and published_declines(job.out)

    shutil.rmtree(job.store / "stages")
    (job.out / "values.parquet").unlink()
    job.run_without_prefect({"model.params.n_neighbors": 3})
    assert "values.parquet was edited or deleted, and the store has no copy" in caplog.text
    assert pd.read_parquet(job.out / "history.parquet").run.max() == 3
    (job.out / "history.parquet").unlink()
    assert published_declines(job.out) == []


def test_a_cell_that_the_model_never_sees_makes_no_row_new(declined, quick_job):
    job = quick_job
    for day in ("monday", "tuesday"):
        for path in job.data.rglob("*.csv"):
            pd.read_csv(path, dtype=str).assign(exported=day).to_csv(path, index=False)
        job.run_without_prefect({"data.exclude": ["exported"]})
        shutil.copytree(declined.data, job.data, dirs_exist_ok=True)
    assert published_declines(job.out) == published_declines(declined.out)
    assert len(changes(job)["rows"]["edited"]) == 60 and not changes(job)["validation_changed"]


def test_a_row_is_not_new_because_another_provider_has_taken_its_id(quick_job):
    quick_job.run_without_prefect()
    (quick_job.data / "train" / "yew.csv").write_text("id,skill,luck,sex,hired\n001,2,0,m,yes\n")
    quick_job.run_without_prefect()
    assert changes(quick_job)["rows"] == {"added": ["yew:001"], "removed": [], "edited": []}


def test_unchanged_providers_are_seldom_called_out_however_many_and_unequal():
    rng, providers = np.random.default_rng(0), np.arange(20_000) % 500
    badness = pd.DataFrame({"value": rng.normal(size=500)[providers] + rng.normal(size=20_000)})
    runs = [
        find_declines(badness, providers, rng.random(20_000) < 0.4, np.zeros(20_000))
        for _ in range(50)
    ]
    assert sum(map(len, runs)) <= 1


def test_a_call_out_is_fishers_test_and_needs_a_rise_that_matters():
    def called(n_poor, n_new=100):
        """Of 9 earlier rows for each new one, 1% are poor. So are as many of another's as fit."""
        n_others = int(TAILS[0] * 20 * n_new) - n_poor - 9 * n_new // 100
        parts = [(n_poor, n_new), (9 * n_new // 100, 9 * n_new), (n_others, 10 * n_new)]
        poor = np.concatenate([np.arange(size) < count for count, size in parts])
        rows = np.arange(len(poor))
        badness = pd.DataFrame({"value": poor.astype(float)})
        return len(find_declines(badness, rows < 10 * n_new, rows < n_new, np.zeros(len(rows))))

    for n_poor in (1, 3, 5, 7, 9):
        chance = fisher_exact([[n_poor, 100 - n_poor], [9, 891]], "greater").pvalue
        assert called(n_poor) == (chance <= FALSE_ALARMS / len(TAILS))
    assert called(11) and not called(400, n_new=10_000)


def test_more_rows_of_a_hard_class_are_no_decline():
    rng, is_new = np.random.default_rng(0), np.arange(1000) < 200
    is_hard = rng.random(1000) < np.where(is_new, 0.9, 0.1)
    badness, one = pd.DataFrame({"value": rng.normal(3.0 * is_hard)}), np.zeros(1000)
    assert len(find_declines(badness, one, is_new, one)) == 1
    assert find_declines(badness, one, is_new, is_hard).empty


def test_reviewing_the_worst_earlier_rows_does_not_make_new_ones_look_worse():
    rng, is_new, one = np.random.default_rng(0), np.arange(1000) < 300, np.zeros(1000)
    badness = pd.DataFrame({"suspicion": rng.random(1000)})
    reviewed = (badness.suspicion > 0.8) & ~is_new
    assert len(find_declines(badness.mask(reviewed, 0), one, is_new, one)) == 1
    assert find_declines(badness.mask(reviewed), one, is_new | reviewed.to_numpy(), one).empty


def test_every_provider_gets_a_metric_name_of_its_own():
    names = ["acme", "Acme", "a/b", "a_b", "a b", "../..", "", "東京", "大阪", "x" * 999, "x" * 998]
    keys = [metric_key(name) for name in [*names, metric_key("Acme"), "acme\n"]]
    assert len({key.lower() for key in keys}) == len(keys) and keys[0] == "acme"
    for key in keys:
        _validate_metric_name(f"provider.suspect_share/{key}")
