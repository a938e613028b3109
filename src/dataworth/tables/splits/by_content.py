"""The split of rows that nothing names: by their content, with each class in proportion."""

import numpy as np
import pandas as pd

from dataworth.tables.quality.overlap import COMMONPLACE

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 2_000
BULKY_SHARE = 0.02
PLAUSIBLE_COPIES = 0.05  # expected, were the columns independent


def split_by_content(
    features: pd.DataFrame, hashes: np.ndarray, classes: pd.Series | None, n_splits: int, seed: int
) -> np.ndarray:
    """For each row, the split that it goes to, from 1; or 0 to stay a training row.

    Each class is split in proportion. Copies of a row stay together, unless the row is a
    commonplace. A row's draw depends on its content, so new rows move few old ones.
    """
    copies = pd.Series(hashes).groupby(hashes, sort=False)
    n_copies = copies.transform("size").to_numpy()
    apart = np.where(are_commonplaces(features, n_copies), copies.cumcount(), 0)
    draws = pd.util.hash_array(salted(hashes, seed) + apart.astype(np.uint64))
    strata = np.zeros(len(hashes), np.int64) if classes is None else pd.factorize(classes)[0]
    by_class = pd.Series(draws).groupby(strata)
    places = (by_class.rank(method="min") - 1) / by_class.transform("size")
    # The first row of a class goes to validation, so a class of one row must stay for training.
    places[by_class.transform("nunique") == 1] = 1.0
    order = np.lexsort([draws, places])
    first_copy = pd.Series(np.argsort(order)).groupby(draws, sort=False).transform("min").to_numpy()
    split = first_copy // held_out_size(len(hashes)) + 1
    return np.where(split <= n_splits, split, 0)


def held_out_size(n_rows: int) -> int:
    return max(1, min(MOST_HELD_OUT, round(HELD_OUT_SHARE * n_rows)))


def salted(hashes: np.ndarray, seed: int) -> np.ndarray:
    return pd.util.hash_array(hashes ^ np.random.SeedSequence(seed).generate_state(1, np.uint64))


def are_commonplaces(features: pd.DataFrame, n_copies: np.ndarray) -> np.ndarray:
    """Rows that recur because their cells are common, unlike the rows of an oversampled class."""
    frequent = n_copies >= COMMONPLACE
    if not frequent.any():
        return frequent
    expected = np.full(len(features), float(len(features)))
    for _, column in features.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= np.bincount(codes)[codes] / len(codes)
    # So many copies would skew whichever split they went to.
    bulky = n_copies > BULKY_SHARE * min(len(features), MOST_HELD_OUT / HELD_OUT_SHARE)
    return frequent & (bulky | (expected >= PLAUSIBLE_COPIES))
