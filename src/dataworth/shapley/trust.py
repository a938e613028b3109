"""When there are enough draws for standard errors to give intervals that cover.

A player's variance comes from its own terms, and a few skewed terms understate it. That does not
show in the precision, which the players with the largest values decide.
"""

import numpy as np

from dataworth.shapley.summary import Average

MIN_DRAWS = 32
# Terms a player. The few of a rare class have the most skewed ones, and need more.
MIN_TERMS, MIN_TERMS_IF_RARE, RARE = 14, 50, 0.03
# For a precision under ROUGH, players need so many times as many.
ROUGH, STRICTER = 0.2, 2
MIN_SUBSETS_FOR_TOTALS = 1000
MARGIN = 1.15


def growth_to_trust(average: Average, adapts: bool, precision: float) -> float:
    """By what factor the draws must grow. Unless the design `adapts`, all players have as many."""
    by_draws = MIN_DRAWS / max(average.n_draws, 1)
    if not adapts:
        return by_draws
    rare = average.sizes < RARE * average.sizes.sum()
    needed = np.where(rare, MIN_TERMS_IF_RARE, MIN_TERMS * (STRICTER if precision < ROUGH else 1))
    return max(by_draws, float((needed / average.terms_a_player()).max()))


def next_trust(average: Average, adapts: bool) -> float:
    """The growth to the next level of trust, whatever precision is asked; 0 beyond the last."""
    levels = (growth_to_trust(average, adapts, precision) for precision in (ROUGH, 0))
    return next((MARGIN * growth for growth in levels if growth > 1), 0.0)


def trusts_totals(average: Average, adapts: bool) -> bool:
    """A subset tells of every total. Marginals do only once the deepest have been drawn too."""
    if average.sampling.subsets:
        return average.n_draws >= MIN_SUBSETS_FOR_TOTALS
    return growth_to_trust(average, adapts, ROUGH) <= 1
