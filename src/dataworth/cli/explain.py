"""`dataworth explain`: why the model decided as it did for one row."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

import typer

from dataworth.cli.options import Trust
from dataworth.cli.terminal import say


def explain(
    row_id: Annotated[str, typer.Argument(help="The row's id, as in values.csv.")],
    out: Annotated[Path, typer.Option(help="The output folder of a run.")] = Path("reports"),
    page: Annotated[
        Path | None, typer.Option(help="Where to write the page.", show_default="OUT/explanations/")
    ] = None,
    trust: Trust = False,
) -> None:
    """Print one row's decision with its positive and negative factors, and write it as a page."""
    from dataworth.audit.explanation import explain_row
    from dataworth.audit.page import explanation_lines, explanation_page
    from dataworth.base.files import write_atomically
    from dataworth.compute.engine import local_engine
    from dataworth.pipeline.context import open_run

    run = open_run(out, trust)
    settings, engine = run.settings, local_engine()
    explanation = explain_row(
        run.audited_model, run.dataset, settings.audit, row_id, settings.valuation.seed, engine
    )
    for line in explanation_lines(explanation):
        say(line)
    page = page or out / "explanations" / _file_name(row_id)
    page.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(page, explanation_page(explanation, run.dataset.sha256).encode())
    say(f"Wrote {page}")


def _file_name(row_id: str) -> str:
    """An id that is no safe name on every file system gets a digest, to keep it apart."""
    safe = re.sub(r"[^a-z0-9_-]", "_", row_id.lower())[:60]
    digest = "" if safe == row_id else "-" + hashlib.sha256(row_id.encode()).hexdigest()[:8]
    return f"{safe}{digest}.html"
