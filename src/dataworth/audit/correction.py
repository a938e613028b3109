"""Repairing a model's violations, and what that costs and gains."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from dataworth.audit.decisions import decide_alike, favoured, score
from dataworth.audit.groups import as_text, gap, judged_groups
from dataworth.audit.population import Population
from dataworth.audit.records import GapChange, Repair, Use
from dataworth.audit.repair import repair
from dataworth.models.repaired import RepairedModel
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.tables.table import Dataset


def repair_violations(
    model: Any,
    inputs: pd.DataFrame,
    system: System,
    n_train: int,
    violations: list[Use],
    audit_again: Callable[[System], list[Use]],
) -> tuple[RepairedModel, System, list[Use]]:
    """The repaired model, its decisions and its violations.

    Holding some columns can push another over the threshold, and then that one is held too.
    Reference values come from the training rows alone.
    """
    held: set[str] = set()
    while offending := {name for use in violations for name in use.inputs} - held:
        held |= offending
        repaired = repair(model, inputs[:n_train], sorted(held))
        after = decide_alike(repaired, inputs, system)
        violations = audit_again(after)
    return repaired, after, violations


def compare(
    before: System,
    after: System,
    repaired: RepairedModel,
    dataset: Dataset,
    population: Population,
    settings: AuditSettings,
    remaining: list[Use],
) -> Repair:
    """Score and gaps before and after, on the test rows, or else on the validation rows."""
    rows, table = population.test, dataset.test
    if not len(table):
        rows, table = population.valid, dataset.valid
    metric, score_before = score(before, rows, table.labels)
    return Repair(
        held={name: as_text(value) for name, value in repaired.reference.items()},
        metric=metric,
        test_rows=len(table),
        score_before=score_before,
        score_after=score(after, rows, table.labels)[1],
        disparities=[
            GapChange(
                protected=name,
                group=group,
                count=(groups[rows] == group).sum(),
                before=gap(favoured(before)[rows], groups[rows], group),
                after=gap(favoured(after)[rows], groups[rows], group),
            )
            for name, groups in population.groups.items()
            for group in judged_groups(groups[rows], settings.min_group)
        ],
        violations=remaining,
    )
