"""Columns that must not be inputs: ids in disguise, and the target in disguise."""

import re

import numpy as np
import pandas as pd

from dataworth.tables.task import Task

MIN_ROWS = 30  # fewer show nothing
MAX_ROWS = 5_000  # more show nothing new
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|unnamed)($|[\W_]))|[a-z]I[dD]$")
EXPLAINED = 0.99
MIN_ROWS_A_CLASS = 10


def looks_like_id(column: pd.Series) -> bool:
    """A different code in every row: a token, a running number, or a number named as an id."""
    known = column.dropna()
    if len(known) < max(MIN_ROWS, len(column) / 2) or column.dtype.kind not in "ifO":
        return False
    if column.dtype.kind == "f" and (known != known.round()).any():
        return False
    distinct = known.drop_duplicates()
    if ID_NAME.search(str(column.name)) and len(distinct) >= 0.5 * len(known):
        return True
    if len(distinct) < 0.98 * len(known):
        return False
    if column.dtype.kind == "O":
        return bool(distinct.str.fullmatch(r"[\w.:#/-]*\d[\w.:#/-]*").all())
    # Measurements that lie this close together would repeat.
    return bool(np.median(np.diff(np.sort(distinct))) <= 2)


def leaking_columns(features: pd.DataFrame, labels: pd.Series, task: Task) -> list[str]:
    """Columns that, each by itself, all but state the label. Rows must be in content order."""
    features, labels = features.head(MAX_ROWS), labels.head(MAX_ROWS)
    if len(labels) < MIN_ROWS or labels.nunique() < 2:
        return []
    if task == "regression":
        return [name for name, column in features.items() if _restates(column, labels)]
    classes = pd.factorize(labels)[0]
    errors_of_a_guess = len(classes) - np.bincount(classes).max()
    if errors_of_a_guess < MIN_ROWS_A_CLASS:
        return []
    return [
        name
        for name, column in features.items()
        if _errors_given(column, classes) <= (1 - EXPLAINED) * errors_of_a_guess
    ]


def _restates(column: pd.Series, labels: pd.Series) -> bool:
    """Whether the column is the target in other units, or on another scale."""
    if column.dtype.kind not in "if" or column.notna().mean() < 0.9 or column.nunique() < 2:
        return False
    known = column.notna()
    return bool(abs(column[known].rank().corr(labels[known].rank())) >= 0.9999)


def _errors_given(column: pd.Series, classes: np.ndarray) -> float:
    """Rows that the best simple rule on this column gets wrong: by level, or one range a class."""
    n_classes = classes.max() + 1
    levels, distinct = pd.factorize(column, sort=True)
    levels = levels + 1  # missing cells are a level
    if len(distinct) > len(classes) / 5:
        if column.dtype.kind == "O":
            levels = (levels > 0).astype(int)  # a reason filled in after the event
        else:
            known = levels > 0
            ranks = pd.Series(levels[known]).groupby(classes[known])
            spans = ranks.quantile([0.005, 0.995]).unstack().sort_values(0.005).to_numpy()
            cuts = (spans[:-1, 1] + spans[1:, 0]) / 2
            levels = np.where(known, np.searchsorted(np.sort(cuts), levels) + 1, 0)
    counts = np.bincount(levels * n_classes + classes, minlength=(levels.max() + 1) * n_classes)
    return float(len(classes) - counts.reshape(-1, n_classes).max(axis=1).sum())
