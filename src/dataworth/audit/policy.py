"""Explicit use and proxy use of protected attributes, and the exceptions that excuse them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from dataworth.audit.association import Association, Associations
from dataworth.audit.partial_sums import PartialSums
from dataworth.audit.records import ExcusedUse, Use
from dataworth.audit.subtrees import influential_subtrees
from dataworth.audit.usage import Changes, Columns, Gauge
from dataworth.base.words import count, listing
from dataworth.settings.audit import AuditSettings, PolicyException

MAX_SET = 3
# Sets are searched among this many of the most influential inputs.
MAX_MEMBERS = 20
# The chance of a false alarm within some group, shared by the searches of single inputs, pairs,
# triples, partial sums and subtrees.
FALSE_ALARMS, SEARCHES = 0.05, 5


@dataclass(frozen=True)
class Uses:
    violations: list[Use]
    excused: list[ExcusedUse]
    notes: list[str]


class Suspect(NamedTuple):
    """Inputs that `reveal` an attribute, or, if that is None, the attribute's own column."""

    protected: str
    columns: Columns
    reveal: Association | None
    part: Literal["sum", "subtree"] | None = None
    changes: Changes | None = None


def find_uses(
    gauge: Gauge,
    inputs: pd.DataFrame,
    associations: dict[str, Associations],
    settings: AuditSettings,
) -> Uses:
    """`associations` has an entry for each protected attribute, an input of the model or not."""
    search = _Search(gauge, associations, settings)
    for size in range(1, MAX_SET + 1):
        search.try_sets(size)
    if associations:
        search.try_partial_sums(inputs)
        search.try_subtrees()
    violations, excused = [], []
    for use in sorted(search.found, key=lambda use: (use.kind != "explicit", -use.influence)):
        if reasons := [rule.reason for rule in settings.exceptions if excuses(rule, use, settings)]:
            excused.append(ExcusedUse(**dict(use), reason=" ".join(reasons)))
        else:
            violations.append(use)
    return Uses(violations, excused, search.notes)


def excuses(rule: PolicyException, use: Use, settings: AuditSettings) -> bool:
    return (
        rule.purpose == settings.purpose.strip()
        and set(use.inputs) <= set(rule.inputs)
        and (not rule.protected or use.protected in rule.protected)
    )


