"""Which training rows were delivered in the period that is paid for, before it, or after it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.market.records import Entry
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.quality.overlap import cell_codes, row_codes
from dataworth.tables.table import Dataset, Table, joined

EARLIER, NOW, LATER = -1, 0, 1
# A provider's files still hold its earlier deliveries if they hold this share of those rows.
_STILL_THERE = 0.9
_TIME = "delivered"


@dataclass(frozen=True)
class History:
    """What earlier payouts leave to this one.

    `rows` are those that were delivered, as `for_the_ledger` returns them. `carried` holds what
    each provider is still owed, and `beside` the entries of other buyers for the same period.
    `head` is the hash of the last entry.
    """

    rows: Table | None = None
    carried: Mapping[str, Decimal] = field(default_factory=dict)
    beside: tuple[Entry, ...] = ()
    head: str | None = None


class Timeline(NamedTuple):
    """The training rows, and after them those of the ledger that the files no longer hold.

    `when` is EARLIER, NOW or LATER for each, and `booked` says that the ledger has it.
    """

    dataset: Dataset
    when: np.ndarray
    booked: np.ndarray


def delivery_times(train: Table, column: str) -> pd.Series:
    """Numbers, or times in UTC."""
    times = train.column(column)
    if times.dtype.kind in "iuf":
        return times
    parsed = pd.to_datetime(times, utc=True, format="ISO8601", errors="coerce")
    if (unread := times[parsed.isna() & times.notna()]).size:
        raise InputError(
            f"The delivery column {column!r} holds {unread.iloc[0]!r}; "
            "give numbers, or times such as 2026-01-31T09:30."
        )
    return parsed.dt.tz_localize(None)


def delivery_order(train: Table, column: str | None) -> np.ndarray:
    """Each row's rank in time. Rows with no time come last, and without a column all tie."""
    if column is None:
        return np.zeros(len(train))
    return delivery_times(train, column).rank(method="dense", na_option="bottom").to_numpy()


def make_timeline(
    dataset: Dataset,
    settings: PayoutSettings,
    remembered: Table | None,
    has_ids: bool,
    latest: str | None,
) -> Timeline:
    """`has_ids` says that the rows' ids are the user's own, and not their numbers in a file."""
    train = dataset.train
    when, booked = np.full(len(train), NOW), np.zeros(len(train), bool)
    if settings.period is not None and settings.delivered is not None:
        dated = np.asarray(train.providers != latest)
        when[dated] = _by_date(train.take(dated), settings.delivered, settings.period)
    if remembered is not None:
        booked, gone = _recognise(
            for_the_ledger(train, settings), _in_columns_of(train, remembered), has_ids
        )
        when = np.r_[np.where(booked, EARLIER, when), np.full(len(gone), EARLIER)]
        booked = np.r_[booked, np.ones(len(gone), bool)]
        dataset = replace(dataset, train=joined(train, replace(gone, withheld=gone.withheld[[]])))
    if not (when == NOW).any():
        raise InputError(
            f"No training row is new in the period {settings.period}; correct payout.period, "
            "or add that period's deliveries."
        )
    return Timeline(dataset, when, booked)


def for_the_ledger(rows: Table, settings: PayoutSettings) -> Table:
    """Of the columns that the model never sees, only the time of delivery, as a number."""
    times = pd.Series(np.nan, range(len(rows)))
    if settings.delivered is not None:
        times = delivery_times(rows, settings.delivered)
    if times.dtype.kind == "M":
        times = (times - pd.Timestamp(0)).dt.total_seconds()
    return replace(rows, withheld=times.astype(float).to_frame(_TIME))


def _by_date(train: Table, column: str, period: str) -> np.ndarray:
    times = delivery_times(train, column)
    if times.isna().any():
        raise InputError(
            f"Rows {quoted(train.row_ids[times.isna()], 3)} have no delivery time, so they are in "
            f"no period; fill in {column!r}, or remove those rows."
        )
    are_times = times.dtype.kind == "M"
    try:
        span = pd.Period(period) if are_times else None
        start, end = (span.start_time, span.end_time) if span else (float(period),) * 2
    except ValueError:
        example = "2026-02, 2026Q1 or 2026-02-28" if are_times else f"{times.max():g}"
        raise InputError(
            f"payout.period is {period!r}, which does not go with the deliveries in {column!r}; "
            f"give one such as {example}."
        ) from None
    return np.select([times < start, times > end], [EARLIER, LATER], NOW)


def _in_columns_of(train: Table, remembered: Table) -> Table:
    """The ledger's rows in today's columns. Those that they lack are missing."""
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
    if (remembered.labels.dtype.kind == "O") != (train.labels.dtype.kind == "O"):
        raise InputError(
            "The labels are of another type than in the ledger's earlier periods; spell them as "
            "before, or start a new ledger with payout.ledger."
        )
    return replace(remembered, features=features)


def _recognise(train: Table, remembered: Table, has_ids: bool) -> tuple[np.ndarray, Table]:
    """Mask of the training rows that the ledger holds, and its rows that they do not hold.

    Where columns are few, new rows equal old ones by chance. So equal rows are the same rows only
    if their ids or delivery times agree too, or else if nearly all the provider's old rows recur.
    """
    n, has_times = len(train), all(t.withheld[_TIME].notna().any() for t in (train, remembered))

    def keys(table: Table) -> pd.DataFrame:
        marks = [table.row_ids] * has_ids + [table.withheld] * has_times
        parts = [table.features, table.labels, table.providers, *marks]
        return pd.concat(parts, axis=1, ignore_index=True)

    codes = pd.Series(row_codes(cell_codes(keys(train), keys(remembered))))
    turns = codes.groupby([codes, codes.index < n]).cumcount()
    found = pd.Series(row_codes([codes.to_numpy(), turns.to_numpy()])).duplicated(keep=False)
    booked, recurs = np.split(found.to_numpy(), [n])
    if not has_ids and not has_times:
        shares = pd.Series(recurs).groupby(remembered.providers).mean()
        whole = shares.index[shares >= _STILL_THERE]
        booked = booked & pd.Series(train.providers).isin(whole).to_numpy()
        recurs = recurs & pd.Series(remembered.providers).isin(whole).to_numpy()
    return booked, remembered.take(~recurs)
