"""Whether training rows equal held-out rows more often than chance would have it.

Equal rows prove nothing where columns are few. The held-out rows show how often honest rows
collide: a new row equals one of them about as often as each equals one of the others.
"""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

# A row that the held-out set holds this often is a commonplace, whoever else delivers it.
COMMONPLACE = 5
# The chance that a run accuses any honest provider.
FALSE_ALARM = 1e-3
# Honest providers differ from the held-out population, and may collide this much more often.
LEEWAY = 1.5
_ENOUGH_PAIRS = 10


def find_overlap(
    features: pd.DataFrame,
    labels: pd.Series,
    providers: pd.Series | None,
    held_out_features: pd.DataFrame,
    held_out_labels: pd.Series,
) -> np.ndarray:
    """Mask of the training rows to leave out, as copies of held-out rows.

    Each provider is judged by itself, and loses its matching rows only if it has too many.
    """
    n = len(features)
    owners = np.zeros(n, np.intp) if providers is None else pd.factorize(providers)[0]
    columns = cell_codes(features, held_out_features)
    labelled = columns + cell_codes(labels.to_frame("label"), held_out_labels.to_frame("label"))
    # Without the label, relabelled copies show. With it, chance explains fewer matches.
    return _overlap(columns, owners) | _overlap(labelled, owners)


def fold_text(column: pd.Series) -> pd.Series:
    """The column without the differences of letter case and spacing that disguise a copy."""
    if not (
        column.dtype == object or isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype)
    ):
        return column
    codes, cells = pd.factorize(column)
    folded = [" ".join(c.casefold().split()) if isinstance(c, str) else c for c in cells]
    return pd.Series(np.array([*folded, None], dtype=object)[codes], index=column.index)


def cell_codes(first: pd.DataFrame, second: pd.DataFrame) -> list[np.ndarray]:
    """For each column, an integer a row of `first` and then `second`; equal where cells are."""
    stacked = (pd.concat([first[name], second[name]], ignore_index=True) for name in first)
    return [pd.factorize(fold_text(column))[0] + 1 for column in stacked]


def row_codes(columns: list[np.ndarray]) -> np.ndarray:
    """An integer a row, from 0 up; equal where all the columns' non-negative codes are."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = pd.factorize(codes * (int(column.max(initial=0)) + 1) + column)[0]
    return codes


def beyond_chance(owners: np.ndarray, hits: np.ndarray, chance: float, size: int) -> np.ndarray:
    """Mask over `size` providers: whose trials hit more often than `chance` explains."""
    rate = 1 - (1 - min(chance, 1.0)) ** LEEWAY
    trials = np.bincount(owners, minlength=size)
    found = np.bincount(owners[hits], minlength=size)
    tail = bdtrc(found - 1, trials, rate)
    accused = tail < FALSE_ALARM / size

    # Copies spread thinly over many accounts show only in the sum. The least likely accounts
    # are then accused too, until the rest are in order. Equal cases are treated alike.
    rest = np.flatnonzero(~accused)
    rest = rest[np.argsort(-tail[rest])]
    pooled = bdtrc(found[rest].cumsum() - 1, trials[rest].cumsum(), rate)
    if len(rest) and pooled[-1] < FALSE_ALARM:
        accused |= tail <= tail[rest[np.argmax(pooled < 0.5)]]
    return accused & (found > 0)


def _overlap(columns: list[np.ndarray], owners: np.ndarray) -> np.ndarray:
    n = len(owners)
    if not columns or not 0 < n < len(columns[0]):
        return np.zeros(n, bool)
    codes = row_codes(columns)
    matches = np.bincount(codes[n:], minlength=codes.max() + 1)[codes]
    matches[n:] -= 1  # A held-out row is compared with the others.
    rare = matches < COMMONPLACE
    hits = rare & (matches > 0)
    if not hits[:n].any():
        return hits[:n]

    # Collisions come in pairs, so their count has about twice a Poisson count's variance.
    unseen = expected_pairs([column[n:] for column in columns])
    collisions = max(hits[n:].sum(), 2 * min(unseen, _ENOUGH_PAIRS))
    chance = (collisions + np.sqrt(2 * collisions)) / max(rare[n:].sum(), 1)
    # A provider's repeats of one row hit or miss together, so they are one trial.
    trials = rare[:n] & ~pd.Series(row_codes([owners, codes[:n]])).duplicated().to_numpy()
    accused = beyond_chance(owners[trials], hits[:n][trials], chance, owners.max() + 1)
    return hits[:n] & accused[owners]


def expected_pairs(columns: list[np.ndarray]) -> float:
    """Pairs of equal rows to expect, where too few occur to count them; otherwise 0.

    Pairs are counted on as many columns as leave enough of them, and thinned by the chance of
    agreeing in each further column. One column of measurements brings this to about zero.
    """
    n = len(columns[0])
    expected = all_pairs = max(n * (n - 1) / 2, 1)
    codes, pairs = np.zeros(n, np.int64), 0.0
    for column in sorted(columns, key=_equal_pairs, reverse=True):
        codes = row_codes([codes, column])
        pairs = _equal_pairs(codes)
        expected = pairs if pairs >= _ENOUGH_PAIRS else expected * _equal_pairs(column) / all_pairs
    return 0.0 if pairs >= _ENOUGH_PAIRS else expected


def _equal_pairs(codes: np.ndarray) -> float:
    counts = np.bincount(codes)
    return float(counts @ (counts - 1)) / 2
