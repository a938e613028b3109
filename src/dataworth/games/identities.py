"""What a row is known by, so that it meets the same random draws when the table changes."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.games.any_text import any_text
from dataworth.tables.alignment import count_rows, hashable_cells
from dataworth.tables.labelling import one_a_row

CELLS_AT_ONCE = 1 << 20
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def row_identities(X: Any, y: np.ndarray, ids: Any = None) -> np.ndarray:
    """A distinct uint64 a row: from `ids`, or else from an index of ids, or else from its inputs.

    Labels only tell apart the rows that are otherwise alike, so a corrected row stays itself.
    """
    if ids is None:
        ids = X.index if _has_ids(X) else content_ids(X)
    with any_text():
        ids = one_a_row(ids, "ids", X, "id")
    if len(ids) != (n_rows := count_rows(X)):
        raise InputError(f"ids has {len(ids)} entries for {n_rows} rows: give one a row.")
    return _told_apart(hashed_names(ids), y)


def _told_apart(identities: np.ndarray, y: np.ndarray) -> np.ndarray:
    if not (shared := pd.Index(identities).duplicated(keep=False)).any():
        return identities
    twins = pd.DataFrame({"id": identities[shared], "label": y[shared].astype(np.float64)})
    twins["copy"] = twins.groupby(["id", "label"]).cumcount()
    # One keeps the identity that it had while it was alone.
    later = twins.sort_values(["label", "copy"]).duplicated("id").sort_index().to_numpy()
    identities[np.flatnonzero(shared)[later]] = pd.util.hash_pandas_object(twins, False)[later]
    return identities


def group_identities(names: pd.Index) -> np.ndarray:
    return _told_apart(hashed_names(names), np.zeros(len(names)))


def ids_where_alike(X: Any, ids: pd.Series) -> np.ndarray:
    """Ids by the inputs, in which the given ones only tell apart the rows with equal inputs."""
    by_content = content_ids(X)
    return by_content ^ (hashed_names(ids) * pd.Index(by_content).duplicated(keep=False))


def _has_ids(X: Any) -> bool:
    """Plain row numbers shift when a row is inserted or the index is reset. Named ones do not."""
    if not isinstance(X, pd.DataFrame | pd.Series):
        return False
    return (X.index.name is not None or X.index.dtype.kind not in "iuf") and X.index.is_unique


@any_text()
def hashed_names(names: Any) -> np.ndarray:
    """A uint64 each. A whole number has the same one whatever its type."""
    names = pd.Series(names.to_flat_index() if isinstance(names, pd.MultiIndex) else names)
    if _are_whole(names):
        return pd.util.hash_array(names.to_numpy().astype(np.int64))
    if names.dtype.kind in "OS" and not isinstance(names.dtype, pd.StringDtype):
        names = names.astype(object).map(_as_text, na_action="ignore")
    texts = names.astype("str").fillna("").to_numpy(object)
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    return pd.util.hash_array(np.array(encoded, object), categorize=False)


def _are_whole(names: pd.Series) -> bool:
    if names.dtype.kind not in "iuf" or names.hasnans:
        return False
    return names.dtype.kind != "f" or bool(((names % 1 == 0) & (names.abs() < 2.0**63)).all())


def _as_text(name: Any) -> str:
    """Bytes need not be UTF-8, and an object's address differs from process to process."""
    return name if isinstance(name, str) else _ADDRESS.sub("", str(name))


@any_text()
def content_ids(X: Any) -> np.ndarray:
    """A uint64 a row, of its cells by position. Numbers count to float32's digits.

    A table of numbers has the same ones as a frame, an array or a sparse matrix.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        running = np.cumsum(_placed(_bits(X.data), X.indices))
        return np.diff(np.append(np.uint64(0), running)[X.indptr])
    is_deep = isinstance(X, np.ndarray) and X.ndim > 2
    table = pd.DataFrame(X.reshape(len(X), -1) if is_deep else X, copy=False)
    table = table.infer_objects().set_axis(range(table.shape[1]), axis="columns")
    is_number = np.array([kind.kind in "biuf" for kind in table.dtypes], bool)
    ids, numbers = np.zeros(len(table), np.uint64), np.flatnonzero(is_number)
    step = max(1, CELLS_AT_ONCE // len(table))
    for columns in (numbers[at : at + step] for at in range(0, len(numbers), step)):
        cells = table.iloc[:, columns].to_numpy(np.float64, na_value=np.nan)
        ids += _placed(_bits(cells), columns).sum(axis=1)
    for column in np.flatnonzero(~is_number):
        codes, distinct = pd.factorize(hashable_cells(table[column]))
        hashes = np.append(hashed_names(distinct), np.uint64(0))
        ids += _placed(hashes, np.array([column]))[codes]
    return ids


def _bits(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        numbers = numbers.astype(np.float32)
    # Equal numbers may differ in their bits: the two zeros, and the many NaNs.
    return np.where(np.isnan(numbers), np.float32("nan"), numbers + 0).view(np.uint32)


def _placed(bits: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A hash of each cell with its column, and 0 for a zero, which a sparse matrix leaves out."""
    salted = bits.astype(np.uint64) ^ pd.util.hash_array(columns.astype(np.uint64))
    return pd.util.hash_array(salted.ravel()).reshape(bits.shape) * (bits != 0)
