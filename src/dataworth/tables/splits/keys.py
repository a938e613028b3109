"""What a row's split is drawn by: its group, or else its id."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dataworth.tables.identity import row_hashes
from dataworth.tables.quality.overlap import expected_pairs
from dataworth.tables.splits.by_content import are_commonplaces
from dataworth.tables.table import Table

# Rows with equal inputs are copies if there are this many times more than chance would give.
BEYOND_CHANCE = 5


def row_keys(rows: Table, marks: pd.DataFrame) -> np.ndarray:
    """A uint64 a row, equal for rows that must stay together. No label has a part in it."""
    inputs = row_hashes(rows.features)
    copies = pd.Series(inputs).groupby(inputs, sort=False)
    commonplace = are_commonplaces(rows.features, copies.transform("size").to_numpy())
    # A row that has neither group nor id goes by its inputs.
    keys = inputs + np.where(commonplace, copies.cumcount(), 0).astype(np.uint64)
    if "id" in marks:
        ids = pd.DataFrame({"id": plain_names(marks["id"]), "provider": rows.providers})
        keys = np.where(marks["id"].notna(), row_hashes(ids), keys)
    if "group" in marks:
        groups = plain_names(marks["group"]).to_frame()
        return np.where(marks["group"].notna(), row_hashes(groups), keys)
    return _with_copies_joined(rows, keys, inputs, ~commonplace)


def plain_names(names: pd.Series) -> pd.Series:
    """Once a column of whole numbers has a gap, pandas writes 7 as 7.0."""
    return names.str.removesuffix(".0").str.lower()


def _with_copies_joined(
    rows: Table, keys: np.ndarray, inputs: np.ndarray, may_be_copy: np.ndarray
) -> np.ndarray:
    """Copies under other ids take the key of the least id, which is likely the original's."""
    pairs = pd.DataFrame({"key": keys, "inputs": inputs})[may_be_copy].drop_duplicates()
    pairs = pairs[pairs.duplicated("inputs", keep=False)]
    if pairs.empty or pairs["inputs"].nunique() <= BEYOND_CHANCE * _by_chance(rows, inputs):
        return keys
    key_codes, distinct = pd.factorize(pairs["key"])
    input_codes = len(distinct) + pd.factorize(pairs["inputs"])[0]
    size = input_codes.max() + 1
    links = sparse.coo_array((np.ones(len(pairs)), (key_codes, input_codes)), shape=(size, size))
    family = connected_components(links, directed=False)[1][key_codes]
    ids = rows.row_ids[pairs.index]
    members = pairs.assign(family=family, length=ids.str.len(), id=ids)
    members = members.sort_values(["length", "id"]).drop_duplicates("key")
    leaders = members.groupby("family")["key"].transform("first").to_numpy()
    found = pd.Index(members["key"]).get_indexer(keys)
    return np.where(found >= 0, leaders[found], keys)


def _by_chance(rows: Table, inputs: np.ndarray) -> float:
    """The pairs of equal rows that the distinct rows' near misses lead one to expect."""
    distinct = rows.features[~pd.Series(inputs).duplicated()]
    return expected_pairs([pd.factorize(column)[0] + 1 for _, column in distinct.items()])
