"""Decisions beside labels: error rates and calibration by group, with their intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dataworth.audit.decisions import chances
from dataworth.audit.groups import as_text
from dataworth.audit.logged import spelling
from dataworth.audit.population import Population
from dataworth.audit.rates import wilson
from dataworth.audit.records import Calibration, ErrorRates, Judged, Share
from dataworth.audit.subject import Subject
from dataworth.base.errors import InputError
from dataworth.base.words import count, quoted
from dataworth.settings.audit import AuditSettings

CALIBRATION_BINS, FEWEST_REFUSED = 5, 30


@dataclass(frozen=True)
class Outcomes:
    """For the judged `rows`: their decisions, which labels are good, and the model's chances."""

    record: Judged
    rows: np.ndarray
    favoured: np.ndarray
    good: np.ndarray
    chances: np.ndarray | None


def outcomes(
    subject: Subject, population: Population, settings: AuditSettings, unseen: np.ndarray
) -> Outcomes | None:
    """None if no label says who merited a favourable decision. `unseen` rows trained no model."""
    labelled = population.labels.notna().to_numpy() & subject.decided
    if not labelled.any() or settings.decision == population.target:
        return None
    if (found := _good_labels(subject, population.labels[labelled], settings)) is None:
        return None
    good, words = np.zeros(len(labelled), bool), found[1]
    good[labelled] = found[0]
    # A logged decision was made before its outcome was known.
    held_out = bool(subject.log or (labelled & unseen).any())
    rows = np.flatnonzero(labelled & unseen if held_out and not subject.log else labelled)
    text = f"A label is good where {population.target} is {words}. "
    text += f"Decisions are compared with the labels of {count(len(rows), 'row')}"
    if not held_out:
        text += ", on which the model may have been trained, so it may look better than it is"
        text += "; give rows that it has not seen as data.test"
    elif not subject.log:
        text += " that the model was not trained on"
    if n_unlabelled := int(population.labels.isna().sum()):
        text += (
            f". Another {n_unlabelled:,} have no label. If those are the people who were turned "
            "down, these figures say nothing of how many of them were wronged"
        )
    is_own = not subject.log or (not subject.decision.stand_in and (labelled & unseen)[rows].all())
    chance = chances(subject.system, rows) if is_own else None
    record = Judged(rows=len(rows), held_out=held_out, good=words, text=f"{text}.")
    return Outcomes(record, rows, subject.favoured[rows], good[rows], chance)


def good_label_mask(labels: pd.Series, wanted: object) -> np.ndarray:
    alike = [label for label in labels.unique() if spelling(label) == spelling(wanted)]
    return labels.isin(alike).to_numpy()


def check_good_label(population: Population, settings: AuditSettings) -> None:
    labels = population.labels.dropna()
    if settings.good_label is not None and not good_label_mask(labels, settings.good_label).any():
        raise InputError(
            f"No row has the label {settings.good_label!r}: unset audit.good_label"
            + (f", or set it to one of {quoted(labels.unique())}." if len(labels) else ".")
        )


def _good_labels(
    subject: Subject, labels: pd.Series, settings: AuditSettings
) -> tuple[np.ndarray, str] | None:
    rule, amounts = subject.system.rule, labels.infer_objects()
    if rule.classes is None and settings.good_label is None and amounts.dtype.kind in "iuf":
        side = "at least" if rule.favourable else "below"
        return rule.from_scores(amounts.to_numpy(float)) == 1, f"{side} {rule.threshold:,.10g}"
    of_model = None if subject.decision.stand_in else rule.favourable_label
    guesses = [
        guess
        for guess in (settings.favourable, subject.decision.favourable)
        if not _is_contradicted(subject, labels, guess)
    ]
    for wanted in (settings.good_label, of_model, *guesses):
        if wanted is not None and (good := good_label_mask(labels, wanted)).any():
            return good, f"“{as_text(labels[good].iloc[0])}”"
    return None


def _is_contradicted(subject: Subject, labels: pd.Series, guess: object) -> bool:
    """A label of 1 may be a default where a logged 1 is an approval. The approved then lack it.

    They are compared with the refused, or with a half if hardly any of those have a label.
    """
    good, favoured = good_label_mask(labels, guess), subject.favoured[labels.index]
    refused = good[subject.decided[labels.index] & ~favoured]
    expected = refused.mean() if len(refused) >= FEWEST_REFUSED else 0.5
    return spelling(guess) in ("0", "1") and bool(good[favoured].sum() < expected * favoured.sum())


def in_models_classes(
    subject: Subject, labels: pd.Series, settings: AuditSettings
) -> pd.Series | None:
    """The labels as the model would name them, or None if they cannot be matched with its own."""
    rule, known = subject.system.rule, labels.dropna()
    if known.empty or rule.classes is None:
        return labels if known.infer_objects().dtype.kind in "iuf" else None
    classes = {spelling(label): label for label in rule.labels}
    renamed = {label: classes.get(spelling(label)) for label in known.unique()}
    # A stand-in's 0 and 1 are our own codes, and need not mean what the labels' do.
    is_unmatched = subject.decision.stand_in or None in renamed.values()
    if len(classes) == 2 and (is_unmatched or settings.good_label is not None):
        if (found := _good_labels(subject, known, settings)) is None:
            return None
        bad, good = rule.labels if rule.favourable else rule.labels[::-1]
        renamed = dict.fromkeys(renamed, bad) | dict.fromkeys(known[found[0]].unique(), good)
    return None if None in renamed.values() else pd.Series(map(renamed.get, labels), dtype=object)


def errors_by_group(found: Outcomes, groups: pd.Categorical, min_group: int) -> list[ErrorRates]:
    groups = groups[found.rows]
    return [
        _error_rates(group, found, np.asarray(groups == group))
        for group, size in groups.value_counts().items()
        if size >= min_group
    ]


def _error_rates(group: str, found: Outcomes, inside: np.ndarray) -> ErrorRates:
    favoured, good = found.favoured[inside], found.good[inside]
    calibration, bins = None, []
    if found.chances is not None:
        chance = found.chances[inside]
        places = np.minimum((chance * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        calibration = _calibration(chance, good)
        bins = [_calibration(chance[places == at], good[places == at]) for at in np.unique(places)]
    return ErrorRates(
        group=group,
        accuracy=_share(favoured == good),
        true_positive_rate=_share(favoured[good]) if good.any() else None,
        false_negative_rate=_share(~favoured[good]) if good.any() else None,
        false_positive_rate=_share(favoured[~good]) if not good.all() else None,
        precision=_share(good[favoured]) if favoured.any() else None,
        calibration=calibration,
        calibration_bins=bins,
    )


def _calibration(chance: np.ndarray, good: np.ndarray) -> Calibration:
    return Calibration(predicted=chance.mean(), observed=_share(good))


def _share(events: np.ndarray) -> Share:
    value, low, high = wilson(int(events.sum()), len(events))
    return Share(value=value, low=low, high=high, count=len(events))
