"""All that is kept of the fits: a few numbers for each, and a few sums a row."""

import numpy as np
import pandas as pd

from dataworth.compute.engine import Arrays
from dataworth.valuation.pooled.sizes import Strata

# A fit's worth is explained by features from the other folds, which know nothing of its subset.
N_FOLDS = 4


def fold_of(strata: np.ndarray, batches: np.ndarray) -> np.ndarray:
    return (strata + batches) % N_FOLDS


class PooledSums:
    """`sums` is by band, fold, `Sum` and row."""

    def __init__(self, strata: Strata, n_sums: int) -> None:
        self.strata = strata
        self.sums = np.zeros((strata.bands[-1] + 1, N_FOLDS, n_sums, strata.n_rows), np.float32)
        self.n_fits = self.n_failures = 0
        self._fits: list[Arrays] = []

    def merge(self, result: Arrays) -> None:
        """Add a shard, whose batches are all of one band and one fold."""
        self.n_fits += int(result["counts"][0])
        self.n_failures += int(result["counts"][1])
        self._fits.append({name: result[name] for name in result.keys() - {"sums", "counts"}})
        if len(result["key"]):
            stratum, batch = result["stratum"][0], result["batch"][0]
            self.sums[self.strata.bands[stratum], fold_of(stratum, batch)] += result["sums"]

    def fits(self) -> pd.DataFrame:
        """A line a fit. A row's value has `weight` times `surprise` from each fit that holds it.

        `spread` is the variance of a row's being in the subset.
        """
        names = sorted(self._fits[0])
        fits = pd.DataFrame({k: np.concatenate([part[k] for part in self._fits]) for k in names})
        strata, sizes = fits["stratum"].to_numpy(), fits["size"].to_numpy()
        in_batch = fits.groupby(["stratum", "batch"])["size"].transform("size").to_numpy()
        n_batches = np.bincount(strata, 1 / in_batch)[strata]
        share = sizes / self.strata.n_rows
        return fits.assign(
            band=self.strata.bands[strata],
            fold=fold_of(strata, fits["batch"].to_numpy()),
            weight=self.strata.weights(strata, sizes) / n_batches / (in_batch - 1),
            in_batch=in_batch,
            share=share,
            spread=share * (1 - share),
        )


def noise_of(fits: pd.DataFrame) -> pd.Series:
    """What each fit adds to the variance of a row's unbiased value."""
    return (fits["weight"] * fits["surprise"]) ** 2 * fits["spread"]
