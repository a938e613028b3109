"""The split by `data.time`: the latest rows are for test, and those before them for validation."""

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import counted, quoted
from dataworth.tables.splits.by_content import held_out_size

# Months, quarters and weeks that sort as text does.
PERIODS = (r"\d{4}[-/]\d\d", r"(?i)\d{4}[- ]?Q[1-4]", r"(?i)\d{4}-?W\d\d")
# Labels follow the keys if this share of rows repeat a key, and agree this far beyond chance.
LEAST_REPEATS, LEAST_AGREEMENT = 0.05, 0.5


def is_time(column: pd.Series) -> bool:
    known = column.dropna()
    if known.empty or known.dtype.kind != "O":
        return known.dtype.kind in "iufM" and not known.empty
    return any(known.str.fullmatch(period).all() for period in PERIODS)


def in_order_of_time(column: pd.Series, name: str, notes: list[str]) -> np.ndarray:
    """A rank a row, from 1; or 0 where it has no time."""
    if not is_time(column):
        raise InputError(
            f"data.time needs dates or numbers, and {name!r} holds "
            f"{quoted(column.dropna().unique(), 3) or 'nothing'}; write dates as 2024-02-13, "
            "or name another column."
        )
    ranks = pd.factorize(column, sort=True)[0] + 1
    if n_missing := int(np.count_nonzero(ranks == 0)):
        notes.append(f"{name!r} is missing in {counted(n_missing, 'row')}, kept for training.")
    return ranks


def labels_follow_keys(labels: pd.Series, keys: np.ndarray) -> bool:
    """Whether the rows of one key mostly have one label, beyond what chance would give."""
    sizes = labels.groupby(keys).transform("size").to_numpy()
    if len(keys) - len(np.unique(keys)) < LEAST_REPEATS * len(keys):
        return False
    alike = labels.groupby([keys, labels]).transform("size").to_numpy()
    repeated = sizes > 1
    agreement = ((alike - 1)[repeated] / (sizes - 1)[repeated]).mean()
    chance = (labels.value_counts(normalize=True) ** 2).sum()
    return bool(agreement - chance > LEAST_AGREEMENT * (1 - chance))


def split_by_time(times: np.ndarray, keys: np.ndarray | None, n_splits: int) -> np.ndarray:
    """For each row, the split that it goes to, from 1; or 0 to stay a training row.

    Rows of one time stay together. With `keys`, rows of one key do instead, at their latest time.
    """
    if keys is not None:
        last = pd.Series(times).groupby(keys).transform("max")
        ranks = pd.DataFrame({"last": last, "key": keys}).groupby(["last", "key"]).ngroup() + 1
        times = np.where(last > 0, ranks, 0)
    places, size = np.zeros(len(times), dtype=int), held_out_size(len(times))
    steps, counts = np.unique(times[times > 0], return_counts=True)
    end = len(steps)
    # With two times only, there are no test rows.
    for split in range(min(n_splits, end - 1), 0, -1):
        # Each earlier split needs a time of its own.
        sizes = counts[split:end][::-1].cumsum()
        start = end - 1 - int(np.abs(np.log(sizes / size)).argmin())
        places[(times >= steps[start]) & (times <= steps[end - 1])] = split
        end = start
    return places
