"""Column names match whatever their letter case and spacing."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import quoted


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def name_key(name: str) -> str:
    return tidy(name).casefold()


def match_column(name: str, columns: Iterable[str]) -> str | None:
    key = name_key(name)
    matches = [column for column in columns if name_key(column) == key]
    return name if name in matches else next(iter(matches), None)


def find_column(name: str, columns: Iterable[str], place: str = "the data") -> str:
    """The table's own spelling of `name`."""
    columns = list(columns)
    found = match_column(name, columns)
    if found is None:
        raise InputError(f"There is no column {name!r} in {place}; {suggestion(name, columns)}")
    return found


def suggestion(name: str, columns: Sequence[str]) -> str:
    spellings = {name_key(column): column for column in columns}
    nearest = difflib.get_close_matches(name_key(name), spellings, n=1)
    if nearest:
        return f"did you mean {spellings[nearest[0]]!r}?"
    return f"use one of {quoted(columns, 15)}."


def common_spellings(headers: Sequence[Sequence[str]]) -> dict[str, str]:
    """For each name in any header, the spelling that most headers use.

    Names that one header tells apart by case alone (x and X) stay apart.
    """
    uses = Counter(name for header in headers for name in header)
    keys = {name: name_key(name) for name in uses}
    case_matters = {
        key
        for header in headers
        for key, count in Counter(keys[name] for name in header).items()
        if count > 1
    }
    favourite = {keys[name]: name for name in sorted(uses, key=lambda name: (uses[name], name))}
    return {name: name if keys[name] in case_matters else favourite[keys[name]] for name in uses}


def check_distinct(columns: pd.Index, table: str) -> None:
    if len(repeated := columns[columns.duplicated()].unique()):
        raise InputError(f"{table} has more than one column named {quoted(repeated)}: rename them.")
