"""Whole runs with a review."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from dataworth.base.errors import InputError
from dataworth.cli.main import app
from dataworth.pipeline.context import open_run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.verification import verify_payout
from dataworth.settings.root import Settings


@pytest.fixture
def files(tmp_path):
    """The provider "bad" calls a row "no" whenever c is high."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(700, 3)).round(4), columns=["a", "b", "c"])
    rows["y"] = np.where(rows.a + rows.b + rng.normal(scale=0.5, size=700) > 0, "yes", "no")
    rows = rows.rename(index="r{}".format).rename_axis("id")
    train = rows[:100].assign(by=["good", "bad"] * 50)
    wrong = train.index[(train.by == "bad") & (train.c > -0.3) & (train.y == "yes")]
    train.loc[wrong, "y"] = "no"
    data = {"target": "y", "id": "id", "provider": "by"}
    for name, table in {"train": train, "valid": rows[100:300], "test": rows[300:]}.items():
        data[name] = tmp_path / f"{name}.csv"
        table.to_csv(data[name])
    return data, train, rows[300:], wrong


def test_a_review_changes_the_rows_and_is_judged_on_test_rows_but_changes_no_payout(
    run, visit, files, tmp_path
):
    data, train, test, wrong = files
    sections = {
        "data": data,
        "valuation": {"players": "providers", "methods": ["exact"]},
        "audit": {"enabled": False},
        "payout": {"budget": 100},
    }
    out = run(tmp_path / "out", **sections)
    paid = (out / "payouts.csv").read_bytes()
    suspects = pd.read_parquet(out / "suspects.parquet").set_index("row_id")
    confirmed = suspects.index[suspects.flagged].intersection(wrong)[0]
    dropped, *replaced = wrong.drop(confirmed)
    verdicts = {confirmed: "right", dropped: "drop", "gone": "drop"}
    review = pd.Series(verdicts | dict.fromkeys(replaced, "replace")).to_frame("verdict")
    review["new_label"] = review.verdict.map({"replace": "yes"})
    review.join(suspects.fingerprint).to_csv(tmp_path / "review.csv", index_label="row_id")
    sections["cleaning"] = {"review": tmp_path / "review.csv"}

    fresh = run(tmp_path / "fresh", **sections)
    assert (fresh / "payouts.csv").read_bytes() == paid
    after = pd.read_parquet(fresh / "suspects.parquet").set_index("row_id")
    checked = after.loc[[confirmed, *replaced]]
    assert not checked.flagged.any() and not checked.dropped.any() and dropped not in after.index
    assert after.fingerprint.equals(suspects.fingerprint[after.index])
    reviewed = train.drop(dropped).assign(y=train.y.mask(train.index.isin(replaced), "yes"))
    assert after.label.to_dict() == reviewed.y.to_dict()

    gain = json.loads((fresh / "cleaning.json").read_text())["review"]["test"]
    for rows, score in ((train, gain["before"]), (reviewed, gain["after"])):
        model = open_run(fresh).new_model().fit(rows[["a", "b", "c"]], rows.y)
        truth = roc_auc_score(test.y, model.decision_function(test[["a", "b", "c"]]))
        assert score == pytest.approx(truth, abs=1e-4)
    words = visit(fresh).inner_text("#review")
    assert "The review helps." in words and "changes no amount" in words
    assert "gone" in words and "no row has this id" in words

    data["train"].rename(tmp_path / "away.csv")
    assert not verify_payout(fresh).differences


def test_a_review_among_the_training_files_is_refused(tmp_path):
    (tmp_path / "review.csv").write_text("row_id,verdict\n")
    sections = {"data": {"train": tmp_path, "target": "y"}}
    settings = Settings.model_validate(sections | {"cleaning": {"review": tmp_path / "review.csv"}})
    with pytest.raises(InputError, match="would be read as data too"):
        make_plan(settings)


def test_the_stamp_that_dvc_watches_follows_the_review(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text("data: {train: t, target: y}\ncleaning: {review: r.csv}")
    stamps = set()
    for text in ("row_id,verdict\n", "row_id,verdict\n1,drop\n"):
        (tmp_path / "r.csv").write_text(text)
        stamps.add(CliRunner().invoke(app, ["--version"], env={"DVC_ROOT": "."}).output)
    assert len(stamps) == 2
