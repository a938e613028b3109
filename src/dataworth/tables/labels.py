"""The target column: its task, its classes, and whether a model can be judged on it."""

import numpy as np
import pandas as pd

from dataworth.errors import InputError
from dataworth.settings.data import ColumnType, DataSettings
from dataworth.tables.columns import whole_if_possible
from dataworth.tables.limits import MAX_CLASSES
from dataworth.tables.names import listing
from dataworth.tables.table import Table
from dataworth.tables.task import Task, infer_task


def target_type(settings: DataSettings) -> ColumnType | None:
    return "number" if settings.task == "regression" or settings.target_above is not None else None


def as_labels(labels: pd.Series, settings: DataSettings) -> pd.Series:
    """One label a row, missing where there is none."""
    if labels.dtype.kind == "M":
        raise InputError(f"The target {labels.name!r} holds dates; predict a number or a class.")
    if settings.target_above is not None:
        return (labels > settings.target_above).astype(float).where(labels.notna())
    return labels


def settle_task(labels: pd.Series, settings: DataSettings) -> tuple[pd.Series, Task, list[str]]:
    """Give the labels, none of them missing, the type of their task."""
    task = infer_task(labels) if settings.task == "auto" else settings.task
    if task == "regression":
        return labels.astype(float), task, []
    n_classes = labels.nunique()
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"The target {labels.name!r} has {n_classes:,} classes and the limit is "
            f"{MAX_CLASSES:,}; merge classes with data.labels, or set data.task to regression."
        )
    notes = []
    if labels.dtype.kind in "if":
        whole = whole_if_possible(labels.to_numpy(float)).rename(labels.name)
        # scikit-learn refuses fractions as classes.
        labels = whole if whole.dtype.kind == "i" else labels.astype("str")
        if n_classes > 2 and settings.task == "auto":
            notes.append(
                f"The {n_classes} whole numbers in {labels.name!r} are taken as classes; "
                "set data.task to regression if they are amounts."
            )
    return labels, task, notes


def check_varies(labels: pd.Series, rows: str, task: Task) -> None:
    if labels.nunique() < 2:
        what = "class" if task == "classification" else "value"
        raise InputError(
            f"The {rows} rows have only one {what} of {labels.name!r} "
            f"({listing(labels.unique())}); give rows with at least two."
        )


def compare_classes(train: Table, valid: Table) -> list[str]:
    """Refuse labels spelled so differently that no model could be judged, and note lesser gaps."""
    trained, judged = set(train.labels.unique()), set(valid.labels.unique())
    if len(trained & judged) < 2:
        raise InputError(
            f"The training labels ({listing(sorted(trained))}) and the validation labels "
            f"({listing(sorted(judged))}) have fewer than two classes in common; "
            "spell them alike with data.labels."
        )
    return [
        f"Only the {rows} rows have the labels {listing(np.sort(list(only)))}; "
        "if these are other spellings of a class, merge them with data.labels."
        for rows, only in (("training", trained - judged), ("validation", judged - trained))
        if only
    ]
