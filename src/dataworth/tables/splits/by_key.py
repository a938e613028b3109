"""The split of rows that have ids or groups.

The rows with one key are a unit. Its own draw decides its split, which it therefore keeps when the
table changes. Only a table that is small, or has a rare class, may need units moved afterwards.
"""

import numpy as np
import pandas as pd

from dataworth.tables.splits.by_content import HELD_OUT_SHARE

TRAIN, VALID, TEST = range(3)
# Past this size the share is halved: a growing table seldom moves a row, and only to training.
MOST_EXPECTED = 2_600
LEAST_TRAINING_SHARE = 0.4


def split_by_key(draws: np.ndarray, classes: pd.Series | None, n_splits: int) -> np.ndarray:
    """For each row, the split that it goes to, from 1; or 0 to stay a training row."""
    share = HELD_OUT_SHARE
    while share * len(draws) > MOST_EXPECTED:
        share /= 2
    ordered, units, sizes = np.unique(draws, return_inverse=True, return_counts=True)
    quantiles = ordered / 2.0**64
    places = np.select(
        [quantiles < share, (quantiles >= 1 - share) & (n_splits > 1)], [VALID, TEST]
    )
    for split in (VALID, TEST)[:n_splits]:
        _top_up(places, sizes, split, max(2, share * len(draws) / 2))
    _top_up(places, sizes, TRAIN, LEAST_TRAINING_SHARE * len(draws))
    if classes is not None:
        pairs = pd.DataFrame({"unit": units, "label": pd.factorize(classes, sort=True)[0]})
        for _, holders in pairs.drop_duplicates().sort_values("unit").groupby("label")["unit"]:
            _spread_class(places, sizes, holders.to_numpy(), n_splits)
    return places[units]


def _top_up(places: np.ndarray, sizes: np.ndarray, split: int, n_rows: float) -> None:
    """Give a split that has under `n_rows` the nearest units of others, which each keep one."""
    while sizes[places == split].sum() < n_rows:
        counts = np.bincount(places, minlength=3)
        givers = [TRAIN] if split != TRAIN and counts[TRAIN] > 1 else np.argsort(-counts)
        giver = next((other for other in givers if other != split and counts[other] > 1), None)
        if giver is None:
            return
        # Units lie in the order of their draws: validation, training, test.
        upward = split == TEST or giver == VALID
        places[np.flatnonzero(places == giver)[-1 if upward else 0]] = split


def _spread_class(
    places: np.ndarray, sizes: np.ndarray, holders: np.ndarray, n_splits: int
) -> None:
    """A class goes to training first, then validation, then test, as far as its units reach."""
    for split in range(n_splits + 1):
        counts = np.bincount(places[holders], minlength=3)
        if counts[split]:
            continue
        spare = (counts > 1) | (np.arange(3) > split)
        # No split gives up its last unit, and rare classes must not drain the training rows.
        spare &= np.bincount(places, minlength=3) > 1
        room = sizes[places == TRAIN].sum() - LEAST_TRAINING_SHARE / 2 * sizes.sum()
        fits = (places[holders] != TRAIN) | (sizes[holders] <= room)
        if len(movable := holders[spare[places[holders]] & fits]):
            places[movable[0]] = split
