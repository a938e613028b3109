"""The ways that people write numbers and dates.

Each parser takes distinct texts and returns two readings of every one, missing where it has none.
"""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

Readings = tuple[np.ndarray, np.ndarray]

_CURRENCY = "(?:[$€£¥₹]|US\\$|USD|EUR|GBP|CHF)"
_SPACE = "[ \u00a0\u202f\u2009]"
_TIME = (
    r"(?:(?:T|,? +)\d{1,2}:\d\d[\d:.,]* ?(?:[AaPp][Mm])? ?(?:Z|UTC|GMT)?(?:[+-]\d\d:?(?:\d\d)?)?)?"
)
_YEAR_FIRST = r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_WORDED = rf"{_WEEKDAY}(?:{_DAY}[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY}),?[-/ ]?(?:\d{{4}}|\d\d)"
# What comes before a year of two digits, that year, and the time.
_SHORT_YEAR = (
    rf"(?i)^(\d\d?[-/.] ?\d\d?[-/.] ?|{_WEEKDAY}(?:{_DAY}[-/ ]?{_MONTH},?[-/ ]?"
    rf"|{_MONTH}[-/ ]{_DAY}(?:,[-/ ]?|[-/ ])))(\d\d)({_TIME})$"
)
_VERSION = r"\d\.\d+\.\d\d|\d+\.\d\.\d\d"  # such as 1.2.10
_FIRST_OF_THE_1900S = 69  # as in POSIX


def are_only_words(texts: pd.Series) -> bool:
    """Then no parser can read any, and none need compile its patterns."""
    return len(texts) > 0 and not texts.str.contains(r"\d|inf", case=False).any()


def read_numbers(texts: pd.Series) -> Readings:
    """Read with a decimal point, and with a decimal comma."""
    try:
        plain = pa.array(texts).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        pass
    else:
        with_comma = np.where(texts.str.contains(".", regex=False), np.nan, plain)
        grouped = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}").to_numpy()
        with_comma[grouped] = (plain[grouped] * 1000).round()
        return plain, with_comma

    # Excel's accounting format puts brackets round a negative number, and SAP a minus after it.
    bare = texts.str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    bare = bare.str.replace(
        f"^([+-]?){_CURRENCY}{_SPACE}?|{_SPACE}?{_CURRENCY}$", r"\1", regex=True
    )
    bare = bare.str.replace(f"{_SPACE}?%$", "e-2", regex=True)
    return _with_decimal_mark(bare, ".", ","), _with_decimal_mark(bare, ",", ".")


def _with_decimal_mark(texts: pd.Series, mark: str, other: str) -> np.ndarray:
    group = f"(?:[{other}'’]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    number = rf"[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)"
    valid = texts.where(texts.str.fullmatch(number.replace(r"\d", "[0-9]"), case=False))
    digits = valid.str.replace(group, "", regex=True).str.replace(mark, ".")
    return pa.array(digits).cast(pa.float64()).to_numpy(zero_copy_only=False)


def read_dates(texts: pd.Series) -> Readings:
    """Read with the day first, and with the month first. Times with a zone become UTC."""
    texts = _with_centuries(texts)
    certain = texts.where(texts.str.fullmatch(f"(?:{_YEAR_FIRST}|{_WORDED}){_TIME}", case=False))
    moments = _moments(certain.str.replace(f"^{_YEAR_FIRST}", r"\1-\2-\3", regex=True))
    dated = texts.str.fullmatch(_YEAR_LAST + _TIME)
    if not dated.any():
        return moments, moments
    readings = []
    for order in (r"\3-\2-\1", r"\3-\1-\2"):
        iso = texts.where(dated).str.replace(f"^{_YEAR_LAST}", order, regex=True)
        possible = iso.str.match(r"\d{4}-(?:0?[1-9]|1[0-2])-")
        readings.append(np.where(dated, _moments(iso.where(possible)), moments))
    return readings[0], readings[1]


def _with_centuries(texts: pd.Series) -> pd.Series:
    """Two-digit years are 1969 to 2068, unless that would cut the column's run of years in two."""
    short = texts[texts.str.match(_SHORT_YEAR) & ~texts.str.fullmatch(_VERSION)]
    if short.empty:
        return texts
    before, years, after = (short.str.replace(_SHORT_YEAR, rf"\{n}", regex=True) for n in (1, 2, 3))
    numbers = years.astype(int)
    seen = np.unique(numbers)
    gaps = np.diff(seen, prepend=seen[-1] - 100)
    # The gap before the earliest year, as POSIX has it, against the widest.
    usual = gaps[np.searchsorted(seen, _FIRST_OF_THE_1900S) % len(seen)]
    first = seen[gaps.argmax()] if 2 * usual < gaps.max() else _FIRST_OF_THE_1900S
    whole = before + (numbers + np.where(numbers >= first, 1900, 2000)).astype("str") + after
    return whole.reindex(texts.index).fillna(texts)


def _moments(texts: pd.Series) -> np.ndarray:
    moments = np.full(len(texts), np.datetime64("NaT", "us"))
    # The quick formats first: the last one parses each text in Python.
    for layout in ("ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "mixed"):
        todo = texts.notna().to_numpy() & np.isnat(moments)
        if todo.any():
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(texts[todo], format=layout, utc=True, errors="coerce")
            moments[todo] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
    return moments


def is_dotted_date(text: str) -> bool:
    """01.02.2024 has the day first wherever it is written."""
    return re.match(r"\d+\. ?\d+\.", text) is not None
