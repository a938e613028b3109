"""A whole audit: influences, rates by group, the policy, explanations and corrections."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dataworth.audit.association import Associations
from dataworth.audit.correction import compare, repair_violations
from dataworth.audit.decisions import decide, favoured, model_inputs
from dataworth.audit.explanation import describe_person, ranked
from dataworth.audit.groups import cross, gap, judged_groups, sides
from dataworth.audit.policy import Uses, excuses, find_uses
from dataworth.audit.population import Population, gather
from dataworth.audit.rates import rates_by_group
from dataworth.audit.records import (
    AuditRecord,
    CrossedGroups,
    Driver,
    ExceptionRecord,
    Explanation,
    Groups,
    Influence,
    Influences,
    InputAssociation,
    Policy,
    Repair,
)
from dataworth.compute.engine import Engine
from dataworth.models.repaired import RepairedModel
from dataworth.qii.cohorts import Cohort, aggregate_influence
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.shapley.weights import Shapley
from dataworth.tables.table import Dataset


@dataclass(frozen=True)
class Audit:
    """`record` is the content of audit.json. The others are there if they were asked for."""

    record: AuditRecord
    repaired: RepairedModel | None
    gap_values: pd.DataFrame | None


def run_audit(
    model: Any,
    dataset: Dataset,
    settings: AuditSettings,
    engine: Engine,
    *,
    seed: int = 0,
    unfitted: Any = None,
) -> Audit:
    """Audit a fitted model over all the dataset's rows. `settings.gap` needs it `unfitted` too."""
    population, settings = gather(dataset, settings)
    inputs = model_inputs(model, population)
    system, decision = decide(model, inputs, settings)
    associations = {name: Associations(inputs, each) for name, each in population.groups.items()}
    uses = find_uses(system, associations, settings, seed, engine)
    average, drivers, explanations = _shapley_influences(
        system, inputs, population, settings, seed, engine
    )
    unary = np.array([uses.influences[name,] for name in system.names]).T
    notes = [*system.notes, *uses.notes, *_cautions(system, population, settings)]
    repair = traced = repaired = gap_values = None
    if settings.repair and uses.violations:
        repaired, after, remaining = repair_violations(
            model,
            inputs,
            system,
            len(dataset.train),
            uses.violations,
            lambda changed: find_uses(changed, associations, settings, seed, engine).violations,
        )
        repair = compare(system, after, repaired, dataset, population, settings, remaining)
        notes += _repair_cautions(repair, dataset)
    elif settings.repair:
        notes.append("No repaired model was made, since there is no violation.")
    if settings.gap:
        from dataworth.audit.gap import trace_gap

        traced, gap_values = trace_gap(
            unfitted, system, dataset, population, settings, seed, engine
        )
    record = AuditRecord(
        rows=len(inputs),
        inputs=system.names,
        decision=decision,
        influences=Influences(
            average=average, unary=ranked(system.names, unary[0], unary[1], by_size=True)
        ),
        groups=[
            Groups(
                protected=name,
                unknown=groups.isna().sum(),
                rates=rates_by_group(favoured(system), groups, settings.min_group),
                drivers=drivers[name],
                associations=_single_associations(name, associations[name], system, uses),
            )
            for name, groups in population.groups.items()
        ],
        crossed=_crossed_rates(system, population, settings),
        policy=_policy(settings, uses),
        violations=uses.violations,
        excused=uses.excused,
        explanations=explanations,
        repair=repair,
        gap=traced,
        notes=notes,
    )
    return Audit(record, repaired, gap_values)


