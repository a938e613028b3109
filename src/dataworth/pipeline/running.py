"""Runs one stage into its folder in the store, unless it is there already."""

from pathlib import Path
from typing import Any

from dataworth.base.files import remove
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import RunPlan, Step
from dataworth.pipeline.stage import Stage, stage_code
from dataworth.pipeline.store import MODELS_FOLDER, seal_stage, stored_outcome
from dataworth.pipeline.table import STAGES
from dataworth.services.mlflow_models import save_model
from dataworth.tables.embedded import load_vectors
from dataworth.tables.pretrained import without_cells


def run_step(plan: RunPlan, run: Run, step: Step) -> bool:
    """Returns whether it had to run. The steps that it waits for must be done."""
    folder, stage = plan.folder(step.name), step.stage
    if stored_outcome(folder) is not None:
        return False
    if "embed" in plan.steps and stored_outcome(plan.folder("embed")) is not None:
        load_vectors(run.dataset, plan.folder("embed"))
    remove(folder)
    folder.mkdir(parents=True)
    needed = {
        other.gives[0]: _result(plan, other, other.gives[1])
        for other in STAGES
        if other.gives and other.name in stage.needs
    }
    outcome = stage_code(stage.function)(run, folder, *step.arguments, **needed)
    written = {path.name for path in folder.glob("[!.]*")}
    if odd := (written - set(stage.sometimes)) ^ set(stage.outputs):
        raise RuntimeError(f"The stage {stage.name} and the table of stages disagree on {odd}.")
    notes = list(outcome.notes)
    if run.settings.tracking.enabled:
        models = outcome.models
        if run.dataset.embeddings:
            models = {name: without_cells(model) for name, model in models.items()}
        notes += _save_models(models, folder / MODELS_FOLDER)
    shown = {"summary": outcome.summary, "notes": notes, "label": outcome.label}
    seal_stage(folder, {**shown, "gate": outcome.gate, "metrics": outcome.metrics})
    return True


def _result(plan: RunPlan, stage: Stage, reader: str) -> Any:
    results = {
        "".join(step.arguments): stage_code(reader)(plan.folder(step.name))
        for step in plan.steps.values()
        if step.stage is stage
    }
    if not stage.each:
        return results.get("")
    # Under the name of the method that ran, which `auto` chooses only once the rows are read.
    return {getattr(result, "method", name): result for name, result in results.items()}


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
