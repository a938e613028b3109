"""Audit settings that do not suit the data, found before any work is done."""

from typing import TYPE_CHECKING

from dataworth.audit.error_rates import check_good_label
from dataworth.audit.groups import judged_groups
from dataworth.audit.logged import read_log
from dataworth.audit.population import Population, gather
from dataworth.base.errors import InputError
from dataworth.qii.rule import check_threshold, find_class, find_direction
from dataworth.settings.audit import AuditSettings
from dataworth.tables.table import Dataset

if TYPE_CHECKING:
    from dataworth.settings.root import Settings


def check(settings: "Settings", dataset: Dataset) -> None:
    population, audit = gather(dataset, settings.audit)
    for row_id in audit.explain if isinstance(audit.explain, list) else ():
        population.find(row_id)
    read_log(population, audit)
    check_good_label(population, audit)
    if audit.gap:
        if settings.has_own_decisions:
            raise InputError(
                "audit.gap refits the model, so it needs model.name, and not model.uri or "
                "audit.decision."
            )
        check_gap(population, audit, dataset)
    # An outside model has classes of its own, which are checked when it is loaded.
    if settings.has_own_decisions:
        return
    if dataset.task == "regression":
        find_direction(audit.favourable)
    else:
        classes = dataset.train.labels.drop_duplicates().sort_values().to_numpy()
        check_threshold(classes, find_class(classes, audit.favourable), audit.threshold)


def check_gap(population: Population, audit: AuditSettings, dataset: Dataset) -> None:
    assert audit.gap is not None
    if dataset.task == "regression" or audit.threshold is not None:
        raise InputError("audit.gap needs a classifier's own decisions, with no audit.threshold.")
    for name, rows in (("validation", population.valid), ("test", population.test)):
        judged = judged_groups(population.groups[audit.gap.protected][rows], audit.min_group)
        if audit.gap.group not in judged:
            raise InputError(
                f"audit.gap needs {audit.min_group} {name} rows in the group {audit.gap.group!r} "
                f"and as many outside it: add rows, or name one of {judged}."
            )
