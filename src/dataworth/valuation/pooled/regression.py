"""In each band, explain a subset's worth by the sums of its rows' features.

That gives every row an effect from a few coefficients. What the features leave of the worths goes
through the unbiased estimator, and so tells, with much noise, what they missed of each row.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dataworth.valuation.pooled.evidence import noise_of
from dataworth.valuation.pooled.features import Traits, band_features, read
from dataworth.valuation.pooled.subsets import sum_by_row, sum_by_subset

PENALTIES, LEADS = np.geomspace(0.003, 3000, 25), (2, 6, 20)


@dataclass
class Regression:
    """Sums over the bands, by row. `effects + missed` is the unbiased estimate, less the mean.

    Attributes
    ----------
    effects : what the features explain
    missed : the unbiased estimate of what they do not
    own_squares : the part of `missed` squared that is each fit's term squared, and so only noise
    squared_effects, squared_misses : two guides to the rows in which much is missed
    unsteadiness : the variance of a row's effect, on average, from having only so many fits
    """

    effects: np.ndarray
    missed: np.ndarray
    own_squares: np.ndarray
    squared_effects: np.ndarray
    squared_misses: np.ndarray
    unsteadiness: float = 0.0


def regress(
    sums: np.ndarray, fits: pd.DataFrame, identities: np.ndarray, traits: Traits
) -> Regression:
    found = Regression(*np.zeros((5, len(identities))))
    for band in np.unique(fits["band"]):
        in_band = fits[fits["band"] == band].sort_values("fold", kind="stable")
        if noise := float(noise_of(in_band).sum()):
            _add_band(found, sums, in_band, noise, identities, traits)
    return found


def _add_band(
    found: Regression,
    sums: np.ndarray,
    fits: pd.DataFrame,
    noise: float,
    identities: np.ndarray,
    traits: Traits,
) -> None:
    band, n_rows = int(fits["band"].iloc[0]), len(identities)
    weights, surprises = fits["weight"].to_numpy(), fits["surprise"].to_numpy()
    # What a fit adds to a row's unbiased value, on average, for each unit of the row's effect.
    reach = weights * fits["spread"].to_numpy() * (1 - 1 / fits["in_batch"].to_numpy())
    reach *= n_rows / (n_rows - 1)
    totals, features, wobble = _cross_fitted(sums, band, fits, reach, identities, traits)
    norms = np.sqrt(np.einsum("ij,ij->j", features, features, dtype=np.float64) + wobble.diagonal())
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 1e-6)
    weighted = (totals * scales).T * weights
    gram = weighted @ (totals * scales) / reach.sum()
    coefficients, n_degrees = _ridge(gram, weighted @ surprises, noise)
    coefficients *= scales

    effects = np.einsum("ij,j->i", features, coefficients)
    terms = weights * (surprises - totals @ coefficients / reach.sum())
    shares, squares = fits["share"].to_numpy(), terms**2
    by_fit = np.column_stack([terms, squares * (1 - 2 * shares)])
    by_row = sum_by_row(identities, *_draws(fits), by_fit)
    found.effects += effects
    found.missed += by_row[:, 0]
    found.own_squares += by_row[:, 1] + squares @ shares**2
    found.squared_effects += effects**2
    misses = read(sums[band]).miss ** 2
    found.squared_misses += misses * (np.sqrt(noise) / (misses.mean() or 1))
    jackknife = (sums.shape[1] - 1) * coefficients @ wobble @ coefficients
    found.unsteadiness += float(jackknife + noise * n_degrees) / n_rows


def _draws(fits: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return np.array(fits["key"]), np.array(fits["cutoff"])


def _cross_fitted(
    sums: np.ndarray,
    band: int,
    fits: pd.DataFrame,
    reach: np.ndarray,
    identities: np.ndarray,
    traits: Traits,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fit's totals of features, less its batch's mean; and the features' mean over the folds,
    with their covariance over the folds summed over the rows.
    """
    totals, mean, products = [], np.float32(0), np.float64(0)
    for fold in np.unique(fits["fold"]):
        chosen = (fits["fold"] == fold).to_numpy()
        features = band_features(sums, band, fold, traits)
        totals.append(sum_by_subset(identities, *_draws(fits[chosen]), features))
        share = reach[chosen].sum() / reach.sum()
        products = products + share * _products(features)
        features *= np.float32(share)
        mean = np.add(features, mean, out=features)
    table = pd.DataFrame(np.concatenate(totals))
    batches = [fits[name].to_numpy() for name in ("stratum", "batch")]
    centred = (table - table.groupby(batches).transform("mean")).to_numpy()
    return centred, np.asarray(mean), products - _products(np.asarray(mean))


def _products(features: np.ndarray) -> np.ndarray:
    """In float64, since features are nearly collinear, and in pieces, to spare memory."""
    pieces = (
        part.astype(np.float64) for part in np.array_split(features, len(features) // 8192 + 1)
    )
    return np.sum([piece.T @ piece for piece in pieces], axis=0)


def _ridge(gram: np.ndarray, moments: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """Coefficients and their degrees of freedom, under the prior that makes `moments` likeliest.

    The priors differ in their penalty, and in how much more they expect of the first feature.
    """
    fits = []
    for lead in LEADS:
        scales = np.r_[lead, np.ones(len(moments) - 1)]
        strengths, axes = np.linalg.eigh(gram * np.outer(scales, scales))
        strengths, along = np.maximum(strengths, 0), axes.T @ (moments * scales)
        damped = strengths + PENALTIES[:, None]
        misfits = (np.log(damped / PENALTIES[:, None]) - along**2 / damped / noise).sum(axis=1)
        best = damped[misfits.argmin()]
        fits.append((misfits.min(), scales * (axes @ (along / best)), np.sum(strengths / best)))
    return min(fits, key=lambda fit: fit[0])[1:]
