"""Which training rows were delivered in the period that is paid for, before it, or after it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.market.recognising import as_read_today, has_times, recognise
from dataworth.market.records import Entry
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.table import Dataset, Table, joined

EARLIER, NOW, LATER = -1, 0, 1


class NothingNewError(InputError):
    """No row is left to pay for."""


@dataclass(frozen=True)
class History:
    """What earlier payouts leave to this one.

    `rows` are those that were delivered, as `for_the_ledger` returns them, `inputs` the columns
    that all of them have, and `periods` those that this buyer has paid. `carried` holds what each
    provider is still owed, and `beside` the entries of other buyers for the same period. `head` is
    the hash of the last entry.
    """

    rows: Table | None = None
    inputs: frozenset[str] = frozenset()
    periods: tuple[str, ...] = ()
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
    history: History,
    has_ids: bool,
    latest: str | None,
) -> Timeline:
    """`has_ids` says that the rows' ids are the user's own, and not their numbers in a file."""
    train = dataset.train
    when, booked = np.full(len(train), NOW), np.zeros(len(train), bool)
    if settings.period is not None and settings.delivered is not None:
        dated = np.asarray(train.providers != latest)
        when[dated] = _by_date(train.take(dated), settings.delivered, settings.period)
    if history.rows is not None:
        remembered = as_read_today(history.rows, dataset)
        inputs = _known_by(train, history, settings)
        booked, gone = recognise(for_the_ledger(train, settings), remembered, inputs, has_ids)
        is_settled = booked & ~(_skipped(train, when, history, settings) & has_times(remembered))
        when = np.r_[np.where(is_settled, EARLIER, when), np.full(len(gone), EARLIER)]
        booked = np.r_[booked, np.ones(len(gone), bool)]
        dataset = replace(dataset, train=joined(train, replace(gone, withheld=gone.withheld[[]])))
    if not (when == NOW).any():
        raise NothingNewError(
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
    return replace(rows, withheld=times.astype(float).to_frame("delivered"))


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
        example = "2026-02, 2026Q1 or 2026-02-28" if are_times else f"{times.max():.15g}"
        raise InputError(
            f"payout.period is {period!r}, which does not go with the deliveries in {column!r}; "
            f"give one such as {example}."
        ) from None
    return np.select([times < start, times > end], [EARLIER, LATER], NOW)


def _skipped(
    train: Table, when: np.ndarray, history: History, settings: PayoutSettings
) -> np.ndarray:
    """Mask of the period's rows that earlier entries can only have owned, and not paid for."""
    if settings.delivered is None:
        return np.zeros(len(train), bool)
    skipped = (when == NOW) & delivery_times(train, settings.delivered).notna().to_numpy()
    for period in history.periods:
        with suppress(InputError):  # A period that was paid without dates may have any name.
            skipped[skipped] = _by_date(train.take(skipped), settings.delivered, period) != NOW
    return skipped


def _known_by(train: Table, history: History, settings: PayoutSettings) -> list[str]:
    """The inputs by which an old row is known. One that was added since must not disguise it."""
    inputs = list(train.features)
    shared = [name for name in inputs if name in history.inputs]
    if 2 * len(shared) >= len(inputs):
        return shared
    if settings.delivered is None:
        raise InputError(
            "The ledger lacks most of the inputs, such as "
            f"{quoted(sorted({*inputs} - history.inputs), 3)}, so old rows cannot be told from "
            "new ones; name the columns as before, or date the rows with payout.delivered."
        )
    return inputs
