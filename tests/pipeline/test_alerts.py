"""Alerts, through a real Prefect server and its webhook block, to a server on loopback."""

import json
import shutil

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock

from dataworth.base.errors import InputError
from dataworth.pipeline.alerts import alerting
from dataworth.services.notifying import make_block
from dataworth.settings.operations import AlertSettings, OutputSettings
from tests.pipeline.servers import SECRET, files_with_the_secret


def test_alerts_quote_no_cell_come_once_and_outlive_a_failing_service(
    declined, api, web, tmp_path, monkeypatch, caplog
):
    output = OutputSettings(folder=shutil.copytree(declined.out, tmp_path / "out"))
    record = json.loads((output.folder / "run.json").read_text())
    record["stages"]["pay"] = {"gate": f"The payout of {SECRET} is withheld."}
    (output.folder / "run.json").write_text(json.dumps(record))
    make_block("custom-webhook", {"url": f"{web.address}/{SECRET}"}).save("hook", overwrite=True)
    alerts = AlertSettings(blocks=["custom-webhook/absent", "custom-webhook/hook"])
    for name, value in api.items():
        monkeypatch.setenv(name, value)

    def fail():
        with pytest.raises(InputError), alerting(alerts, output, "the log"):
            raise InputError(f"The cell {SECRET} is no number.")

    web.status = 500
    fail()
    assert "status 500" in caplog.text and "no such block" in caplog.text
    alerts, web.status = AlertSettings(blocks="custom-webhook/hook"), 200
    fail()
    fail()
    subjects = [message["subject"].partition(": ")[2] for message in web.messages]
    assert subjects == ["the run failed", "a gate failed", "new rows are worse"]
    assert "20 new rows" in web.messages[2]["body"] and "beech" not in str(web.messages)
    assert SECRET not in f"{web.messages}{caplog.text}"
    assert not files_with_the_secret(output.store_folder)
    CustomWebhookNotificationBlock.delete("hook")


def test_without_a_block_nothing_is_stored_or_sent(tmp_path):
    with pytest.raises(KeyError), alerting(AlertSettings(), OutputSettings(folder=tmp_path), ""):
        raise KeyError
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "fields", "fix"),
    [
        ("slack", {"url": SECRET}, "slack-webhook"),
        ("slack-webhook", {"uri": SECRET}, "There is no field uri"),
        ("slack-webhook", {"url": "x", "notify_type": SECRET}, "correct notify_type"),
    ],
)
def test_a_wrong_block_is_refused_without_quoting_it(kind, fields, fix):
    with pytest.raises(InputError, match=fix) as refusal:
        make_block(kind, fields)
    assert SECRET not in str(refusal.value)
