"""From the sums of scored permutations to values with standard errors."""

import numpy as np

from dataworth.shapley.accounts import leave_one_replicate_out
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.sampling import Sampling, Sums


def summarise(sums: Sums, sampling: Sampling) -> Estimate:
    n_players, n_whole = int(sums.edges[-1]), sums.players.reached[-1]
    first, last, squares = sums.ends.sum(axis=0) / max(n_whole, 1)
    baseline, score = sampling.ends or (float(first), float(last))
    values = sums.players.band_means(sampling.centred).sum(axis=0)
    variances = sums.players.variances(sampling.centred, exclusive=not sampling.subsets)
    share = sampling.share_of_gain(n_players)
    values += share * (score - baseline)
    if sampling.ends is None and n_whole > 1:
        variances += share**2 * max(squares - (last - first) ** 2, 0) / (n_whole - 1)
    return Estimate(
        values=values,
        stderr=np.sqrt(variances),
        baseline=baseline,
        score=score,
        n_fits=sums.n_fits,
        n_failures=sums.n_failures,
        converged=False,
        replicates=_replicates(sums, sampling),
    )


def _replicates(sums: Sums, sampling: Sampling) -> np.ndarray | None:
    if sampling.accounts is None:
        return None
    totals = leave_one_replicate_out(sums.accounts, sampling.centred)
    n_whole = sums.accounts.reached[:, -1]
    if n_whole.sum() < 2:
        return np.full_like(totals, np.nan)
    if sampling.ends is None:
        gains = sums.ends[:, 1] - sums.ends[:, 0]
        gain = ((gains.sum() - gains) / (n_whole.sum() - n_whole))[:, None]
    else:
        gain = sampling.ends[1] - sampling.ends[0]
    return totals + gain * np.bincount(sampling.accounts) * sampling.share_of_gain(
        len(sampling.accounts)
    )
