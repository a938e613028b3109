"""Which training row a verdict is about, if that row is still as it was."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from dataworth.base.names import name_key
from dataworth.tables.table import WORDS, Dataset, Table

NO_ROW = -1
CHANGED = "the row has changed"
_HALVES = slice(1, 13), slice(13, 25)
# The search for new columns hashes this many columns at most, which takes about half a second.
MOST_HASHED = 5000
# What `distinct_ids` adds to an id once another row has it too.
_TOLD_APART = re.compile(r"^.*:|#\d+$")
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+?\d+|\d{16,}")


def fingerprints(table: Table) -> pd.Series:
    """A hash of each row's inputs and label, and then one that takes in the withheld cells too.

    Either half recognises the row. So a verdict outlives both a change in a cell that the model
    never sees, and a column's move into or out of data.exclude. The letter before them keeps a
    spreadsheet from reading a number.
    """
    whole = replace(table, features=table.features.join(table.withheld))
    halves = zip(_half(table), _half(whole), strict=True)
    return pd.Series([f"r{a:012x}{b:012x}" for a, b in halves], dtype="str")


def _half(table: Table) -> list[int]:
    return (table.hashes() >> np.uint64(16)).tolist()


def find_rows(lines: pd.DataFrame, dataset: Dataset, has_ids: bool) -> pd.DataFrame:
    """For each line, the `row` by position or else the `reason` why there is none."""
    train, given = dataset.train, lines["fingerprint"]
    rows = pd.Series(_by_id(lines["row_id"], train.row_ids), lines.index)
    found = fingerprints(train.take(rows.clip(0).to_numpy())).set_axis(lines.index)
    is_same = pd.concat([given.str[half] == found.str[half] for half in _HALVES], axis=1).any(
        axis=1
    )
    changed = (rows != NO_ROW) & (given != "") & ~is_same
    changed[changed] = ~_only_gained_columns(rows[changed], given[changed], dataset)
    rows[changed] = NO_ROW
    if len(lost := lines[(rows == NO_ROW) & (given != "")]):
        rows[lost.index] = _by_content(lost, train, set(rows), has_ids)
    reasons = _whereabouts(lines["row_id"], dataset).mask(changed, CHANGED)
    return pd.DataFrame({"row": rows, "reason": reasons.where(rows == NO_ROW, "")})


def _only_gained_columns(rows: pd.Series, given: pd.Series, dataset: Dataset) -> np.ndarray:
    """Whether each row has its `given` fingerprint once some neighbouring inputs are left out."""
    table, is_same = dataset.train.take(rows.to_numpy()), np.zeros(len(rows), bool)
    wanted = np.array([int(one[_HALVES[0]], 16) for one in given])
    names = dataset.in_file_order(table.features).columns
    for run in islice(_runs(len(names)), MOST_HASHED // max(len(names), 1) + 1):
        if is_same.all():
            break
        fewer = replace(table, features=table.features.drop(columns=names[run]))
        is_same |= wanted == _half(fewer)
    return is_same


def _runs(n_columns: int) -> Iterator[slice]:
    """Where new columns may stand, the likeliest first: few of them, and towards the end."""
    yield from (slice(-count, None) for count in range(1, min(n_columns, 10)))
    for count in range(1, n_columns):
        yield from (slice(end - count, end) for end in range(n_columns, count - 1, -1))


def _by_id(wanted: pd.Series, ids: pd.Series) -> np.ndarray:
    """As written, or else as a spreadsheet leaves an id, if only one row can be meant."""
    rows = pd.Index(ids).get_indexer(wanted)
    if (absent := rows == NO_ROW).any():
        keys = _id_keys(ids).drop_duplicates(keep=False)
        places = pd.Index(keys).get_indexer(_id_keys(wanted[absent]))
        rows[absent] = np.append(keys.index, NO_ROW)[places]
    return rows


def _id_keys(ids: pd.Series) -> pd.Series:
    """The same for 007, 7 and 7.0, for 1,200 and 1200, and in any letter case."""
    numbers = ids.str.replace(r"^0*(\d[\d,]*?)(\.0+)?$", r"\1", regex=True).str.replace(",", "")
    return numbers.where(numbers.str.isdigit(), ids.str.lower())


def _by_content(lost: pd.DataFrame, train: Table, taken: set[int], has_ids: bool) -> list[int]:
    """Numbered rows get other numbers when one is added above them, so they are followed."""
    present, twins = fingerprints(train), defaultdict(list)
    for half in _HALVES:
        keys = present.str[half]
        for row, key in keys[keys.isin(lost["fingerprint"].str[half])].items():
            twins[half.start, key].append(row)
    followed: dict[tuple[str, str], int] = {}
    lines = list(zip(lost["row_id"], lost["fingerprint"], strict=True))
    for old, fingerprint in dict.fromkeys(lines):
        alike = (row for half in _HALVES for row in twins[half.start, fingerprint[half]])
        may_be = _is_respelled if has_ids else _in_same_file
        free = (row for row in alike if row not in taken and may_be(old, train.row_ids[row]))
        followed[old, fingerprint] = row = next(free, NO_ROW)
        taken.add(row)
    return [followed[line] for line in lines]


def _in_same_file(old: str, new: str) -> bool:
    return name_key(old).rpartition(":")[0] == name_key(new).rpartition(":")[0]


def _is_respelled(old: str, new: str) -> bool:
    """Whether a spreadsheet's rounding, as in 1.23E+15, or a shared id explains the difference."""
    old, new = _id_keys(pd.Series([_TOLD_APART.sub("", one) for one in (old, new)], dtype="str"))
    if new.isdigit() and _ROUNDED.fullmatch(old):
        return bool(np.isclose(float(old.replace(",", ".")), float(new), rtol=0.01))
    return bool(old == new)


def _whereabouts(ids: pd.Series, dataset: Dataset) -> pd.Series:
    """Why no training row has each of these ids."""
    reasons = pd.Series("no row has this id", ids.index, dtype="str")
    for split in ("valid", "test"):
        held = ids.isin(getattr(dataset, split).row_ids)
        reasons[held] = f"it is a {WORDS[split]} row, and only training rows are reviewed"
    left_out = dataset.left_out.drop_duplicates("row_id").set_index("row_id")["reason"]
    return ("the row is left out: " + ids.map(left_out).astype("str")).fillna(reasons)
