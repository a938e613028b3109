"""A whole audit: influences, rates by group, the policy, explanations and corrections."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dataworth.audit.association import Associations
from dataworth.audit.correction import AlternativeSearch, Found
from dataworth.audit.embedded import with_guesses
from dataworth.audit.error_rates import errors_by_group, outcomes
from dataworth.audit.explanation import explain_people
from dataworth.audit.groups import cross, judged_groups
from dataworth.audit.influences import ranked, shapley_influences
from dataworth.audit.policy import Uses, excuses, find_uses
from dataworth.audit.population import Population, gather
from dataworth.audit.rates import clearly_under, rates_by_group
from dataworth.audit.reasons import list_reasons
from dataworth.audit.records import (
    AuditRecord,
    CrossedGroups,
    ExceptionRecord,
    Groups,
    Influences,
    InputAssociation,
    Policy,
    Rate,
    Shortfall,
    Use,
)
from dataworth.audit.subject import Subject, make_subject
from dataworth.audit.usage import Gauge
from dataworth.base.words import count
from dataworth.compute.engine import Engine
from dataworth.models.repaired import RepairedModel
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.tables.table import Dataset

NO_VIOLATION = "No alternative model was sought, since there is no violation."
NO_GOOD_LABEL = (
    "There are no error rates, since it is not clear which label merits the favourable decision; "
    "name it in audit.good_label."
)


@dataclass(frozen=True)
class Audit:
    """`record` is the content of audit.json. The others are there if they were asked for."""

    record: AuditRecord
    repaired: RepairedModel | None
    gap_values: pd.DataFrame | None
    reasons: pd.DataFrame | None


def run_audit(
    model: Any,
    dataset: Dataset,
    settings: AuditSettings,
    engine: Engine,
    *,
    seed: int = 0,
    unfitted: Any = None,
    outside: bool = False,
) -> Audit:
    """Audit a fitted model, or with `settings.decision` and no model a stand-in, over all rows.

    `unfitted` is refitted for `settings.gap` and `settings.repair`. An `outside` model was not
    trained by us, so it may have seen the rows that we split off.
    """
    population, settings = gather(dataset, settings)
    subject = make_subject(model, population, settings, seed)
    system, unseen = subject.system, _unseen(dataset, population, outside)
    gauge = Gauge(system, population.groups, settings, seed, engine)
    associations = _associations(subject.inputs, population)
    uses = find_uses(gauge, subject.inputs, associations, settings)
    average, drivers = shapley_influences(system, population, settings, seed, engine)
    judged = outcomes(subject, population, settings, unseen) if population.groups else None
    groups = [
        Groups(
            protected=name,
            unknown=of_rows.isna().sum(),
            rates=_rates(subject, of_rows, settings),
            drivers=drivers[name],
            associations=_single_associations(name, associations[name], gauge),
            errors=errors_by_group(judged, of_rows, settings.min_group) if judged else [],
        )
        for name, of_rows in population.groups.items()
    ]
    shortfalls = _shortfalls(groups, settings.min_ratio)

    def audit_again(changed: System, inputs: pd.DataFrame) -> list[Use]:
        reveals = (
            associations
            if inputs.columns.equals(subject.inputs.columns)
            else _associations(inputs, population)
        )
        again = Gauge(changed, population.groups, settings, seed, engine)
        return find_uses(again, inputs, reveals, settings).violations

    found = Found([], None, None, [NO_VIOLATION] * settings.repair)
    if settings.repair and (uses.violations or shortfalls):
        search = AlternativeSearch(
            subject, dataset, population, settings, unfitted, unseen, audit_again
        )
        found = search.run(uses.violations)
    traced = gap_values = None
    if settings.gap:
        # Only this part of an audit loads the valuation's libraries.
        from dataworth.audit.gap import trace_gap

        traced, gap_values = trace_gap(
            unfitted, system, dataset, population, settings, seed, engine
        )
    reasons, notes = list_reasons(subject, population, settings, engine)
    if groups and not judged and population.target not in ("", settings.decision):
        notes.append(NO_GOOD_LABEL)
    unary = np.array([np.array(gauge.measured[name,])[:, 0] for name in system.names])
    record = AuditRecord(
        rows=len(subject.inputs),
        inputs=system.names,
        decision=subject.decision,
        influences=Influences(average=average, unary=ranked(system.names, *unary.T)),
        groups=groups,
        crossed=_crossed_rates(subject, population, settings),
        policy=_policy(settings, uses),
        violations=uses.violations,
        excused=uses.excused,
        explanations=explain_people(
            subject, population, settings, _to_explain(subject, population, settings), engine
        ),
        repair=found.repair,
        gap=traced,
        notes=[
            *system.notes,
            *uses.notes,
            *_cautions(subject, dataset, population, settings),
            *found.notes,
            *notes,
        ],
        judged=judged.record if judged else None,
        shortfalls=shortfalls,
        alternatives=found.alternatives,
    )
    return Audit(record, found.model, gap_values, reasons)


def _unseen(dataset: Dataset, population: Population, outside: bool) -> np.ndarray:
    unseen = np.zeros(len(population.row_ids), bool)
    unseen[population.valid] = dataset.valid_given or not outside
    unseen[population.test] = dataset.test_given or not outside
    return unseen


def _associations(inputs: pd.DataFrame, population: Population) -> dict[str, Associations]:
    return {
        name: Associations(with_guesses(inputs, groups, population.embedded), groups)
        for name, groups in population.groups.items()
    }


def _to_explain(subject: Subject, population: Population, settings: AuditSettings) -> list[int]:
    if isinstance(settings.explain, list):
        return [population.find(row_id) for row_id in settings.explain]
    last = subject.favoured | ~subject.decided | ~subject.explainable
    return np.argsort(last, kind="stable")[: settings.explain].tolist()


def _rates(subject: Subject, groups: pd.Categorical, settings: AuditSettings) -> list[Rate]:
    decided = subject.decided
    return rates_by_group(subject.favoured[decided], groups[decided], settings.min_group)


def _shortfalls(groups: list[Groups], least: float | None) -> list[Shortfall]:
    return [
        Shortfall(protected=table.protected, group=rate.group, ratio=rate.ratio)
        for table in groups
        for rate in (clearly_under(table.rates, least) if least else ())
    ]


def _crossed_rates(
    subject: Subject, population: Population, settings: AuditSettings
) -> list[CrossedGroups]:
    return [
        CrossedGroups(
            protected=[a, b],
            unknown=(both := cross(of_a, of_b)).isna().sum(),
            rates=_rates(subject, both, settings),
        )
        for (a, of_a), (b, of_b) in combinations(population.groups.items(), 2)
    ]


def _single_associations(
    protected: str, reveals: Associations, gauge: Gauge
) -> list[InputAssociation]:
    found = [(name, reveals.of((name,))) for name in gauge.system.names if name != protected]
    return [
        InputAssociation(
            input=name, association=share, group=group, influence=gauge.measured[name,].shares[0]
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


def _cautions(
    subject: Subject, dataset: Dataset, population: Population, settings: AuditSettings
) -> list[str]:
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
    if dataset.unlabelled:
        notes.append(
            f"The audit includes the {count(len(dataset.unlabelled), 'row')} without a label."
        )
    if undecided := int((~subject.decided).sum()):
        notes.append(f"The rates leave out {count(undecided, 'row')} with no logged decision.")
    if len(np.unique(subject.system.decisions)) == 1:
        notes.append("The model gives every row the same decision, so there is little to explain.")
    return notes
