"""At what rate a round samples each band of sizes."""

import numpy as np
from scipy.optimize import isotonic_regression

from dataworth.shapley.design import Kinds

# A band's own terms are joined by this many like those of its neighbours.
BORROWED_TERMS = 3
# A band that has shown no spread may still have some, so it keeps this part of its first share.
KEPT_SHARE = 0.04


def band_variances(kinds: Kinds, counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """What each band adds to the variance at a rate of 1, from `counts` terms with `squares`."""
    seen = (counts > 0) & (kinds.prior > 0)
    if not squares[seen].any():
        return kinds.prior
    bands = np.arange(len(counts))
    factors = (squares * kinds.n_terms)[seen] / (counts * kinds.prior)[seen]
    factors = np.interp(bands, bands[seen], factors)
    around = np.pad(factors, 1, "edge")
    borrowed = BORROWED_TERMS * (around[:-2] + around[2:]) / 2
    return kinds.prior * (counts * factors + borrowed) / (counts + BORROWED_TERMS)


def best_rates(kinds: Kinds, variances: np.ndarray) -> np.ndarray:
    """Neyman's allocation: each band in proportion to its spread over the root of its price."""
    rates = np.maximum(
        _for_a_second(kinds, variances), KEPT_SHARE * _for_a_second(kinds, kinds.prior)
    )
    return rates / kinds.chances(rates).sum()


def _for_a_second(kinds: Kinds, variances: np.ndarray) -> np.ndarray:
    squares = np.divide(variances, kinds.prices, np.zeros(len(variances)), where=kinds.prices > 0)
    if nested := kinds.n_nested:
        # A permutation cannot reach a band without passing through those before it.
        falling = isotonic_regression(
            squares[:nested], weights=kinds.prices[:nested], increasing=False
        )
        squares[:nested] = falling.x
    return np.sqrt(squares) / (np.sqrt(squares) @ kinds.prices)
