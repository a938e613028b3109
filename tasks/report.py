"""The last stage: one page for a reader, and the plots, from the other stages' files."""

from pathlib import Path

from dataworth.report.build import write_report
from dataworth.tasks.stage import uncached_task


@uncached_task
def report(folder: Path) -> None:
    write_report(folder)
