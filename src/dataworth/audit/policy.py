"""Explicit use and proxy use of protected attributes, and the exceptions that excuse them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dataworth.audit.association import Associations
from dataworth.audit.records import ExcusedUse, Use
from dataworth.compute.engine import Engine
from dataworth.qii.cohorts import Cohort, set_influence
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings, PolicyException

MAX_SET = 3
# Sets are searched among this many of the most influential inputs.
MAX_MEMBERS = 20

Columns = tuple[str, ...]


@dataclass(frozen=True)
class Uses:
    """`influences` has the (value, stderr) of each input, and of each set that was measured."""

    influences: dict[Columns, tuple[float, float]]
    violations: list[Use]
    excused: list[ExcusedUse]
    notes: list[str]


def find_uses(
    system: System,
    associations: dict[str, Associations],
    settings: AuditSettings,
    seed: int,
    engine: Engine,
) -> Uses:
    """`associations` has an entry for each protected attribute, an input of the model or not."""
    threshold = settings.influence_threshold
    influences = _measure(system, [(name,) for name in system.names], settings, seed, engine)
    strongest = sorted(system.names, key=lambda name: -influences[name,][0])
    members = [name for name in strongest if influences[name,][0] > threshold / MAX_SET]
    notes = []
    if associations and len(members) > MAX_MEMBERS:
        notes.append(
            f"Every input was checked as a proxy, but pairs and triples only among the "
            f"{MAX_MEMBERS} most influential."
        )
    members = sorted(members[:MAX_MEMBERS])
    proxies: list[tuple[str, Columns]] = []
    for size in range(1, MAX_SET + 1):
        candidates = [
            (protected, columns)
            for protected, reveals in associations.items()
            for columns in combinations(system.names if size == 1 else members, size)
            if protected not in columns
            and not any(of == protected and set(found) < set(columns) for of, found in proxies)
            and _reveal_together(reveals, columns, settings.association_threshold)
        ]
        if unmeasured := sorted({columns for _, columns in candidates} - set(influences)):
            influences |= _measure(system, unmeasured, settings, seed, engine)
        proxies += [pair for pair in candidates if influences[pair[1]][0] > threshold]
    used = [name for name in associations if influences.get((name,), (0,))[0] > threshold]
    findings = [_explicit(name, *influences[name,]) for name in used] + sorted(
        (_proxy(of, found, *influences[found], associations[of]) for of, found in proxies),
        key=lambda finding: -finding.influence,
    )
    violations, excused = [], []
    for finding in findings:
        if reasons := [
            rule.reason for rule in settings.exceptions if excuses(rule, finding, settings)
        ]:
            excused.append(ExcusedUse(**dict(finding), reason=" ".join(reasons)))
        else:
            violations.append(finding)
    return Uses(influences, violations, excused, notes)


def excuses(rule: PolicyException, finding: Use, settings: AuditSettings) -> bool:
    return (
        rule.purpose == settings.purpose.strip()
        and set(finding.inputs) <= set(rule.inputs)
        and (not rule.protected or finding.protected in rule.protected)
    )


def _reveal_together(reveals: Associations, columns: Columns, threshold: float) -> bool:
    """Each member must do some of the revealing, or any influential column could join any set."""
    share = reveals.of(columns).share

    def takes_part(name: str) -> bool:
        others = tuple(other for other in columns if other != name)
        alone = reveals.of((name,)).share > threshold
        return alone or share - reveals.of(others).share > threshold / MAX_SET

    return share > threshold and all(map(takes_part, columns))


def _measure(
    system: System, sets: list[Columns], settings: AuditSettings, seed: int, engine: Engine
) -> dict[Columns, tuple[float, float]]:
    """The chance that replacing each set changes a decision, most precisely near the threshold."""
    threshold = settings.influence_threshold
    finest = min(threshold / 10, settings.precision)

    def strictness(values: np.ndarray) -> np.ndarray:
        return finest / np.clip(np.abs(values - threshold) / 4, finest, settings.precision)

    masks = np.array([[name in columns for name in system.names] for columns in sets])
    everybody = Cohort(np.arange(system.n_donors), keep=True, precision=finest)
    found = set_influence(system, masks, [everybody], seed, engine, strictness=strictness)
    estimates = zip(found.values[0].tolist(), found.stderr[0].tolist(), strict=True)
    return dict(zip(sets, estimates, strict=True))


def _explicit(protected: str, influence: float, stderr: float) -> Use:
    return Use(
        kind="explicit",
        protected=protected,
        inputs=[protected],
        influence=influence,
        influence_stderr=stderr,
        association=None,
        group=None,
        text=f"The model uses {protected}: replacing it changes {influence:.1%} of decisions.",
    )


def _proxy(
    protected: str, columns: Columns, influence: float, stderr: float, reveals: Associations
) -> Use:
    share, group = reveals.of(columns)
    return Use(
        kind="proxy",
        protected=protected,
        inputs=list(columns),
        influence=influence,
        influence_stderr=stderr,
        association=share,
        group=group,
        text=f"{' + '.join(columns)} is a proxy for {protected}: it explains {share:.0%} of who "
        f"is “{group}”, and replacing it changes {influence:.1%} of decisions.",
    )
