"""What identifies a row: its content for order, and its id for people."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from dataworth.base.names import name_key
from dataworth.base.words import counted, quoted


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A uint64 a row, whatever the order of columns, the letter case, or 1 against 1.0."""
    hashes = np.zeros(len(frame), dtype=np.uint64)
    for name in sorted(frame.columns, key=lambda name: (name_key(str(name)), str(name))):
        hashes = pd.util.hash_array(hashes) ^ _cell_hashes(frame[name])
    return pd.util.hash_array(hashes)


def _cell_hashes(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return pd.util.hash_array(column.to_numpy("datetime64[us]"))
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        # Equal numbers may differ in their bits: the two zeros, and the many NaNs.
        return pd.util.hash_array(np.where(np.isnan(values), np.nan, values + 0.0))
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series(distinct, dtype="str").str.lower().fillna("")
    # "none" may be an answer or a gap, and the order must not depend on which.
    texts = texts.mask(texts == "none", "")
    return pd.util.hash_array(texts.to_numpy(object), categorize=False)[codes]


def content_order(hashes: np.ndarray, tie_breakers: pd.DataFrame) -> np.ndarray:
    """Rows by hash. Only among identical rows do the other columns decide."""
    order = np.argsort(hashes, kind="stable")
    tied = pd.Series(hashes[order]).duplicated(keep=False).to_numpy()
    ties = tie_breakers.iloc[order[tied]].reset_index(drop=True)
    ties.insert(0, "hash", hashes[order[tied]])
    order[tied] = order[tied][ties.sort_values(list(ties.columns)).index]
    return order


def distinct_ids(ids: pd.Series, providers: pd.Series | None) -> tuple[pd.Series, list[str]]:
    """Tell rows with one id apart: by provider, then by a count. No row is dropped."""
    repeated = ids.duplicated(keep=False)
    if not repeated.any():
        return ids, []
    example = ids[repeated].min()
    changed = ids.copy()
    if providers is not None and providers[repeated].nunique() > 1:
        changed[repeated] = providers[repeated] + ":" + ids[repeated]
    while (again := changed.duplicated()).any():
        count = changed.groupby(changed).cumcount()[again] + 1
        changed[again] += "#" + count.astype("str")
    return changed, [
        f"{counted(repeated.sum(), 'row')} share an id with another; all are kept, under ids such "
        f"as {quoted(sorted(changed[ids == example]), 2)}."
    ]


def content_digest(frames: Iterable[pd.DataFrame]) -> str:
    """SHA-256 of every name, type and cell, in order."""
    digest = hashlib.sha256()
    for frame in frames:
        for name, column in frame.items():
            digest.update(f"{name!r} {column.dtype} {len(column)}".encode())
            if column.dtype.kind != "O":
                digest.update(_cell_hashes(column).tobytes())  # one-to-one for numbers and dates
            else:
                digest.update(column.str.len().fillna(-1).to_numpy(np.int64).tobytes())
                digest.update("".join(column.dropna().to_numpy(object)).encode())
    return digest.hexdigest()
