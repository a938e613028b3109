"""Chooses how the training rows are split, and says what was done."""

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import counted
from dataworth.settings.data import DataSettings
from dataworth.tables.splits.by_content import salted, split_by_content
from dataworth.tables.splits.by_key import split_by_key
from dataworth.tables.splits.by_time import in_order_of_time, labels_follow_keys, split_by_time
from dataworth.tables.splits.keys import row_keys
from dataworth.tables.table import WORDS, Table
from dataworth.tables.task import Task


def split_off(
    tables: dict[str, Table],
    marks: pd.DataFrame,
    task: Task,
    settings: DataSettings,
    seed: int,
    notes: list[str],
) -> dict[str, Table]:
    """The training table in parts, one for each split that `tables` lacks.

    `marks` holds the ids, groups and times of the training files' rows, in the files' order.
    """
    rows = tables["train"]
    held = [split for split in ("valid", "test") if split not in tables]
    classes = rows.labels if task == "classification" else None
    if not marks.empty:
        marks = marks.iloc[rows.position].reset_index(drop=True)
    together = _column_kept_together(marks, settings)
    if "time" in marks:
        times = in_order_of_time(marks["time"], str(settings.time), notes)
        keys = salted(row_keys(rows, marks), seed) if together else None
        # To foresee more of a known customer is a fair test, unless that is to recall a label.
        if keys is not None and "group" not in marks and not labels_follow_keys(rows.labels, keys):
            together, keys = None, None
        places = split_by_time(times, keys, len(held))
    elif not marks.empty:
        places = split_by_key(salted(row_keys(rows, marks), seed), classes, len(held))
    else:
        places = split_by_content(rows.features, rows.hashes(), classes, len(held), seed)
    time = settings.time if "time" in marks else None
    parts = {split: rows.take(places == place) for place, split in enumerate(["train", *held])}
    if any(parts[split].labels.nunique() < 2 for split in ("train", "valid")):
        raise _cannot_split(len(rows), time, together)
    sizes = " and ".join(counted(len(parts[split]), f"{WORDS[split]} row") for split in held)
    how = f"as the latest by {time!r}" if time else f"with seed {seed}"
    how += f", keeping the rows of each {together!r} together" if together else ""
    notes.append(
        f"No validation file was given, so {sizes} were split off {how}; they are not valued."
    )
    return parts


def _column_kept_together(marks: pd.DataFrame, settings: DataSettings) -> str | None:
    if "group" in marks:
        return settings.split_by
    return settings.id if "id" in marks and marks["id"].dropna().duplicated().any() else None


def _cannot_split(n_rows: int, time: str | None, together: str | None) -> InputError:
    how = f" by {time!r}" if time else ""
    how += f" with each {together!r} on one side" if together else ""
    return InputError(
        f"{counted(n_rows, 'row')} with these labels cannot be split{how} so that training and "
        "validation rows both have two different labels; give more rows, or a file with --valid."
    )
