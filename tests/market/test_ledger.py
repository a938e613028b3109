"""Periods through the pipeline's own stages and publishing, which need no orchestrator."""

import json
import re
import shutil
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth.base.errors import InputError, RunError
from dataworth.base.hashing import folder_hashes
from dataworth.cli.main import app
from dataworth.market.ledger import append, read_ledger
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.running import run_step
from dataworth.pipeline.verification import verify_payout
from dataworth.services.dvc_project import call
from dataworth.settings.loading import load_settings
from dataworth.tasks import publish

JOB = {
    "data.train": "train.csv",
    "data.valid": "valid.csv",
    "data.target": "label",
    "data.provider": "provider",
    "valuation.methods": ["exact"],
    "valuation.players": "providers",
    "valuation.metric": "neg_log_loss",
    "payout.budget": "100.01",
    "payout.minimum": 25,
    "payout.redraws": False,
    "output.folder": "out",
    "compute.workers": 1,
    **dict.fromkeys(["audit.enabled", "cleaning.enabled", "tracking.enabled"], False),
}
JANUARY = {"ash": 10, "beech": 8, "cherry": 3}
FEBRUARY = {"ash": 20, "beech": 20}


@pytest.fixture
def months(tmp_path, monkeypatch, measurements):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(publish, "report", lambda folder: None)
    for name, seed in (("valid", 1), ("other", 2)):
        measurements(80, seed).drop(columns="provider").to_csv(f"{name}.csv", index=False)
    return [
        measurements(len(names), seed, providers=names).round(6)
        for seed, sizes in ((3, JANUARY), (4, FEBRUARY))
        for names in [[name for name, n in sizes.items() for _ in range(n)]]
    ]


def pay(rows, period, **changes):
    rows.to_csv("train.csv", index=False)
    changes = {key.replace("_", ".", 1): value for key, value in changes.items()}
    plan = make_plan(load_settings(None, JOB | {"payout.period": period} | changes))
    run = Run(plan.settings, checked_dataset(plan))
    for step in plan.steps.values():
        run_step(plan, run, step)
    publish.publish_outputs.fn(plan, run)
    money = dict.fromkeys(["amount", "earned", "carried_in", "carried_out"], Decimal)
    path = plan.settings.output.folder / "payouts.csv"
    return pd.read_csv(path, index_col="provider", converters=money)


def test_a_period_pays_only_for_new_rows_however_the_files_are_kept(months, tmp_path):
    january, february = months
    first = pay(january, "2026-01")
    shutil.copytree("out", "january")
    resent = january[january.provider == "ash"].assign(provider="dogwood")
    alone = pay(pd.concat([february, resent]), "2026-02")
    assert alone.earned.dogwood == 0
    assert alone.copies.dogwood == 10
    assert sum(alone.earned) == Decimal("100.01")
    assert alone.carried_in.cherry == first.carried_out.cherry == first.earned.cherry > 0
    assert first.amount.cherry == 0
    assert sum(first.amount) + sum(alone.amount) + sum(alone.carried_out) == Decimal("200.02")
    verdict = verify_payout(Path("out"))
    assert not verdict.differences
    assert "ledger balances up to entry 2" in verdict.notes[0]

    together = pay(pd.concat([january, february, resent]), "2026-02", output_folder="january")
    days = ["2026-01-31T23:59", "2026-02-01", "2026-02-28T12:00", "2026-03-01"]
    parts = january, february, resent, february.eval("x0 = x0 + 1")
    dated = pd.concat(rows.assign(day=day) for rows, day in zip(parts, days, strict=True))
    by_date = pay(dated, "2026-02", output_folder="dated", payout_delivered="day")
    assert together.earned.to_dict() == by_date.earned.to_dict() == alone.earned.to_dict()


def test_a_review_that_drops_all_new_rows_does_not_stop_the_payout(months):
    pay(months[0], 1)
    both = pd.concat(months)
    unreviewed = pay(both, 2, payout_draft=True)
    new = range(len(months[0]), len(both))
    Path("review.csv").write_text("row_id,verdict\n" + "".join(f"{n},drop\n" for n in new))
    reviewed = pay(both, 2, cleaning_review="review.csv")
    assert pd.read_csv("out/providers.csv").rows.sum() == len(months[0])
    assert reviewed.earned.to_dict() == unreviewed.earned.to_dict()


