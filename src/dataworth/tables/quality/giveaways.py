"""Inputs that a model must not see: those that name a row, and those that give its label away."""

import re

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.names import find_column, match_column
from dataworth.settings.data import DataSettings
from dataworth.tables.table import Table
from dataworth.tables.task import Task

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|key|row|unnamed)[\W_\d]*$|_key$)|[a-z]I[dD]$"
)
# A running number under such a name counts time, and a model may follow its trend.
TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(t|time|timestamp|date|period|step|(second|minute|hour|day|week|month|quarter|year)s?)"
    r"($|[\W_])"
)
FEWEST_FOR_AN_ID, MOST_FOR_AN_ID = 20, 20_000
FEWEST_FOR_A_LEAK, MOST_FOR_A_LEAK = 50, 5_000
# A column gives the target away if it leaves this share of the mistakes of guessing.
MISTAKES_LEFT = 0.02


def unfit_inputs(
    train: Table, valid: Table | None, task: Task, settings: DataSettings, notes: list[str]
) -> list[str]:
    """The inputs to withhold, other than those in `data.keep`. Each gets a note."""
    features = train.features
    kept = [find_column(name, features.columns, "the inputs") for name in settings.keep]
    kept += [name for column in settings.embed if (name := match_column(column, features.columns))]
    time = settings.time and match_column(settings.time, features.columns)
    # Wrong training labels can hide a leak that the validation rows show.
    samples = [table.take(slice(MOST_FOR_A_LEAK)) for table in (train, valid) if table]
    reasons = {}
    for name in features.columns.difference(kept):
        if name != time and _is_like_an_id(features[name], train.providers):
            reasons[name] = "looks like an id"
        elif any(_gives_away(rows.features[name], rows.labels, task) for rows in samples):
            reasons[name] = "gives the target away"
    if len(reasons) == features.shape[1]:
        name, reason = next(iter(reasons.items()))
        raise InputError(
            f"No input is left, since {name!r} {reason}; name it in data.keep to use it."
        )
    notes += [
        f"Column {name!r} {reason}, so the model does not see it; data.keep overrides that."
        for name, reason in reasons.items()
    ]
    return list(reasons)


def _is_like_an_id(column: pd.Series, providers: pd.Series | None) -> bool:
    """Nearly every cell differs, and the column is no measurement, date, prose or embedding."""
    if column.dtype.kind not in "ifO" or len(column) < FEWEST_FOR_AN_ID:
        return False
    named = ID_NAME.search(str(column.name)) is not None
    # Rows may have been delivered twice, which must not disguise a column that says it is an id.
    needed = 0.45 if named else 0.98
    head = column.iloc[:MOST_FOR_AN_ID]
    if head.nunique() < needed * len(head):
        return named and providers is not None and _numbered_by_provider(head, providers)
    if column.dtype.kind == "O":
        return named or bool(head.str.count(" ").mean() < 2 and not head.str.startswith("[").any())
    if (head.dropna() % 1).any():
        return False
    counts_rows = column.is_unique and column.max() - column.min() < 2 * len(column)
    return named or bool(counts_rows and not TIME_NAME.search(str(column.name)))


def _numbered_by_provider(column: pd.Series, providers: pd.Series) -> bool:
    """Providers who each count their rows from 1 repeat one another's ids, but not their own."""
    distinct = column.groupby(providers).nunique()
    return bool(distinct.mean() >= FEWEST_FOR_AN_ID and distinct.sum() >= 0.98 * len(column))


def _gives_away(column: pd.Series, labels: pd.Series, task: Task) -> bool:
    """Whether this column alone predicts the labels all but perfectly."""
    if len(labels) < FEWEST_FOR_A_LEAK:
        return False
    levels = pd.factorize(column, sort=True)[0] + 1
    ordered = column.dtype.kind != "O"
    if task == "regression":
        if not ordered or levels.min() == levels.max() or labels.nunique() == 1:
            return False
        return bool(abs(np.corrcoef(pd.Series(levels).rank(), labels.rank())[0, 1]) > 0.9995)
    classes = pd.factorize(labels)[0]
    n_classes = classes.max() + 1
    guessing = len(labels) - np.bincount(classes).max()
    if guessing < 10:
        return False
    counts = np.bincount(levels * n_classes + classes, minlength=(levels.max() + 1) * n_classes)
    counts = counts.reshape(-1, n_classes)
    if len(labels) - counts.max(axis=1).sum() > MISTAKES_LEFT * guessing:
        return False
    # Many levels fit anything, unless thresholds alone keep the classes apart.
    n_runs = 1 + np.count_nonzero(np.diff(counts[1:].argmax(axis=1)))
    return bool(len(counts) <= guessing / 3 or (ordered and n_runs <= n_classes))
