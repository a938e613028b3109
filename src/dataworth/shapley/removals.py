"""Marginals of all the players of a subset, from guesses of which a few are checked.

Each guess is checked with a known chance, and what a check finds wrong is divided by that chance.
So a marginal is right on average whatever the guesses are, and good ones leave little noise.
"""

import numpy as np

from dataworth.shapley.game import replace_failures
from dataworth.shapley.keys import as_uniform, hashed
from dataworth.shapley.sampling import Job

# A check costs as much as so many fits along a prefix.
CHECK_FITS = 3
# This part of the checks is spread evenly, in case the game's doubts mislead.
EVEN_PART = 0.2


def n_checks(size: int) -> int:
    """Whole blocks of a kernel's eight."""
    return 8 if size < 1000 else 16


def marginals_by_removal(job: Job, subset: np.ndarray, key: np.uint64) -> tuple[np.ndarray, int]:
    """What the subset loses without each of its players, and how many fits failed."""
    removals, ends, size = job.sampling.removals, job.sampling.ends, len(subset)
    assert removals is not None
    assert ends is not None
    worth, without, doubts = removals.guess(subset)
    shares = EVEN_PART / size + (1 - EVEN_PART) * doubts / max(doubts.sum(), 1e-300)
    luck = 1 - as_uniform(hashed(job.identities()[subset], key))
    checked, chances = _by_priority(shares, luck, n_checks(size))
    orders = np.array([np.delete(subset, place) for place in checked])
    found = np.append(job.game.worths(orders, size - 1, np.random.default_rng(key)), worth)
    found, n_failures = replace_failures(found, ends[0])
    without = replace_failures(without, ends[0])[0]
    without[checked] += (found[:-1] - without[checked]) / chances
    return found[-1] - without, n_failures


def _by_priority(shares: np.ndarray, luck: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling (Duffield, Lund and Thorup, 2007): `count` places, with their chances.

    Each chance is given the others' luck. A player's own luck decides, as it will in a rerun.
    """
    priorities = shares / luck
    highest = np.argpartition(-priorities, count)
    return highest[:count], np.minimum(shares[highest[:count]] / priorities[highest[count]], 1)