def test_a_period_is_paid_once_and_a_retry_changes_nothing(months):
    first, before = pay(months[0], 1), folder_hashes(Path("out/ledger"))
    shutil.rmtree("out/.dataworth")
    pd.testing.assert_frame_equal(pay(months[0][::-1], 1), first)
    with pytest.raises(InputError, match="period 1 was paid already"):
        pay(months[0], 1, payout_budget=200)
    with pytest.raises(InputError, match="No training row is new in the period 2"):
        pay(months[0], 2)
    draft = pay(months[1], 2, payout_draft=True)
    assert sum(draft.earned) == Decimal("100.01")
    assert draft.draft.all() and "draft" not in first
    assert folder_hashes(Path("out/ledger")) == before


@pytest.mark.parametrize("step", ["dataworth.market.ledger.flush_to_disk", "publish"])
def test_a_crash_before_or_after_the_entry_loses_nothing(months, monkeypatch, step):
    def crash(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(*((publish, step) if step == "publish" else (step,)), crash)
        pay(months[0], 1)
    assert len(read_ledger(Path("out/ledger"))) == (step == "publish")
    pay(months[0], 1)
    assert [path.name for path in Path("out/ledger").iterdir()] == ["0001"]
    assert not verify_payout(Path("out")).differences


def test_buyers_add_up_to_one_statement(months):
    shared = {"payout_ledger": "books", "payout_minimum": None}
    first = pay(months[0], 1, payout_buyer="north", **shared)
    other = {"output_folder": "south", "data_valid": "other.csv", "payout_budget": 50}
    second = pay(months[0], 1, payout_buyer="south", **shared, **other)
    assert sum(second.amount) == 50
    page = Path("south", second.statement.ash).read_text()
    for figure in ("north", first.earned.ash, first.amount.ash + second.amount.ash):
        assert str(figure) in page
    assert not verify_payout(Path("out")).differences
    with pytest.raises(InputError, match="kept in ''"):
        pay(months[1], 2, payout_currency="EUR", **shared)

    late = shutil.copytree("books/0001", "late")
    entry = Path(late, "entry.json")
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"payout_id": "another"}))
    with pytest.raises(RunError, match="Another run has added"):
        append(Path(late), Path("books"))


def test_verify_finds_any_edit_of_the_ledger_and_a_lost_one_stops_the_next_period(months):
    first = pay(months[0], 1)
    last = pay(months[1], 2)
    for name, old, named in [
        ("0001/entry.json", str(first.carried_out.cherry), "entry before"),
        ("0001/payouts.csv", "cherry", "payouts.csv is missing or was edited"),
        ("0002/entry.json", str(last.earned.ash), "not the budget"),
    ]:
        path = Path("out/ledger", name)
        whole = path.read_bytes()
        path.write_bytes(whole.replace(old.encode(), b"1"))
        assert named in " ".join(verify_payout(Path("out")).differences)
        path.write_bytes(whole)
    shutil.rmtree("out/ledger/0002")
    assert "does not hold this payout" in verify_payout(Path("out")).differences[0]
    with pytest.raises(InputError, match="lacks the period 2"):
        pay(months[1], 3)


def test_a_quote_is_what_the_payout_then_gives_and_stores_nothing(months):
    january, february = months
    once = {"payout_period": None, "payout_minimum": None}
    pay(january, None, **once)
    offer, before = february[:12], folder_hashes(Path("out"))
    leaked = pd.read_csv("valid.csv")[:10]
    pd.concat([offer.drop(columns="provider"), leaked]).to_csv("offer.csv", index=False)
    quoted = CliRunner().invoke(app, ["quote", "offer.csv", "--out", "out"])
    assert quoted.exit_code == 0, quoted.output
    assert folder_hashes(Path("out")) == before
    later = pay(pd.concat([january, offer.assign(provider="dogwood")]), None, **once)
    text = " ".join(quoted.output.split())
    assert f"The 22 rows would earn {later.amount.dogwood} of 100.01" in text
    assert "10 rows would not count: copy of a validation row" in text


