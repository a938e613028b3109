"""Which providers' new rows are clearly worse than their earlier ones.

Both kinds of row are judged in the same run, by judges that do not know which are new. So if a
provider has not changed, its new rows are a random draw from all its rows, and Fisher's exact test
holds however noisy the judges are.
"""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

# The chance that a run calls out anyone at all, when no provider has changed.
FALSE_ALARMS = 0.01
# A row is poor if it is in this worst share of the run's rows. Mild faults show in a short tail.
TAILS = (0.03, 0.1, 0.25)
FEWEST_ROWS = 5
# Among very many rows, a trifle would be significant too.
LEAST_RISE, LEAST_RATIO = 0.05, 1.5
COLUMNS = ["provider", "measure", "tail", "new", "new_poor", "earlier", "earlier_poor"]


def find_declines(
    badness: pd.DataFrame, providers: np.ndarray, is_new: np.ndarray, classes: np.ndarray
) -> pd.DataFrame:
    """The strongest evidence against each provider that got worse, the clearest case first.

    `badness` has a row for each training row and a column for each measure; higher is worse.
    Rows are ranked within their class, so that delivering more of a hard class is no fault.
    A row with no measure, because a person has reviewed it, counts as a poor earlier one.
    """
    is_new = is_new & badness.notna().all(axis="columns").to_numpy()
    codes, names = pd.factorize(providers)
    new, earlier = (np.bincount(codes[rows], minlength=len(names)) for rows in (is_new, ~is_new))
    sizes = pd.DataFrame({"provider": names, "new": new, "earlier": earlier})
    sizes = sizes[np.minimum(new, earlier) >= FEWEST_ROWS]
    if sizes.empty or badness.empty:
        return pd.DataFrame(columns=COLUMNS)

    def count(rows: np.ndarray) -> np.ndarray:
        return np.bincount(codes[rows], minlength=len(names))[sizes.index]

    ranks = badness.groupby(classes).rank(ascending=False, pct=True).fillna(0)
    poor = {(name, tail): ranks[name].to_numpy() <= tail for name in ranks for tail in TAILS}
    tests = pd.concat(
        sizes.assign(
            measure=name,
            tail=tail,
            new_poor=count(rows & is_new),
            earlier_poor=count(rows & ~is_new),
        )
        for (name, tail), rows in poor.items()
    )
    return _clear_cases(tests).drop_duplicates("provider")[COLUMNS].reset_index(drop=True)


def _clear_cases(tests: pd.DataFrame) -> pd.DataFrame:
    now, before = tests.new_poor / tests.new, tests.earlier_poor / tests.earlier
    risen = tests[(now >= before + LEAST_RISE) & (now >= LEAST_RATIO * before)]
    chance = hypergeom.sf(
        risen.new_poor - 1,
        risen.new + risen.earlier,
        risen.new_poor + risen.earlier_poor,
        risen.new,
    )
    risen = risen.assign(chance=chance)
    return risen[chance <= FALSE_ALARMS / len(tests)].sort_values(["chance", "provider"])
