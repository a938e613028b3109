"""Inputs that a model must not see: those that name a row, and those that give its label away."""

import re

import numpy as np
import pandas as pd

from dataworth.tables.task import Task

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|key|row|unnamed)[\W_\d]*$|_key$)|[a-z]I[dD]$"
)
FEW_ROWS = 20
ROWS_TO_JUDGE_A_LEAK = 50
# A column gives the target away if it leaves this share of the mistakes of guessing.
MISTAKES_LEFT = 0.02


def is_like_an_id(column: pd.Series, providers: pd.Series | None) -> bool:
    """Nearly every cell differs, and the column is no measurement, date, prose or embedding."""
    if column.dtype.kind not in "ifO" or len(column) < FEW_ROWS:
        return False
    named = ID_NAME.search(str(column.name)) is not None
    # Rows may have been delivered twice, which must not disguise a column that says it is an id.
    needed = 0.45 if named else 0.98
    head = column.iloc[:20_000]
    if head.nunique() < needed * len(head):
        return named and providers is not None and _numbered_by_provider(head, providers)
    if column.dtype.kind == "O":
        return named or bool(head.str.count(" ").mean() < 2 and not head.str.startswith("[").any())
    if (head.dropna() % 1).any():
        return False
    counts_rows = column.is_unique and column.max() - column.min() < 2 * len(column)
    return named or bool(counts_rows)


def _numbered_by_provider(column: pd.Series, providers: pd.Series) -> bool:
    """Providers who each count their rows from 1 repeat one another's ids, but not their own."""
    distinct = column.groupby(providers).nunique()
    return bool(distinct.mean() >= FEW_ROWS and distinct.sum() >= 0.98 * len(column))


def gives_away(column: pd.Series, labels: pd.Series, task: Task) -> bool:
    """Whether this column alone predicts the labels all but perfectly."""
    if len(labels) < ROWS_TO_JUDGE_A_LEAK:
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
