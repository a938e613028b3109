"""Notes on what the validation rows share with the training rows, however they were split."""

import pandas as pd

from dataworth.base.words import counted
from dataworth.settings.data import DataSettings
from dataworth.tables.splits.by_time import is_time
from dataworth.tables.splits.keys import plain_names
from dataworth.tables.table import Table


def leak_notes(
    tables: dict[str, Table], marks: dict[str, pd.DataFrame], settings: DataSettings
) -> list[str]:
    if marks["train"].empty:
        return []
    train, valid = (marks[split].iloc[tables[split].position] for split in ("train", "valid"))
    notes = []
    if "group" in train and (n_shared := _count_shared(valid["group"], train["group"])):
        notes.append(
            f"The training rows hold the {settings.split_by!r} of "
            f"{counted(n_shared, 'validation row')}, so scores may be too high; "
            "data.split_by keeps them apart only when data.valid is unset."
        )
    # Ids that never repeat name rows, and files may each count theirs from 1.
    repeats = "group" not in train and "id" in train and train["id"].dropna().duplicated().any()
    if repeats and (n_shared := _count_shared(valid["id"], train["id"])):
        notes.append(
            f"The training rows hold the {settings.id!r} of "
            f"{counted(n_shared, 'validation row')}. If it names a customer or the like, scores "
            f"may be too high: set data.split_by to {settings.id!r}, and give no data.valid."
        )
    timed = "time" in train and is_time(train["time"])
    if timed and (n_early := int((valid["time"] < train["time"].dropna().max()).sum())):
        notes.append(
            f"By {settings.time!r}, some training rows are later than "
            f"{counted(n_early, 'validation row')}."
        )
    return notes


def _count_shared(valid: pd.Series, train: pd.Series) -> int:
    held, seen = plain_names(valid.dropna()), plain_names(train.dropna())
    return int(held.isin(seen[seen.isin(held)]).sum())
