"""`dataworth trace`: which training rows made the model predict as it does for some rows."""

from pathlib import Path
from typing import Annotated

import typer

from dataworth.cli.options import Trust
from dataworth.cli.terminal import say


def trace(
    row_ids: Annotated[
        list[str], typer.Argument(metavar="ROW_ID...", help="The id of a row, or of several.")
    ],
    out: Annotated[Path, typer.Option(help="The output folder of a run.")] = Path("reports"),
    label: Annotated[
        str | None, typer.Option(help="Trace towards this label.", show_default="the row's own")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write every training row's value here.")] = None,
    max_fits: Annotated[
        int | None,
        typer.Option(min=1, help="More fits lower the error.", show_default=False),
    ] = None,
    trust: Trust = False,
) -> None:
    """Print the training rows that pushed a prediction most towards its label, and away."""
    from dataworth.pipeline.context import open_run
    from dataworth.pipeline.tracing import trace_lines, trace_rows
    from dataworth.tables.export import write_csv

    traced = trace_rows(open_run(out, trust), row_ids, label, max_fits)
    for line in trace_lines(traced):
        say(line)
    if csv:
        csv.parent.mkdir(parents=True, exist_ok=True)
        write_csv(traced.table, csv)
        say(f"Wrote {csv}")
