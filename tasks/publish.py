"""Puts the stages' files together, adds what changed and the report, and swaps them in."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dataworth.base import published
from dataworth.base.files import FORMAT, write_json
from dataworth.base.hashing import code_version
from dataworth.pipeline.changes import write_changes
from dataworth.pipeline.context import Run
from dataworth.pipeline.history import write_history
from dataworth.pipeline.outputs import publish, staging_folder
from dataworth.pipeline.plan import RunPlan
from dataworth.pipeline.run_files import RunFiles
from dataworth.pipeline.stage import stage_code
from dataworth.pipeline.store import stored_outcome
from dataworth.report.build import write_report
from dataworth.tasks.stage import uncached_task

_NOT_RECORDED = {"alerts", "compute", "schedule", "source"}


@uncached_task
def report(folder: Path) -> None:
    write_report(folder)


@uncached_task
def publish_outputs(plan: RunPlan, run: Run) -> None:
    output, record = plan.settings.output, _record(plan, run)
    with staging_folder(output.folder, map(plan.folder, plan.steps)) as staging:
        write_json(staging / published.RUN, record)
        old, new = RunFiles(output.folder, output.store_folder), RunFiles(staging)
        write_history(old, new, write_changes(old, new))
        report(staging)
        for step in plan.steps.values():
            if step.stage.commit:
                stage_code(step.stage.commit)(run, plan.folder(step.name))
        publish(staging, output, record)


def _record(plan: RunPlan, run: Run) -> dict[str, Any]:
    dataset = run.dataset
    return {
        "format": FORMAT,
        "version": version("dataworth"),
        "code": code_version(),
        "fingerprint": plan.fingerprint,
        "data_sha256": dataset.sha256,
        "base": os.path.relpath(Path.cwd(), plan.settings.output.folder.resolve()),
        "inputs": plan.inputs,
        "settings": plan.settings.model_dump(mode="json", exclude=_NOT_RECORDED),
        "task": dataset.task,
        "target": dataset.target,
        "rows": {name: len(getattr(dataset, name)) for name in ("train", "valid", "test")},
        "stages": {name: stored_outcome(plan.folder(name)) for name in plan.steps},
    }
