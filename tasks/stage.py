"""What makes a function a stage: a Prefect task whose files are kept, and reused when intact."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State

from dataworth.base.files import remove
from dataworth.pipeline.stage import Outcome
from dataworth.pipeline.store import MODELS_FOLDER, seal_stage, stored_outcome
from dataworth.services.mlflow_models import save_model

# Prefect's own cache keys on a path rather than on a file's content, and stores pickles.
uncached_task = task(cache_policy=NO_CACHE, persist_result=False)


def stage(function: Callable[..., Outcome]) -> Task:
    """`function(run, folder, ...)` fills a folder that is named after the stage's content hash."""

    @wraps(function)
    def run_unless_stored(run: Any, folder: Path, *arguments: Any, **options: Any) -> State | None:
        if stored_outcome(folder) is not None:
            return Completed(name="Cached")
        remove(folder)
        folder.mkdir(parents=True)
        outcome = function(run, folder, *arguments, **options)
        notes = list(outcome.notes)
        if run.settings.tracking.enabled:
            notes += _save_models(outcome.models, folder / MODELS_FOLDER)
        shown = {"summary": outcome.summary, "notes": notes}
        seal_stage(folder, {**shown, "gate": outcome.gate, "metrics": outcome.metrics})
        return None

    as_task: Any = uncached_task(run_unless_stored)
    as_task.__wrapped__ = function  # The bare function, for callers that need no store.
    return as_task


def _save_models(models: dict[str, Any], folder: Path) -> list[str]:
    notes = []
    for name, model in models.items():
        try:
            save_model(model, folder / name)
        except Exception as error:
            # Any estimator may be named, and one that skops cannot write can still be valued.
            if isinstance(error, OSError) or isinstance(error.__cause__, OSError):
                raise
            remove(folder / name)
            cause = error.__cause__ or error
            notes.append(f"The {name} cannot be stored without pickle ({cause}), so is not logged.")
    return notes
