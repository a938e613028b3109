"""The search for a less discriminatory alternative, and what each one costs and gains."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dataworth.audit.candidates import Contender, Workshop
from dataworth.audit.decisions import decide_alike, favoured, score
from dataworth.audit.error_rates import in_models_classes
from dataworth.audit.groups import as_text, cross, gap, judged_groups, sides
from dataworth.audit.population import Population
from dataworth.audit.rates import clearly_under, rates_by_group
from dataworth.audit.records import Alternative, GapChange, Use
from dataworth.audit.subject import Subject
from dataworth.base.errors import InputError
from dataworth.base.words import count, listing
from dataworth.models.adapters import takes_weights
from dataworth.models.repaired import RepairedModel
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.tables.table import Dataset

# How far fairlearn lets a group's rate be from everyone's.
PARITY_BOUNDS = (0.04, 0.01)
# A gap is wider if it grew by more than this, and by more than so many standard errors.
LEAST_WIDENING, STANDARD_ERRORS = 0.005, 1.64
# People with the same score get the same decision, so a rate cannot always be met exactly.
SAME_RATE = 0.02
# fairlearn meets its bound in a smaller combination of groups by fitting that group's noise.
FEWEST_TO_CONSTRAIN = 200


class Found(NamedTuple):
    """`repair` is the most accurate alternative without a fault, and `model` is its model."""

    alternatives: list[Alternative]
    repair: Alternative | None
    model: RepairedModel | None
    notes: list[str]


@dataclass(frozen=True)
class AlternativeSearch:
    """`unseen` masks the rows that the audited model was not trained on."""

    subject: Subject
    dataset: Dataset
    population: Population
    settings: AuditSettings
    unfitted: Any
    unseen: np.ndarray
    audit_again: Callable[[System, pd.DataFrame], list[Use]]

    @cached_property
    def labels(self) -> pd.Series | None:
        """An outside model has classes of its own, and its alternatives keep them."""
        return in_models_classes(self.subject, self.population.labels, self.settings)

    @property
    def scored(self) -> slice:
        """Where alternatives are scored: on test rows, or else on the next best."""
        shown = (self.population.test, self.population.valid, slice(0, len(self.dataset.train)))
        return next(rows for rows in shown if rows.stop > rows.start)

    @property
    def rows(self) -> slice:
        """Where rates are compared: those rows, and a like share of the unlabelled ones.

        The labelled rows alone may all have been approved. Rows come in the order of their hashes,
        so the first unlabelled ones are a fair sample.
        """
        scored, n_labelled = self.scored, self.population.test.stop
        more = len(self.dataset.unlabelled or ()) * (scored.stop - scored.start) // n_labelled
        return slice(scored.start, scored.stop + more)

    def run(self, violations: list[Use]) -> Found:
        notes: list[str] = []
        tried = [(each, self._compared(each, left)) for each, left in self._try(violations, notes)]
        passing = [pair for pair in tried if not pair[1].faults]
        alternatives = [alternative for _, alternative in tried]
        if not len(self.dataset.test):
            notes.append("With no test rows, alternatives were judged on the other rows.")
        if self.dataset.target and not self.unseen[self.scored].all():
            notes.append(
                "The audited model has no test score, since it may have been trained on the rows "
                "that were split off; give rows that it has not seen as data.test."
            )
        if not passing:
            return Found(alternatives, None, None, notes)
        # Chosen on validation rows, so that the test score stays a fair one.
        best, repair = max(passing, key=lambda pair: self._merit(pair[0]))
        return Found(alternatives, repair, best.model, notes)

    def _try(
        self, violations: list[Use], notes: list[str]
    ) -> Iterator[tuple[Contender, list[Use]]]:
        features = self.population.columns[self.population.features]
        train = self.dataset.train
        if self.labels is not None:
            train = replace(train, labels=self.labels[: len(train)].infer_objects())
        embedded = self.population.embedded
        workshop = Workshop(self.subject, train, features, self.unfitted, self.rows, embedded)
        offending = {name for use in violations for name in use.inputs}
        if offending:
            yield self._until_clean(workshop.held, offending, self.subject.inputs)
        if self.unfitted is None:
            return
        is_regressor = self.subject.system.rule.classes is None
        if self.labels is None or is_regressor != (self.dataset.task == "regression"):
            notes.append(
                "No model was refitted, since the labels are not the model's outputs; "
                "set audit.good_label or data.task."
            )
            return
        try:
            # A refitted model could take up a protected column that this one does not use.
            without = offending | set(self.settings.protected)
            refitted, left = self._until_clean(workshop.refitted, without, features)
            yield refitted, left
            if len(self.subject.system.rule.labels) > 2 or is_regressor:
                notes.append("fairlearn's constraints were not tried: they need two classes.")
            elif not takes_weights(self.unfitted):
                notes.append("fairlearn's constraints were not tried: the model takes no weights.")
            else:
                without, threshold = (
                    set(map(str, refitted.model.reference)),
                    refitted.system.rule.threshold,
                )
                for bound in PARITY_BOUNDS:
                    make = partial(
                        workshop.constrained,
                        groups=self._crossed(),
                        bound=bound,
                        threshold=threshold or 0.5,
                    )
                    yield self._until_clean(make, without, features)
        except InputError as error:
            notes.append(f"An alternative could not be made. {error}")

    def _until_clean(
        self, make: Callable[[set[str]], Contender], held: set[str], inputs: pd.DataFrame
    ) -> tuple[Contender, list[Use]]:
        """Taking columns away can push another over the threshold, and then that one goes too."""
        while True:
            candidate = make(held)
            left = self.audit_again(candidate.system, candidate.inputs)
            more = held | {name for use in left for name in use.inputs}
            if more == held or more >= set(inputs):
                return candidate, left
            held = more

    def _crossed(self) -> np.ndarray:
        """The training rows' groups of all attributes at once.

        A row in a rare combination goes with the smallest of its own groups that is not too small.
        """
        attributes = [
            groups[: len(self.dataset.train)] for groups in self.population.groups.values()
        ]
        fallback = np.zeros(len(self.dataset.train), int)
        sizes = np.full(len(fallback), np.inf)
        for at, groups in enumerate(attributes):
            counts = np.bincount(groups.codes + 1)[groups.codes + 1]
            smaller = (counts < sizes) & (counts >= self.settings.min_group)
            fallback[smaller] = -1 - (groups.codes[smaller] + 1).astype(int) * len(attributes) - at
            sizes = np.where(smaller, counts, sizes)
        codes = reduce(cross, attributes).codes.astype(int) + 1
        codes = np.where(np.bincount(codes)[codes] >= FEWEST_TO_CONSTRAIN, codes, fallback)
        _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
        return np.where(counts[codes] >= self.settings.min_group, codes, -1)

    def _score(self, model: Any, inputs: pd.DataFrame, rows: slice, is_ours: bool) -> float | None:
        """None without labels, or where the model may have been trained on the rows."""
        if (
            self.labels is None
            or rows.start == rows.stop
            or not (is_ours or self.unseen[rows].all())
        ):
            return None
        labels = self.labels[rows].infer_objects()
        return score(decide_alike(model, inputs[rows], self.subject.system), slice(None), labels)

    def _merit(self, candidate: Contender) -> float:
        found = self._score(
            candidate.model, candidate.inputs, self.population.valid, candidate.is_ours
        )
        return -np.inf if found is None else found

    def _compared(self, candidate: Contender, violations: list[Use]) -> Alternative:
        rows, system = self.rows, self.subject.system
        before, after = favoured(system), favoured(candidate.system)
        changes, widened = [], []
        for name, groups in self.population.groups.items():
            shown = judged_groups(groups[rows], self.settings.min_group)
            for group in judged_groups(groups, self.settings.min_group):
                places = [slice(None), rows] if group in shown else [slice(None)]
                if wider := any(_widens(before[at], after[at], groups[at], group) for at in places):
                    widened.append(f"{name} “{group}”")
                if group in shown:
                    changes.append(
                        GapChange(
                            protected=name,
                            group=group,
                            count=(groups[rows] == group).sum(),
                            before=gap(before[rows], groups[rows], group),
                            after=gap(after[rows], groups[rows], group),
                            widened=wider,
                        )
                    )
        alternative = Alternative(
            held={name: as_text(value) for name, value in candidate.model.reference.items()},
            metric="r2" if system.rule.classes is None else "accuracy",
            test_rows=len(before[rows]),
            score_before=self._score(self.subject.model, self.subject.inputs, self.scored, False),
            score_after=self._score(
                candidate.model, candidate.inputs, self.scored, candidate.is_ours
            ),
            disparities=changes,
            violations=violations,
            name=candidate.name,
            rate_before=before[rows].mean(),
            rate_after=after[rows].mean(),
        )
        faults = self._faults(alternative, widened, after)
        return alternative.model_copy(update={"faults": faults})

    def _faults(self, alternative: Alternative, widened: list[str], after: np.ndarray) -> list[str]:
        faults, least = [], self.settings.min_ratio
        if alternative.violations:
            faults.append(f"has {count(len(alternative.violations), 'violation')}")
        if widened:
            faults.append(f"widens the gap for {listing(widened)}")
        elif (alternative.widest_after or 0) > (alternative.widest_before or 0):
            faults.append("widens the widest gap")
        rate = alternative.rate_before or 0
        noise = np.sqrt(rate * (1 - rate) / alternative.test_rows)
        if abs((alternative.rate_after or 0) - rate) > max(SAME_RATE, noise):
            faults.append("cannot be set to favour as many people")
        if least and any(
            clearly_under(rates_by_group(after, groups, self.settings.min_group), least)
            for groups in self.population.groups.values()
        ):
            faults.append("falls short of audit.min_ratio")
        return faults


def _widens(before: np.ndarray, after: np.ndarray, groups: pd.Categorical, group: str) -> bool:
    """Both models decide for the same people, so only those whose decision changes add noise."""
    changed = after.astype(float) - before
    stderr = np.sqrt(sum(changed[side].var() / side.sum() for side in sides(groups, group)))
    growth = abs(gap(after, groups, group)) - abs(gap(before, groups, group))
    return bool(growth > max(LEAST_WIDENING, STANDARD_ERRORS * stderr))
