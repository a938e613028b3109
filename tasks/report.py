"""The last stage: one page for a reader, and the plots, from the other stages' files."""

from pathlib import Path

from dataworth.report.build import write_report
from dataworth.runtime.context import Run
from dataworth.runtime.stage import Outcome
from dataworth.tasks.stage import stage


@stage
def report(run: Run, folder: Path) -> Outcome:
    write_report(folder)
    return Outcome()
