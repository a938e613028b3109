"""Small accounts that are clearly harmful together answer for each other's harm.

Harm is forgiven account by account. So a harmful provider could open an account for each row, and
be paid for its useful rows alone. Netted, those accounts get what one account would.
"""

from itertools import pairwise

import numpy as np

# Accounts of like size form a pool, so that one of 25 rows does not answer for those of one.
_SIZES = (0, 4, 12, 30)
_FEWEST_ACCOUNTS, _FEWEST_ROWS = 5, 50
# Netting sets in gradually: as a pool's shortfall rises, in standard errors, and as the value of
# its rows falls, as a part of the usual.
_CERTAINTY, _WORTH = (2.0, 3.0), (0.25, 0.5)


def netted(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each line of `totals` keeps its sum. `sizes` counts rows, and is 0 to spare a provider."""
    totals, large = totals.copy(), sizes >= _SIZES[-1]
    if not large.any():
        return totals
    usual = totals[:, large].clip(0).sum(axis=1) / sizes[large].sum()
    for least, most in pairwise(_SIZES):
        pool = (sizes > 0) & (sizes >= least) & (sizes < most)
        if pool.sum() >= _FEWEST_ACCOUNTS and sizes[pool].sum() >= _FEWEST_ROWS:
            totals[:, pool] = _netted_pool(totals[:, pool], sizes[pool], usual)
    return totals


def _netted_pool(totals: np.ndarray, sizes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    whole, due = totals.sum(axis=1), usual * sizes.sum() + 1e-300
    error = np.linalg.norm(totals - np.outer(whole, sizes / sizes.sum()), axis=1) + 1e-300
    part = np.interp((due - whole) / error, _CERTAINTY, (0, 1))
    part *= np.interp(whole / due, _WORTH, (1, 0))
    good, harm = totals.clip(0).sum(axis=1), -totals.clip(max=0).sum(axis=1)
    moved = part * np.minimum(good, harm)
    kept = [1 - moved / np.where(side > 0, side, 1) for side in (good, harm)]
    return totals * np.where(totals > 0, kept[0][:, None], kept[1][:, None])
