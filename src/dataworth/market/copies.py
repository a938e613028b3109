"""Which identical training rows are one row delivered again, and which are coincidence."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dataworth.tables.quality.overlap import COMMONPLACE, row_codes

# Once this share of honest rows repeats by chance, repeats carry the frequencies that a model
# learns from, and counting them once would cheat large providers.
FEW_COLUMNS = 1 / 3
# Two deliveries are one if this share of at least so many distinct rows occur equally often.
# Honest counts agree, or divide evenly, half of the time at most.
_REPLAY_SHARE, _REPLAY_ROWS = 0.9, 40
_REPLAY_FACTORS = range(2, 11)


def chance_of_repeat(content: np.ndarray, valid_content: np.ndarray) -> float:
    """How often an honest new row equals a training row, as the validation rows show it."""
    others = np.bincount(valid_content)[valid_content] - 1
    rare = valid_content[others < COMMONPLACE]
    return float(np.isin(rare, content).mean()) if len(rare) else 1.0


def group_copies(content: np.ndarray, valid_content: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A number a row, shared by the rows that count as one.

    `content` is equal for identical rows, and `owners` numbers the deliveries that hold them.
    """
    in_valid = np.bincount(valid_content, minlength=content.max() + 1)[content]
    by_chance = (in_valid >= COMMONPLACE) | (
        chance_of_repeat(content, valid_content) >= FEW_COLUMNS
    )
    source, turn = _undo_replays(content, owners)
    return row_codes([content, by_chance * source, by_chance * turn])


def _undo_replays(content: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the delivery it stems from, and which of that delivery's equal rows it is.

    Even where single repeats prove nothing, a whole delivery sent again shows in the counts.
    """
    holding = row_codes([owners, content])
    first = np.unique(holding, return_index=True)[1]
    holder, counts = owners[first], np.bincount(holding)
    distinct = np.bincount(holder)
    judged = distinct >= _REPLAY_ROWS

    times = np.ones(len(distinct), np.int64)
    for factor in _REPLAY_FACTORS:
        divisible = np.bincount(holder, weights=counts % factor == 0)
        times[judged & (divisible >= _REPLAY_SHARE * distinct)] = factor

    originals = -(-counts // times[holder])
    # Commonplace rows make this product dense, so deliveries too small to judge stay out of it.
    tallies = row_codes([content[first], originals])
    held = sparse.csr_array((judged[holder].astype(np.int32), (holder, tallies)))
    held.eliminate_zeros()
    agree = (held @ held.T).tocoo()
    agree.data = agree.data >= _REPLAY_SHARE * distinct[agree.row]
    agree.eliminate_zeros()
    source = connected_components(agree, directed=False)[1]

    # Rows come in the order of their delivery, so each one sent again joins an earlier one.
    turn = pd.Series(holding).groupby(holding).cumcount().to_numpy()
    return source[owners], turn % originals[holding]