def _shapley_influences(
    system: System,
    inputs: pd.DataFrame,
    population: Population,
    settings: AuditSettings,
    seed: int,
    engine: Engine,
) -> tuple[list[Influence], dict[str, list[Driver]], list[Explanation]]:
    """The average influence, each group's drivers and each explanation, from one run of rounds."""
    if isinstance(settings.explain, list):
        people = [population.find(row_id) for row_id in settings.explain]
    else:
        people = np.argsort(favoured(system), kind="stable")[: settings.explain].tolist()
    precision = settings.precision
    cohorts = [Cohort(np.arange(len(inputs)), True, precision)]
    cohorts += [Cohort(np.array([row]), False, precision) for row in people]
    # Of two groups, each is the other's outside, and is measured once.
    numbers: dict[bytes, int] = {}

    def number_of(mask: np.ndarray) -> int:
        if numbers.setdefault(mask.tobytes(), len(cohorts)) == len(cohorts):
            cohorts.append(Cohort(np.flatnonzero(mask), False, precision / 2**0.5))
        return numbers[mask.tobytes()]

    compared = {
        (name, group): [number_of(side) for side in sides(groups, group)]
        for name, groups in population.groups.items()
        for group in judged_groups(groups, settings.min_group)
    }
    found = aggregate_influence(system, Shapley(), cohorts, seed, engine)
    names, values, stderr = system.names, found.values, found.stderr
    drivers: dict[str, list[Driver]] = {name: [] for name in population.groups}
    for (name, group), (inside, outside) in compared.items():
        disparity = values[inside] - values[outside], np.hypot(stderr[inside], stderr[outside])
        drivers[name].append(
            Driver(
                group=group,
                gap=gap(favoured(system), population.groups[name], group),
                disparity=ranked(names, *disparity, by_size=True),
                rate=ranked(names, values[inside], stderr[inside], by_size=True),
            )
        )
    for listed in drivers.values():
        listed.sort(key=lambda driver: driver.gap)
    explanations = [
        describe_person(system, inputs, row, population.row_ids[row], values[at], stderr[at])
        for at, row in enumerate(people, 1)
    ]
    return ranked(names, values[0], stderr[0], by_size=True), drivers, explanations


def _crossed_rates(
    system: System, population: Population, settings: AuditSettings
) -> list[CrossedGroups]:
    return [
        CrossedGroups(
            protected=[a, b],
            unknown=(both := cross(of_a, of_b)).isna().sum(),
            rates=rates_by_group(favoured(system), both, settings.min_group),
        )
        for (a, of_a), (b, of_b) in combinations(population.groups.items(), 2)
    ]


def _single_associations(
    protected: str, reveals: Associations, system: System, uses: Uses
) -> list[InputAssociation]:
    found = [(name, reveals.of((name,))) for name in system.names if name != protected]
    return [
        InputAssociation(
            input=name, association=share, group=group, influence=uses.influences[name,][0]
        )
        for name, (share, group) in sorted(found, key=lambda pair: -pair[1].share)
    ]


def _policy(settings: AuditSettings, uses: Uses) -> Policy:
    exceptions = [
        ExceptionRecord(
            **dict(rule), applied=any(excuses(rule, use, settings) for use in uses.excused)
        )
        for rule in settings.exceptions
    ]
    return Policy.model_validate(dict(settings) | {"exceptions": exceptions})


def _repair_cautions(repair: Repair, dataset: Dataset) -> list[str]:
    notes = []
    if repair.score_before is None:
        notes.append("The repair has no score: the model's outputs are not the data's labels.")
    if not len(dataset.test):
        notes.append("With no test rows, the repair was judged on validation rows.")
    return notes


def _cautions(system: System, population: Population, settings: AuditSettings) -> list[str]:
    notes = [
        f"No two groups of {name} have {settings.min_group} rows, so its rates cannot be compared "
        "and a proxy for it may go unseen."
        for name, groups in population.groups.items()
        if not judged_groups(groups, settings.min_group)
    ]
    notes += [
        f"The exception for {', '.join(rule.inputs)} is for the purpose “{rule.purpose}”, "
        "which is not audit.purpose, so it does not apply."
        for rule in settings.exceptions
        if rule.purpose != settings.purpose.strip()
    ]
    if len(np.unique(system.decisions)) == 1:
        notes.append("The model gives every row the same decision, so there is little to explain.")
    return notes
