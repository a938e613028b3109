"""What drives the decisions, of everyone and of each group."""

import numpy as np

from dataworth.audit.decisions import favoured
from dataworth.audit.groups import gap, judged_groups, sides
from dataworth.audit.population import Population
from dataworth.audit.records import Driver, Influence
from dataworth.compute.engine import Engine
from dataworth.qii.cohorts import Cohort, aggregate_influence
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.shapley.weights import Shapley


def ranked(names: list, values: np.ndarray, stderr: np.ndarray) -> list[Influence]:
    """A record for each input, the largest in size first."""
    order = np.argsort(-np.abs(values), kind="stable")
    return [Influence(input=names[at], value=values[at], stderr=stderr[at]) for at in order]


def shapley_influences(
    system: System, population: Population, settings: AuditSettings, seed: int, engine: Engine
) -> tuple[list[Influence], dict[str, list[Driver]]]:
    """The average influence and each group's drivers, from one run of rounds."""
    cohorts = [Cohort(np.arange(system.n_donors), True, settings.precision)]
    # Of two groups, each is the other's outside, and is measured once.
    numbers: dict[bytes, int] = {}

    def number_of(mask: np.ndarray) -> int:
        if numbers.setdefault(mask.tobytes(), len(cohorts)) == len(cohorts):
            cohorts.append(Cohort(np.flatnonzero(mask), False, settings.precision / 2**0.5))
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
                disparity=ranked(names, *disparity),
                rate=ranked(names, values[inside], stderr[inside]),
            )
        )
    for listed in drivers.values():
        listed.sort(key=lambda driver: driver.gap)
    return ranked(names, values[0], stderr[0]), drivers