def test_no_checkout_or_clone_lets_a_period_be_paid_again(months, tmp_path, monkeypatch):
    def git(*words):
        call(Path(), "git", "-c", "user.name=a", "-c", "user.email=a@localhost", *words)

    git("init")
    Path(".dvc").mkdir()
    first = pay(months[0], 1)
    git("commit", "-am", "1")
    shutil.copytree("out", "january")
    pay(months[1], 2)
    git("commit", "-am", "2")

    def go_back():
        shutil.rmtree("out")
        shutil.copytree("january", "out")

    git("checkout", "HEAD~")
    go_back()
    pd.testing.assert_frame_equal(pay(months[0], 1), first)
    with pytest.raises(InputError, match=r"lacks the period 2.*Copy what it lacks"):
        pay(months[1], 2, payout_budget=200)
    shutil.copytree(".dataworth/ledgers/out/ledger", "out/ledger", dirs_exist_ok=True)
    with pytest.raises(InputError, match="period 2 was paid already"):
        pay(months[1], 2, payout_budget=200)

    # Another clone has no spare copies, and its paid.lock is that of the old commit.
    shutil.rmtree(".dataworth")
    go_back()
    with pytest.raises(InputError, match=r"lacks the period 2.*dvc pull"):
        pay(months[1], 3)
    assert sum(pay(months[1], 3, payout_ledger="afresh").earned) == Decimal("100.01")

    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    Path(".dvc/tmp/copy/.dvc").mkdir(parents=True)
    with pytest.raises(InputError, match="experiment's copy"):
        pay(months[0], 1, output_folder=".dvc/tmp/copy/out")


def test_a_retry_publishes_no_edited_entry(months):
    pay(months[0], 1)
    Path("out/ledger/0001/payouts.csv").write_text("provider,amount\nash,100.01\n")
    with pytest.raises(InputError, match=r"payouts\.csv is missing or was edited"):
        pay(months[0], 1)


def test_a_column_that_is_added_does_not_make_old_rows_new(months):
    pay(months[0], 1, data_exclude=["x1"])
    second = pay(pd.concat(months), 2)
    assert second.rows.to_dict() == FEBRUARY | {"cherry": 0}

    renamed = {f"x{n}": f"z{n}" for n in range(3)}
    pd.read_csv("valid.csv").rename(columns=renamed).to_csv("valid.csv", index=False)
    with pytest.raises(InputError, match="ledger lacks most of the inputs, such as 'z0'"):
        pay(pd.concat(months).rename(columns=renamed), 3)


def test_the_ledgers_rows_count_as_they_would_in_the_files_whatever_their_spelling(months):
    def spelled(rows, case):
        label, x1 = rows.label.map({0: "No", 1: "Yes"}), (rows.x1 > 0).map("a{}".format)
        return rows.assign(label=label.map(case), x1=x1.map(case))

    # January reaches far beyond the validation rows, which widens the model's encoder.
    valid, january = pd.read_csv("valid.csv"), spelled(months[1].eval("x0 = 9 * x0"), str.upper)
    spelled(valid, str.upper).to_csv("valid.csv", index=False)
    pay(january, 1, valuation_metric="roc_auc")
    shutil.copytree("out", "all")
    spelled(valid, str.lower).to_csv("valid.csv", index=False)
    february = spelled(months[0], str.lower)
    alone, together = pay(february, 2), pay(pd.concat([january, february]), 2, output_folder="all")
    assert alone.earned.to_dict() == together.earned.to_dict()


def test_ids_that_come_to_repeat_do_not_make_old_rows_new(months):
    january, february = (rows.assign(id=range(len(rows))) for rows in months)
    pay(january, 1, data_id="id")
    second = pay(pd.concat([february, january]), 2, data_id="id")
    assert second.rows.to_dict() == FEBRUARY | {"cherry": 0}


def test_a_period_that_was_skipped_can_still_be_paid_once(months):
    days = ["2026-01-05"] * 15 + ["2026-02-05"] * 6 + ["2026-03-05"] * 40
    rows, terms = pd.concat(months).assign(day=days), {"payout_delivered": "day"}
    paid = [pay(rows, month, **terms).rows.sum() for month in ("2026-03", "2026-01")]
    assert paid == [40, 15]
    assert pay(rows, "2026Q1", **terms).rows.sum() == 6
    with pytest.raises(InputError, match="No training row is new"):
        pay(rows, "2026", **terms)
    assert not verify_payout(Path("out")).differences


def test_a_statement_adds_up_when_a_buyer_pays_a_period_late(months):
    pay(months[0], 1, payout_buyer="north")
    pay(months[1], 2, payout_buyer="north", payout_minimum=None)
    late = pay(months[0], 1, payout_buyer="south")
    page = Path("out", late.statement.cherry).read_text()
    account = page[page.index("Your account for") : page.index("What became")]
    owed, *earned, carried, paid = map(Decimal, re.findall(r">(\d+\.\d\d)<", account))
    assert owed + sum(earned) - carried == paid == late.amount.cherry
