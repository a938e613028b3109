"""The target column becomes classes or numbers, the same way in every split."""

import re

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.names import match_column, name_key
from dataworth.base.words import quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.limits import MAX_CLASSES
from dataworth.tables.parsing.cells import MISSING, MISSING_UNLESS_TEXT
from dataworth.tables.parsing.columns import whole_if_possible
from dataworth.tables.table import Table
from dataworth.tables.task import Task, infer_task

LIST = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)
QUOTED_ITEMS = re.compile(r"""[\[({](["']).*\1,? ?\1.*\1[\])}]""")
BETWEEN_LABELS = re.compile(r" *[|;,] *")
YES_OR_NO = {"yes", "y", "true", "t", "1", "no", "n", "false", "f", "0"}


def check_label_texts(labels: pd.Series, target: str, settings: DataSettings) -> None:
    """Refuse texts that would pass for further classes, unless a setting says that they are."""
    if labels.dtype.kind != "O" or settings.labels or match_column(target, settings.types):
        return
    texts = set(labels.dropna().unique().tolist())
    _check_one_label_a_row(texts, target)
    if len(texts) > 3 and {text.lower() for text in texts} <= YES_OR_NO:
        raise InputError(
            f"The target {target!r} spells yes and no in many ways, {quoted(sorted(texts), 10)}; "
            "match them up with data.labels, as in {Y: yes, N: no}."
        )


def _check_one_label_a_row(texts: set[str], target: str) -> None:
    all_lists = all(map(LIST.fullmatch, texts))

    def is_several(text: str) -> bool:
        parts = BETWEEN_LABELS.split(text)
        joined = len(parts) > 1 and texts.issuperset(parts)
        return bool(
            joined or QUOTED_ITEMS.fullmatch(text) or (all_lists and re.search("[, ]", text))
        )

    if several := sorted(filter(is_several, texts)):
        raise InputError(
            f"The target {target!r} holds several labels a row, such as {quoted(several[:1])}; "
            "give each label a column and value one at a time, or make the target text in "
            "data.types to take each combination as a class."
        )


def spelled_alike(labels: pd.Series, settings: DataSettings, notes: list[str]) -> pd.Series:
    """Apply `data.labels`, and drop a final dot that only some labels have."""
    if labels.dtype.kind != "O":
        return labels
    texts = labels.dropna().unique().tolist()
    if settings.labels:
        found = set(map(name_key, texts))
        if unused := [old for old in settings.labels if name_key(old) not in found]:
            notes.append(f"No row has the labels {quoted(unused)}, which data.labels renames.")
        return _renamed(labels, texts, settings.labels)
    bare = {name_key(text): text for text in texts}
    dotted = {
        text: bare[name_key(text[:-1])]
        for text in texts
        if text.endswith(".") and name_key(text[:-1]) in bare
    }
    if dotted:
        notes.append(f"The labels {quoted(sorted(dotted))} are read without their final dot.")
    return labels.replace(dotted)


def _renamed(labels: pd.Series, texts: list[str], rules: dict[str, str]) -> pd.Series:
    """The labels were read verbatim for the rules' sake, so gaps and numbers are found here."""
    new = {name_key(old): renamed for old, renamed in rules.items()}
    gaps = set(MISSING) - set(MISSING_UNLESS_TEXT) - set(new)
    names = {text: new.get(name_key(text), text) for text in texts if name_key(text) not in gaps}
    # Labels that no rule names still count as one in any letter case.
    first = {name_key(name): name for name in sorted(names.values(), reverse=True)}
    labels = labels.map({text: first[name_key(name)] for text, name in names.items()}).astype("str")
    numbers = pd.to_numeric(labels, errors="coerce")
    return numbers.astype(np.float64) if numbers.count() == labels.count() else labels


def settle_task(
    labels: pd.Series, target: str, settings: DataSettings, is_category: bool = False
) -> tuple[pd.Series, Task]:
    """From labels of which none is missing."""
    numeric = labels.dtype.kind in "biuf"
    if labels.dtype.kind == "M":
        raise InputError(f"The target {target!r} holds dates; give a column of classes or numbers.")
    if not numeric and (settings.target_above is not None or settings.task == "regression"):
        raise InputError(
            f"The target {target!r} holds text, such as {quoted(labels.unique(), 2)}; "
            "give numbers, or unset data.task and data.target_above."
        )
    if settings.target_above is not None:
        return (labels > settings.target_above).astype(np.int64), "classification"
    inferred: Task = "classification" if is_category else infer_task(labels)
    task = inferred if settings.task == "auto" else settings.task
    if task == "regression":
        return labels.astype(np.float64), task
    if labels.dtype.kind == "b":
        labels = labels.astype(bool)
    if labels.dtype.kind == "f":
        labels = whole_if_possible(labels.to_numpy()).set_axis(labels.index)
        labels = labels.astype("str") if labels.dtype.kind == "f" else labels
    if (n_classes := labels.nunique()) > MAX_CLASSES:
        raise InputError(
            f"The target {target!r} has {n_classes:,} classes and the limit is {MAX_CLASSES:,}; "
            "check that it is the right column, or merge classes with data.labels."
        )
    return labels, task


def check_variety(table: Table, target: str, rows: str) -> None:
    if not len(table):
        raise InputError(f"No {rows} row has a label in {target!r}; give labelled rows.")
    if table.labels.nunique() == 1:
        raise InputError(
            f"The {rows} rows have one class only, {quoted(table.labels[:1])}, in {target!r}; "
            "give rows of at least two."
        )


def compare_classes(train: Table, valid: Table, notes: list[str]) -> None:
    """Labels that validation lacks may be other spellings, and would count as wrong answers."""
    notes += _labels_of_their_own(train)
    foreign = ~train.labels.isin(valid.labels.unique())
    if not foreign.any():
        return
    owners = pd.Series("", foreign.index) if train.providers is None else train.providers
    by_owner = pd.DataFrame({"foreign": foreign, "label": train.labels}).groupby(owners)
    alien = by_owner["foreign"].all() & (by_owner["label"].nunique() > 1) & (by_owner.size() >= 10)
    if foreign.all() or alien.any():
        theirs = train.labels if foreign.all() else train.labels[owners == alien.idxmax()]
        raise InputError(
            f"The training labels {quoted(sorted(theirs.unique()))} are not the validation labels "
            f"{quoted(sorted(valid.labels.unique()))}; match them up with data.labels."
        )
    notes.append(
        f"No validation row has the labels {quoted(sorted(train.labels[foreign].unique()))}; "
        "if they are other spellings, merge them with data.labels."
    )


def _labels_of_their_own(train: Table) -> list[str]:
    """Validation rows that were split off hold every provider's spellings, and so expose none."""
    if train.providers is None or train.providers.nunique() < 2:
        return []
    alone = train.providers.groupby(train.labels).transform("nunique") == 1
    apart = alone.groupby(train.providers).all() & (train.providers.value_counts() >= 10)
    if not apart.any():
        return []
    return [
        f"No other provider has any label of {quoted(apart.index[apart])}; if theirs are other "
        "spellings, merge them with data.labels."
    ]
