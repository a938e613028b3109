"""Measure what the features miss, and correct each row by as much as the noise allows.

The unbiased estimate of what they miss is that plus noise of a known size, so the excess of its
square is a measure of their error. As fits grow the noise vanishes and the correction is whole.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from dataworth.valuation.pooled.regression import Regression

# Before any measurement, the squared error that is expected of the features as a share of the
# squared effects. On the tables that the estimator was developed on it ran from 0.01 to 0.2 for
# linear models, and from 0.07 to 0.4 for trees.
USUAL_BIAS, LINEAR_BIAS = 0.12, 0.05
# Noise in a feature also flattens its coefficient, which a jackknife does not see.
UNSTEADINESS_SEEN = 2 / 3
# However well the features seem to do, this much of the expected error is kept.
FLOOR = 0.5
# The features have about this many coefficients that matter, and noise can hide any of them.
N_COEFFICIENTS = 12
# Of the expected error, the shares that lie on all rows alike, on the rows that the models get
# wrong, and on the rows of large effect.
GUIDE_SHARES = (0.14, 0.43, 0.43)
# How far each of those may lie from the expected, and how much more one class may hold in all.
PRIOR_WIDTH, CLASS_WIDTH = 1.5, 0.4
# The measure is itself uncertain, so this many of its standard errors are added to it.
CAUTION = 0.75
# A class's rows are wrong together. Their mean is taken to be wrong by this much, squared, for each
# unit of the values' squared error, both as shares of their size.
CLASS_ERROR = 0.5
# The least correlation that is assumed between the errors of two rows of one account.
LEAST_ALIKE = 0.025


@dataclass(frozen=True)
class Blend:
    """Values less their mean, with all that their errors follow from.

    Attributes
    ----------
    errors : the expected squared error of each row's effect
    margins, overall_margin : the standard errors of those, and of their mean as a share of it
    noise, own_noise : the variance of a row's unbiased estimate, on average and by row
    uncorrected : the unbiased estimate less `values`
    doubt : a further squared error for rows that the unbiased estimate sets apart from their like
    steady_share : the part of `errors` that more fits would not remove
    bias : that part, as a share of the squared effects
    """

    values: np.ndarray
    errors: np.ndarray
    margins: np.ndarray
    overall_margin: float
    noise: float
    own_noise: np.ndarray
    uncorrected: np.ndarray
    doubt: np.ndarray
    steady_share: float
    bias: float

    def variances(self, codes: np.ndarray) -> np.ndarray:
        """Each value's expected squared error. `codes` number the rows' classes."""
        errors, noise = self.errors + CAUTION * self.margins, np.maximum(self.own_noise, self.noise)
        means = np.bincount(codes, self.values)[codes] / np.bincount(codes)[codes]
        share = self.squared_error() / (self.values @ self.values or 1)
        return self._after_correction(errors, noise, 1) + CLASS_ERROR * share * means**2

    def squared_error(self, growth: float = 1) -> float:
        """Of all values, now or after `growth` times the fits.

        It is less than the sum of `variances`, since the measure is surer of the whole than of
        where the error lies.
        """
        errors = self.errors * (1 + CAUTION * self.overall_margin)
        return float(self._after_correction(errors, self.noise, growth).sum())

    def _after_correction(self, errors: np.ndarray, noise: Any, growth: float) -> np.ndarray:
        if not self.noise:
            return errors
        errors = errors * (self.steady_share + (1 - self.steady_share) / growth)
        noise = noise / growth
        return errors * noise / (errors + noise) + self.doubt / growth


def blend(found: Regression, classes: list[np.ndarray], usual_bias: float) -> Blend:
    """`classes` mark the rows of each class, whose errors may differ."""
    noise, effects = float(found.own_squares.mean()), found.effects
    if not noise > 0:
        zeros = np.zeros_like(effects)
        return Blend(effects, zeros, zeros, 0.0, 0.0, zeros, zeros, zeros, 1.0, usual_bias)
    size = float(np.mean(effects**2))
    unsteadiness = found.unsteadiness / UNSTEADINESS_SEEN + noise * N_COEFFICIENTS / len(effects)
    expected = (unsteadiness + usual_bias * size) / noise
    errors, margins, margin = (noise * part for part in _measure(found, classes, noise, expected))
    trust = errors / (errors + noise)
    correction = trust * found.missed
    # The values must add up. The rows that are least sure give way most.
    values = effects + correction - trust * (correction.sum() + effects.sum()) / trust.sum()
    steady = max(float(errors.mean()) - unsteadiness, float(errors.mean()) / 4)
    return Blend(
        values,
        errors,
        margins,
        float(margin / errors.mean()),
        noise,
        own_noise=found.own_squares,
        uncorrected=effects + found.missed - values,
        doubt=(correction * (1 - trust)) ** 2 / 2,
        steady_share=steady / float(errors.mean()),
        bias=steady / size if size else usual_bias,
    )


def _measure(
    found: Regression, classes: list[np.ndarray], noise: float, expected: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's squared error in units of the noise, its standard error, and that of the mean.

    It is a mix of a constant, two guides and the classes, which is fitted to the excess squares,
    and drawn towards `expected` where they say little.
    """
    guides = [np.ones(len(found.effects)), found.squared_misses, found.squared_effects]
    guides = [guide / guide.mean() if guide.any() else guides[0] for guide in guides]
    shapes = np.array(guides + [members / members.mean() for members in classes if members.any()])
    excess = (found.missed**2 - found.own_squares) / noise
    mix = start = expected * np.pad(GUIDE_SHARES, (0, len(shapes) - len(guides)))
    prior = np.diag(1 / np.where(start > 0, PRIOR_WIDTH * start, CLASS_WIDTH * expected))
    for _ in range(3):
        weights = 1 / (np.sqrt(2) * (1 + mix @ shapes))
        design = np.vstack([(shapes * weights).T, prior])
        mix = nnls(design, np.r_[excess * weights, prior @ start])[0]
    errors = np.maximum(mix @ shapes, FLOOR * start @ shapes)
    errors *= max(1, found.unsteadiness / noise / errors.mean())
    covariance = np.linalg.pinv(design.T @ design, hermitian=True)
    margins = np.sqrt(np.abs((shapes * (covariance @ shapes)).sum(axis=0)))
    return errors, margins, np.sqrt(abs(covariance.sum()))


def total_variances(blended: Blend, variances: np.ndarray, accounts: np.ndarray) -> np.ndarray:
    """The expected squared error of each account's total.

    Rows of one account may be alike, and then their errors do not cancel. How far they move
    together is measured on the unbiased estimates of the totals.
    """
    counts, apart = np.bincount(accounts), np.bincount(accounts, variances)
    # The total of all rows is exact.
    free = 1 - counts / len(accounts)
    together = (np.bincount(accounts, np.sqrt(variances)) ** 2 - apart) * free**2
    noise, gaps = blended.noise * counts * free, np.bincount(accounts, blended.uncorrected)
    alike = max(LEAST_ALIKE, np.sum(gaps**2 - noise) / (together.sum() or np.inf))
    shared = min(alike, 1) * together
    trust = np.divide(shared, shared + noise, out=np.zeros_like(noise), where=shared + noise > 0)
    return apart * free + (trust * gaps) ** 2 + trust * noise
