"""Which rows of today's files the ledger holds already, though the files may have changed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.tables.quality.overlap import cell_codes, fold_text, row_codes
from dataworth.tables.table import Dataset, Table

# A provider's files still hold its earlier deliveries if they hold this share of those rows.
_STILL_THERE = 0.9


def as_read_today(remembered: Table, dataset: Dataset) -> Table:
    """The ledger's rows in today's columns and spellings. Columns that they lack are missing."""
    train, valid = dataset.train, dataset.valid
    features = remembered.features.reindex(columns=train.features.columns)
    for name, column in train.features.items():
        kinds = {column.dtype.kind, features[name].dtype.kind}
        if features[name].isna().all():
            features[name] = column.iloc[:0].reindex(features.index)
        elif len(kinds) > 1 and not kinds <= set("biuf") and column.notna().any():
            raise InputError(
                f"Column {name!r} is of another type than in the ledger's earlier periods; "
                "give it its old type with data.types, or leave it out with data.exclude."
            )
        elif name not in dataset.embeddings:
            features[name] = _respelled(features[name], column, valid.features[name])
    if (remembered.labels.dtype.kind == "O") != (train.labels.dtype.kind == "O"):
        raise InputError(
            "The labels are of another type than in the ledger's earlier periods; spell them as "
            "before, or start a new ledger with payout.ledger."
        )
    labels = _respelled(remembered.labels, train.labels, valid.labels)
    return replace(remembered, features=features, labels=labels)


def _respelled(old: pd.Series, *today: pd.Series) -> pd.Series:
    """Each reading of the files keeps one of a text's spellings, and not always the same one."""
    if old.dtype.kind != "O":
        return old
    known = pd.concat([*today, old], ignore_index=True)
    first = known.groupby(fold_text(known)).transform("first")
    return first.iloc[sum(map(len, today)) :].set_axis(old.index).rename(old.name)


def recognise(
    train: Table, remembered: Table, inputs: list[str], has_ids: bool
) -> tuple[np.ndarray, Table]:
    """Mask of the training rows that the ledger holds, and its rows that they do not hold.

    Both tables are as `for_the_ledger` returns them, and are compared on `inputs`. Where columns
    are few, new rows equal old ones by chance. So equal rows are the same rows only if their ids
    or delivery times agree too, or else if nearly all the provider's old rows recur.
    """
    n, by_time = len(train), has_times(train) and has_times(remembered)

    def keys(table: Table) -> pd.DataFrame:
        marks = ([_given_ids(table)] if has_ids else []) + [table.withheld] * by_time
        parts = [table.features[inputs], table.labels, table.providers, *marks]
        return pd.concat(parts, axis=1, ignore_index=True)

    codes = pd.Series(row_codes(cell_codes(keys(train), keys(remembered))))
    turns = codes.groupby([codes, codes.index < n]).cumcount()
    found = pd.Series(row_codes([codes.to_numpy(), turns.to_numpy()])).duplicated(keep=False)
    booked, recurs = np.split(found.to_numpy(), [n])
    if not has_ids and not by_time:
        shares = pd.Series(recurs).groupby(remembered.providers).mean()
        whole = shares.index[shares >= _STILL_THERE]
        booked = booked & pd.Series(train.providers).isin(whole).to_numpy()
        recurs = recurs & pd.Series(remembered.providers).isin(whole).to_numpy()
    return booked, remembered.take(~recurs)


def has_times(rows: Table) -> bool:
    return bool(rows.withheld.notna().any(axis=None))


def _given_ids(rows: Table) -> pd.Series:
    """Without what `distinct_ids` adds, which changes as rows with the same id arrive."""
    pairs = zip(rows.row_ids, pd.Series(rows.providers), strict=True)
    ids = pd.Series([one.removeprefix(f"{provider}:") for one, provider in pairs], dtype="str")
    return ids.str.replace(r"(#\d+)+$", "", regex=True)