class _Search:
    """Each step passes over what an earlier one has found, so that a finding is minimal."""

    def __init__(
        self, gauge: Gauge, associations: dict[str, Associations], settings: AuditSettings
    ) -> None:
        self.gauge, self.associations, self.settings = gauge, associations, settings
        self.names, self.found, self.notes = gauge.system.names, list[Use](), list[str]()
        gauge.measure([(name,) for name in self.names])
        self.most = {name: gauge.measured[name,].shares.max() for name in self.names}
        strongest = sorted(self.names, key=lambda name: -self.most[name])
        members = [name for name in strongest if self.most[name] > gauge.threshold / MAX_SET]
        self.members = sorted(members[:MAX_MEMBERS])
        if associations and len(members) > MAX_MEMBERS:
            self.notes.append(
                f"Every input was checked as a proxy, but pairs and triples only among the "
                f"{MAX_MEMBERS} most influential."
            )

    def try_sets(self, size: int) -> None:
        own = [name for name in self.associations if size == 1 and name in self.names]
        self._judge(
            [Suspect(name, (name,), None) for name in own]
            + [
                Suspect(protected, columns, reveals.of(columns))
                for protected, reveals in self.associations.items()
                for columns in combinations(self.names if size == 1 else self.members, size)
                if self._is_new(protected, columns) and self._reveal_together(reveals, columns)
            ]
        )

    def try_partial_sums(self, inputs: pd.DataFrame) -> None:
        used = [name for name in self.names if self.most[name] > 0]
        sums = PartialSums(self.gauge.system, inputs, used)
        suspects = []
        for protected, reveals in self.associations.items():
            known = {name for use in self._uses_of(protected) for name in use.inputs}
            groups = [scope.people for scope in self.gauge.scopes if scope.protected == protected]
            for columns, values, choices in sums.that_set_apart(groups, known | {protected}):
                reveal = reveals.of_values(values, choices)
                if reveal.share > self.settings.association_threshold:
                    suspects.append(Suspect(protected, columns, reveal, "sum"))
        self._judge(sorted(suspects, key=lambda suspect: -len(suspect.columns)))

    def try_subtrees(self) -> None:
        def is_new(columns: Columns) -> bool:
            return any(self._is_new(protected, columns) for protected in self.associations)

        suspects, subtrees = [], influential_subtrees(self.gauge, is_new)
        for subtree in subtrees.influential:
            for protected, reveals in self.associations.items():
                if self._is_new(protected, subtree.columns):
                    reveal = reveals.of_values(subtree.values(), np.log(subtrees.n_tried))
                    if reveal.share > self.settings.association_threshold:
                        suspects.append(
                            Suspect(protected, subtree.columns, reveal, "subtree", subtree.changes)
                        )
        self._judge(sorted(suspects, key=lambda suspect: len(suspect.columns)))

    def _judge(self, suspects: Sequence[Suspect]) -> None:
        gauge = self.gauge
        sets = sorted({each.columns for each in suspects if each.changes is None})
        gauge.measure(sets)
        gauge.settle(sets)
        n_tests = sum(gauge.groups_of(each.protected).sum() for each in suspects)
        for suspect in suspects:
            changes = suspect.changes or gauge.measured[suspect.columns]
            level = FALSE_ALARMS / SEARCHES / max(n_tests, 1)
            used = gauge.used_in(changes, suspect.protected, level)
            if suspect.part is None:
                # Or a column that reveals a group could join any column that has influence.
                for name in suspect.columns:
                    used &= gauge.measured[name,].shares > gauge.threshold / MAX_SET
            if used.any() and not (suspect.part and self._is_told(suspect)):
                self.found.append(_use(suspect, changes, used, gauge))

    def _uses_of(self, protected: str) -> list[Use]:
        return [use for use in self.found if use.protected == protected]

    def _is_new(self, protected: str, columns: Columns) -> bool:
        known = (set(use.inputs) <= set(columns) for use in self._uses_of(protected))
        return protected not in columns and not any(known)

    def _is_told(self, suspect: Suspect) -> bool:
        """Many parts of a model read much the same inputs, and one finding stands for them."""
        rules, settings = self.settings.exceptions, self.settings
        told = {
            name
            for use in self._uses_of(suspect.protected)
            if not any(excuses(rule, use, settings) for rule in rules)
            for name in use.inputs
        }
        is_new = self._is_new(suspect.protected, suspect.columns)
        return not is_new or 2 * len(told & set(suspect.columns)) >= len(suspect.columns)

    def _reveal_together(self, reveals: Associations, columns: Columns) -> bool:
        """Each member must do some of the revealing, or any influential column could join."""
        share, threshold = reveals.of(columns).share, self.settings.association_threshold

        def takes_part(name: str) -> bool:
            others = tuple(other for other in columns if other != name)
            alone = reveals.of((name,)).share > threshold
            return alone or share - reveals.of(others).share > threshold / MAX_SET

        return share > threshold and all(map(takes_part, columns))


def _use(suspect: Suspect, changes: Changes, used: np.ndarray, gauge: Gauge) -> Use:
    """It names the group whose decisions change most, if it is used in any."""
    protected, reveal, shares = suspect.protected, suspect.reveal, changes.shares
    worst = 1 + int(np.argmax(np.where(used, shares, 0)[1:])) if used[1:].any() else 0
    within = gauge.scopes[worst].group
    effect = f"changes {shares[0]:.{1 if used[0] else 2}%} of decisions"
    if worst and (not used[0] or shares[worst] > 2 * shares[0]):
        people = count(int(gauge.sizes[worst]), "row")
        effect += f", and {shares[worst]:.1%} among the {people} where {protected} is “{within}”"
    if reveal is None:
        text = f"The model uses {protected}: replacing it {effect}."
    else:
        inputs = listing(suspect.columns, 8)
        subject = {
            None: " + ".join(suspect.columns),
            "sum": f"The sum of the effects of {inputs}",
            "subtree": f"A subtree that reads {inputs}",
        }[suspect.part]
        text = (
            f"{subject} is a proxy for {protected}: it explains {reveal.share:.0%} of who is "
            f"“{reveal.group}”, and replacing it {effect}."
        )
    return Use(
        kind="explicit" if reveal is None else "proxy",
        protected=protected,
        inputs=list(suspect.columns),
        influence=shares[0],
        influence_stderr=changes.stderr[0],
        association=None if reveal is None else reveal.share,
        group=within if reveal is None else reveal.group,
        text=text,
        part=suspect.part,
        within=within,
        influence_within=shares[worst] if worst else None,
    )
