"""`dataworth quote`: what a delivery would earn, before it is accepted."""

from pathlib import Path
from typing import Annotated

import typer

from dataworth.cli.options import Trust
from dataworth.cli.terminal import say


def quote(
    file: Annotated[Path, typer.Argument(help="A table of rows on offer, with their labels.")],
    out: Annotated[Path, typer.Option(help="The output folder of a run.")] = Path("reports"),
    budget: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="The budget.", show_default="the run's")
    ] = None,
    trust: Trust = False,
) -> None:
    """Say what a delivery would earn in a run's payout, and do to the model. Nothing is stored."""
    from dataworth.pipeline.context import open_run
    from dataworth.pipeline.quoting import quote_file

    for line in repr(quote_file(open_run(out, trust), file, budget)).splitlines():
        say(line)
