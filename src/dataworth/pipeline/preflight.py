"""Reads the tables and refuses a bad request, before anything slow has started."""

import os

from dataworth.base.errors import RunError
from dataworth.base.hashing import file_hash, json_hash
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import RunPlan, files_to_read
from dataworth.pipeline.settling import SETTLED_INPUTS
from dataworth.pipeline.stage import stage_code
from dataworth.pipeline.store import stored_outcome
from dataworth.tables.dataset import load_dataset
from dataworth.tables.embedded import with_stand_ins
from dataworth.tables.review.applying import apply_review
from dataworth.tables.table import Dataset


def checked_dataset(plan: RunPlan) -> Dataset:
    settings = plan.settings
    needs_labels = bool(settings.valuation.methods) or not settings.has_own_decisions
    dataset = load_dataset(settings.data_to_read(), settings.valuation.seed, needs_labels)
    if settings.cleaning.review:
        dataset = apply_review(dataset, settings.cleaning.review, settings.data)
    _check_unchanged(plan)
    for embedding in dataset.embeddings.values():
        embedding.store = settings.output.store_folder
    run = Run(settings, with_stand_ins(dataset))
    for step in plan.steps.values():
        if step.stage.check:
            stage_code(step.stage.check)(run, *step.arguments)
    for step in plan.steps.values():
        if step.stage.forecast and stored_outcome(plan.folder(step.name)) is None:
            stage_code(step.stage.forecast)(run, *step.arguments)
    return dataset


def _check_unchanged(plan: RunPlan) -> None:
    """The files must be those of the plan, and those that a tick saw to be whole."""
    planned = json_hash(plan.inputs)
    now = json_hash({str(path): file_hash(path) for path in files_to_read(plan.settings)})
    if now != planned or os.environ.get(SETTLED_INPUTS, planned) != planned:
        raise RunError("The data changed while it was being read; run again when it is whole.")
