"""What to tell the notification blocks that the user has named, once each, and with no cell."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from dataworth.base import published
from dataworth.base.errors import InputError, SourceError, TrackingError
from dataworth.base.files import FORMAT, read_record, write_json
from dataworth.base.hashing import json_hash
from dataworth.base.logs import logger
from dataworth.pipeline.outputs import make_private
from dataworth.services.notifying import deliver
from dataworth.settings.operations import OWN_FOLDER, AlertSettings, OutputSettings

_STATE_FILE = "alerts.json"
_MOST_OWED = 20
# The errors' and the gates' own words can quote cells, so a message has these instead.
_FAILURES = {
    SourceError: "A source could not be fetched. The last data and outputs are kept.",
    TrackingError: "The outputs are written, but MLflow did not take the run.",
    InputError: "The data or the settings were refused. The last outputs are kept.",
}
_GATES = {"audit": "The model violates the audit's policy.", "pay": "The payout is withheld."}

# By subject: what tells this occurrence from another, and the message.
News = dict[str, tuple[str, str]]


@contextmanager
def alerting(alerts: AlertSettings, output: OutputSettings, log: str) -> Iterator[None]:
    """Report how the enclosed run ends. `log` says where the cause of a failure can be read."""
    # A run points the environment at a Prefect server that ends with it.
    environment = dict(os.environ)
    try:
        yield
    except Exception as error:
        _alert(alerts, output, _failure(error, log), environment)
        raise
    _alert(alerts, output, {}, environment)


def last_named() -> tuple[AlertSettings, OutputSettings]:
    """For a project whose params.yaml cannot be read: the settings of its last tick."""
    state = read_record(Path(OWN_FOLDER, _STATE_FILE)) or {}
    output = OutputSettings(folder=state.get("folder", "reports"), store=Path(OWN_FOLDER))
    return AlertSettings(**state.get("settings", {})), output


def _alert(
    alerts: AlertSettings, output: OutputSettings, failure: News, environment: Mapping[str, str]
) -> None:
    path = output.store_folder / _STATE_FILE
    try:
        if not alerts.blocks:
            if path.exists():
                path.unlink()
            return
        make_private(path.parent)
        with FileLock(path.with_suffix(".lock")):
            state = _with_news(read_record(path) or {}, failure | _findings(alerts, output), alerts)
            state |= {"settings": alerts.model_dump(), "folder": str(output.folder)}
            write_json(path, state)
            if state["owed"]:
                write_json(path, state | {"owed": deliver(state["owed"], path.parent, environment)})
    except Exception as error:
        # Whatever went wrong here, the run's own result or error matters more.
        logger.warning("No alert could be sent (%s).", type(error).__name__)


def _with_news(state: dict[str, Any], news: News, alerts: AlertSettings) -> dict[str, Any]:
    """`told` is what still stands of all that each block was sent. `owed` has not arrived yet."""
    told = {
        json_hash(block, subject, key): {
            "block": block,
            "subject": f"dataworth, {Path.cwd().name}: {subject}",
            "body": body,
        }
        for subject, (key, body) in news.items()
        for block in alerts.blocks
    }
    owed = [one for one in state.get("owed", ()) if one["block"] in alerts.blocks]
    owed += [message for key, message in told.items() if key not in state.get("told", ())]
    return {"format": FORMAT, "told": list(told), "owed": owed[-_MOST_OWED * len(alerts.blocks) :]}


def _failure(error: Exception, log: str) -> News:
    known = (text for kind, text in _FAILURES.items() if isinstance(error, kind))
    body = f"{next(known, 'The run did not finish.')} The cause is in {log}."
    return {"the run failed": (str(error), body)}


def _findings(alerts: AlertSettings, output: OutputSettings) -> News:
    from dataworth.pipeline.history import published_declines

    if (record := read_record(output.folder / published.RUN)) is None:
        return {}
    failed = [name for name, outcome in record["stages"].items() if outcome["gate"]]
    declines = published_declines(output.folder, None if alerts.name_providers else "a provider")
    found = {
        "a gate failed": [_GATES.get(name, f"The {name} stage's gate failed.") for name in failed],
        "new rows are worse": [finding.text for finding in declines],
    }
    report = output.folder.resolve() / published.REPORT
    where = f"See {report} (data {record['data_sha256'][:12]})."
    return {
        subject: (record["fingerprint"], "\n".join([*lines, where]))
        for subject, lines in found.items()
        if lines
    }
