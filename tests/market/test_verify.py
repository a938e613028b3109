import json
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth.base.errors import InputError
from dataworth.base.hashing import file_hash
from dataworth.cli.main import app
from dataworth.market.checks import check
from dataworth.pipeline.context import Run, published_settings
from dataworth.pipeline.manifest import pay_for
from dataworth.pipeline.verification import verify_payout
from dataworth.settings.loading import load_settings
from dataworth.tables.dataset import load_dataset


@pytest.fixture(scope="module")
def published(tmp_path_factory, measurements):
    """A real run, in which one provider sent ten of another's rows a day later."""
    folder = tmp_path_factory.mktemp("market")
    rows = measurements(90, 0).assign(day="2026-01-01", note="first")
    again = rows[rows.provider == "ash"][:10].assign(provider="beech", day="2026-01-02", note="new")
    pd.concat([rows, again], ignore_index=True).to_csv(folder / "train.csv", index_label="id")
    measurements(100, 1).drop(columns="provider").to_csv(folder / "valid.csv", index=False)
    flags = "--train train.csv --valid valid.csv --target label --id id --provider provider"
    settings = ["payout.delivered=day", "data.exclude=[note]", "valuation.precision=0.3"]
    settings += ["compute.workers=1", "tracking.enabled=false", "cleaning.enabled=false"]
    command = [Path(sys.executable).with_name("dataworth"), "run", *flags.split()]
    command += ["--budget", "1000.01", "--out", "out", *(f"--set={line}" for line in settings)]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def out(published, tmp_path):
    return (
        shutil.copytree(published, tmp_path / "moved", ignore=shutil.ignore_patterns(".*")) / "out"
    )


def edit_manifest(out, **changes):
    manifest = json.loads((out / "manifest.json").read_text()) | changes
    manifest["outputs"] = {name: file_hash(out / name) for name in manifest["outputs"]}
    (out / "manifest.json").write_text(json.dumps(manifest))


def move_money(out, amount):
    table = pd.read_csv(out / "payouts.csv", converters={"amount": Decimal})
    table.loc[[0, 1], "amount"] += [Decimal(amount), -Decimal(amount)]
    table.to_csv(out / "payouts.csv", index=False)
    return table.provider[0]


def test_the_flow_pays_the_values_it_publishes(out):
    paid = pd.read_csv(out / "payouts.csv", index_col="provider", converters={"amount": Decimal})
    values = pd.read_parquet(out / "values.parquet")
    assert sum(paid.amount) == Decimal("1000.01")
    assert paid.value.to_dict() == pytest.approx(values.groupby("provider").tmc.sum().to_dict())
    assert paid.copies.to_dict() == {"ash": 0, "beech": 10, "cherry": 0}
    assert (values.tmc[90:] == 0).all()


def test_the_command_confirms_a_payout_and_fails_on_an_edit(out):
    confirmed = CliRunner().invoke(app, ["verify", str(out)])
    assert confirmed.exit_code == 0
    assert "agree exactly" in confirmed.output
    name = move_money(out, "0.01")
    refused = CliRunner().invoke(app, ["verify", str(out)])
    assert refused.exit_code == 3
    assert "payouts.csv was edited" in refused.output
    assert name in refused.output


def test_an_edit_shows_even_if_the_manifest_is_edited_to_match(out):
    statement = next(out.glob("statements/*"))
    statement.write_text("Paid in full.")
    edit_manifest(out)
    assert statement.name in verify_payout(out).differences[0]
    name = move_money(out, "0.01")
    edit_manifest(out)
    assert f"gives {name!r}" in verify_payout(out).differences[0]


@pytest.mark.parametrize("other", ["processor", "code_sha256"])
@pytest.mark.parametrize(("amount", "confirmed"), [("0.01", True), ("50", False)])
def test_elsewhere_amounts_agree_within_their_intervals(out, amount, confirmed, other):
    move_money(out, amount)
    edit_manifest(out, **{other: "another"})
    assert (not verify_payout(out).differences) == confirmed


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("../train.csv", "cherry", "ash", "train.csv"),
        ("../valid.csv", ",1\n", ",0\n", "valid.csv"),
        ("run.json", '"seed": 0', '"seed": 1', "valuation.seed"),
        ("manifest.json", '"payout_id": "', '"payout_id": "0', "payout id"),
        ("payouts.csv", "cherry", "mallory", "no line for 'cherry'"),
    ],
)
def test_what_differs_is_named(out, file, old, new, named):
    (out / file).write_text((out / file).read_text().replace(old, new, 1))
    assert named in " ".join(verify_payout(out).differences)


def test_a_folder_without_its_input_files_is_verified_from_the_stored_rows(out):
    (out.parent / "train.csv").unlink()
    verdict = verify_payout(out)
    assert not verdict.differences
    assert "original files were not checked" in verdict.notes[0]


def test_a_retry_with_reordered_rows_is_the_same_payout(out):
    header, *lines = (out.parent / "train.csv").read_text().splitlines(keepends=True)
    (out.parent / "train.csv").write_text(header + "".join(reversed(lines)))
    settings = published_settings(out)
    retry = pay_for(Run(settings, load_dataset(settings.data_to_read(), 0)))
    paid = pd.read_csv(out / "payouts.csv", index_col="provider", dtype=str)
    assert set(paid.payout_id) == {retry.id}
    assert retry.amounts.map(str).to_dict() == paid.amount.to_dict()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data.valid": None}, "your own validation file"),
        ({"data.provider": None}, "each row's provider"),
        ({}, "Row '1' has no provider"),
    ],
)
def test_a_job_that_cannot_be_paid_is_refused(out, change, message):
    train = out.parent / "train.csv"
    train.write_text(train.read_text().replace("beech", "", 1))
    job = {"data.train": train, "data.valid": out.parent / "valid.csv", "data.target": "label"}
    job |= {"data.provider": "provider", "data.id": "id", "payout.budget": 10}
    job |= {"data.exclude": ["day", "note"] + ["provider"] * ("data.provider" in change)}
    settings = load_settings(None, job | change)
    with pytest.raises(InputError, match=message):
        check(settings, load_dataset(settings.data, 0))


def test_too_many_providers_are_refused_before_the_flow_starts(tmp_path, measurements):
    measurements(20_001, 0, providers=range(20_001)).to_csv(tmp_path / "train.csv", index=False)
    measurements(50, 1).to_csv(tmp_path / "valid.csv", index=False)
    flags = "--train train.csv --valid valid.csv --target label --provider provider --out out"
    command = [Path(sys.executable).with_name("dataworth"), "run", *flags.split()]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert refused.returncode == 2
    assert "20,001 providers and the limit is 20,000" in " ".join(refused.stderr.split())
    assert not list(tmp_path.rglob("prefect.db"))
