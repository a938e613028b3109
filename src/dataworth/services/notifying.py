"""Prefect's notification blocks.

A run's messages are sent by a process of their own. So a service that hangs can be left behind, and
what the libraries log of a failure, which may be a webhook's secret address, goes nowhere.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dataworth.base.errors import InputError, RunError
from dataworth.base.logs import logger
from dataworth.base.words import counted, listing
from dataworth.services.prefect_server import prefect_server

Message = dict[str, str]  # block, subject and body
_PATIENCE_SECONDS = 120
# Without these, this kind of block would send an empty request.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "custom-webhook": {
        "name": "dataworth",
        "json_data": {"subject": "{{subject}}", "body": "{{body}}"},
    }
}


def deliver(messages: list[Message], store: Path, environment: Mapping[str, str]) -> list[Message]:
    """Returns those that did not arrive."""
    try:
        output = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(store)],
            input=json.dumps(messages).encode(),
            env={**environment, "PREFECT_LOGGING_TO_API_ENABLED": "false"},
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired as late:
        output = late.stdout or b""
    problems = dict(json.loads(line) for line in output.splitlines() if line.startswith(b"["))
    silence = "Prefect or the block's service did not answer"
    left = [(one, why) for at, one in enumerate(messages) if (why := problems.get(at, silence))]
    for block, why in {one["block"]: why for one, why in left}.items():
        waiting = counted(sum(one["block"] == block for one, _ in left), "alert")
        logger.warning("%s for %s must wait for the next run or tick: %s.", waiting, block, why)
    return [one for one, _ in left]


def notify(message: Message) -> str | None:
    """Returns why it did not arrive, in words that hold no secret."""
    import httpx
    import prefect.blocks.notifications  # noqa: F401 (it registers the kinds of block)
    from prefect.blocks.abstract import NotificationBlock
    from prefect.blocks.core import Block
    from prefect.utilities.asyncutils import run_coro_as_sync

    try:
        block = Block.load(message["block"])
    except (KeyError, ValueError):
        return "Prefect has no such block; make it with `dataworth alert TYPE/NAME --set url=URL`"
    if not isinstance(block, NotificationBlock):
        return "that is no notification block; correct alerts.blocks"
    try:
        with block.raise_on_failure():
            # The blocks of some packages can only be awaited.
            if sending := block.notify(message["body"], message["subject"]):
                run_coro_as_sync(sending)
    except httpx.HTTPStatusError as error:
        return f"its service answered with status {error.response.status_code}"
    except Exception as error:
        return f"its service is unreachable or refused it ({type(error).__name__})"
    return None


def make_block(slug: str, fields: dict[str, Any]) -> Any:
    """Not yet saved. No error quotes a field's value."""
    from prefect.blocks import notifications
    from prefect.blocks.abstract import NotificationBlock
    from pydantic import ValidationError

    kinds = {
        kind.get_block_type_slug(): kind
        for kind in vars(notifications).values()
        if isinstance(kind, type) and issubclass(kind, NotificationBlock)
        if not kind.__subclasses__()
    }
    if (kind := kinds.get(slug)) is None:
        raise InputError(f"There is no block type {slug}; use {', '.join(sorted(kinds))}.")
    known = f"A {slug} has the fields {listing(kind.model_fields, most=30)}."
    if unknown := fields.keys() - kind.model_fields.keys():
        raise InputError(f"There is no field {min(unknown)}. {known}")
    defaults = {"name": slug} if "form_data" in fields else _DEFAULTS.get(slug, {})
    try:
        return kind(**defaults | fields)
    except ValidationError as error:
        wrong = listing(str(one["loc"][0]) for one in error.errors() if one["loc"])
        raise InputError(f"Give or correct {wrong or 'its fields'} with --set. {known}") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"These fields do not make a {slug}; see Prefect's docs.") from None


def _send_all(messages: list[Message], store: Path) -> None:
    problems: dict[str, str | None] = {}
    with prefect_server(store) as wait_for_server:
        try:
            wait_for_server()
        except RunError:
            return
        for number, message in enumerate(messages):
            # A block gets its messages in order, so none follows one that failed.
            problems[message["block"]] = problems.get(message["block"]) or notify(message)
            print(json.dumps([number, problems[message["block"]]]), flush=True)


if __name__ == "__main__":
    _send_all(json.load(sys.stdin), Path(sys.argv[1]))
    # Prefect would go on trying to send its events to a server that has ended.
    os._exit(0)
