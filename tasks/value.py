"""The value stage: one valuation method, whose rounds of shards run on Dask."""

from pathlib import Path

from dataworth.runtime.context import Run
from dataworth.runtime.results import write_result
from dataworth.runtime.stage import Outcome
from dataworth.tasks.stage import stage


@stage
def value(run: Run, folder: Path, method: str) -> Outcome:
    result = run.value(method)
    write_result(result, folder)
    measures = ("score", "baseline", "converged", "n_fits", "n_failures")
    return Outcome(
        notes=[f"{method}: {note}" for note in result.notes],
        metrics={name: float(getattr(result, name)) for name in measures},
    )
