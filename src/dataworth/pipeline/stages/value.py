"""The value stage: one valuation method, whose rounds of shards run on Dask."""

from pathlib import Path

from dataworth.pipeline.context import Run
from dataworth.pipeline.results import write_result
from dataworth.pipeline.stage import Outcome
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
