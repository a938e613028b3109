"""`dataworth alert`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from dataworth.base.errors import InputError, RunError
from dataworth.cli.options import PARAMS, Params
from dataworth.cli.terminal import say


def alert(
    block: Annotated[str, typer.Argument(metavar="TYPE/NAME", help="As in slack-webhook/team.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="Save the block with these fields."),
    ] = None,
    params: Params = None,
    out: Annotated[Path | None, typer.Option(help="The --out folder of the runs.")] = None,
) -> None:
    """Save one of Prefect's notification blocks, and send a test message through it."""
    from dataworth.pipeline.outputs import make_private
    from dataworth.services.notifying import make_block, notify
    from dataworth.services.prefect_server import prefect_server
    from dataworth.settings.loading import load_settings
    from dataworth.settings.operations import BLOCK_FORM, OutputSettings, is_block_name

    if not is_block_name(block):
        raise InputError(f"{BLOCK_FORM.capitalize()}.")
    settings = None if out else load_settings(params or PARAMS)
    store = (settings.output if settings else OutputSettings(folder=out)).store_folder
    slug, _, name = block.partition("/")
    fields = dict(map(_field, assignments or []))
    make_private(store)
    # The libraries would print a webhook's secret address.
    logging.disable()
    with prefect_server(store) as wait_for_server:
        from prefect.events.worker import EventsWorker

        new = make_block(slug, fields) if fields else None
        wait_for_server()
        if new:
            if (store / "prefect").is_dir():
                (store / "prefect").chmod(0o700)
            new.save(name, overwrite=True)
            say(f"Saved {block}.")
        body = "Failed runs, failed gates and providers that get worse can be reported here."
        problem = notify({"block": block, "subject": "dataworth: a test", "body": body})
        EventsWorker.drain_all(timeout=5)
    if problem:
        raise RunError(f"The test message did not arrive: {problem}.")
    say("A test message was sent.")
    if not settings or block not in settings.alerts.blocks:
        say(f"To get alerts there, add {block} to the setting alerts.blocks.")


def _field(assignment: str) -> tuple[str, Any]:
    """Text stays text, such as a phone number. Only a list or a mapping is read as YAML."""
    from dataworth.settings.loading import parse_assignment

    name, equals, value = assignment.partition("=")
    if not (equals and name.isidentifier()):
        raise InputError("Write each --set as FIELD=VALUE, as in --set url=https://...")
    return parse_assignment(assignment) if value.startswith(("[", "{")) else (name, value)
