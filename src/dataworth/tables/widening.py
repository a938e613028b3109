"""Widens an encoding where the rows it was fitted on are only a slice of the training rows.

Validation rows may come later, or from one region. An encoding fitted on them would then flatten
most training rows. Training rows come from providers, so they are trusted only so far: the provider
that strays most has no say, the evidence must be well beyond chance, and the scale follows a median
in steps of two.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from dataworth.tables.encodings import (
    CLIPPED_TAIL,
    LARGEST,
    RARE_SHARE,
    Dates,
    Encoding,
    Levels,
    Numbers,
    as_days,
    as_floats,
    distinct_texts,
)

STANDARD_ERRORS, LEAST_EXCESS = 4, 0.02
# A cell is wild if it lies this many times further from the fitted rows than a typical cell does.
WILD = 20
LOOSER = 3
# From the median absolute deviation to the standard one: 1.15 if uniform, and 1.48 if normal.
DEVIATIONS_PER_MEDIAN = 1.3


def widened(encoding: Encoding, column: pd.Series, owners: np.ndarray) -> Encoding:
    """The encoding itself, unless `column` clearly reaches beyond it. `owners` counts from 0."""
    if isinstance(encoding, Numbers):
        return _wider_numbers(encoding, as_floats(column), owners)
    if isinstance(encoding, Dates):
        time = _wider_numbers(encoding.time, as_days(column).to_numpy(), owners)
        return encoding if time is encoding.time else replace(encoding, time=time)
    if isinstance(encoding, Levels):
        return _more_levels(encoding, column, owners)
    return encoding


def loosened(encoding: Encoding) -> Encoding:
    """For the other columns of a slice, whose tails need not be those of the training rows."""
    if isinstance(encoding, Dates):
        return replace(encoding, time=_looser_numbers(encoding.time))
    return _looser_numbers(encoding) if isinstance(encoding, Numbers) else encoding


def _looser_numbers(fitted: Numbers) -> Numbers:
    low, high = (fitted.fill + LOOSER * (end - fitted.fill) for end in (fitted.low, fitted.high))
    return replace(fitted, low=low, high=high, wild=WILD * (high - low) or np.inf)


def _wider_numbers(fitted: Numbers, values: np.ndarray, owners: np.ndarray) -> Numbers:
    known = np.isfinite(values)
    values, owners = values[known].clip(-LARGEST, LARGEST), owners[known]
    beyond = np.maximum(fitted.low - values, values - fitted.high).clip(min=0)
    chance = 2 * CLIPPED_TAIL + 2 / (fitted.n_cells + 1)
    if not beyond.any():
        return fitted
    witnesses = _without_worst_provider(np.log1p(beyond / fitted.scale), owners)
    if not _too_many(beyond[witnesses] > 0, chance, fitted.n_cells):
        return fitted
    distances = np.abs(values - fitted.fill)
    tame = distances <= WILD * _typical_distance(fitted, distances[witnesses])
    if not _too_many((tame & (beyond > 0))[witnesses], chance, fitted.n_cells):
        return fitted
    centre, scale = _stepped_scaling(fitted, values[witnesses & tame])
    low, high = np.quantile(values[tame], [CLIPPED_TAIL, 1 - CLIPPED_TAIL])
    low, high = min(low, fitted.low), max(high, fitted.high)
    # The margin is for the tails, and for test rows that come later still.
    margin = max(high - low, scale) / 2
    low = centre + scale * np.floor((low - margin - centre) / scale)
    high = centre + scale * np.ceil((high + margin - centre) / scale)
    return replace(
        fitted,
        low=float(low),
        high=float(high),
        centre=centre,
        scale=scale,
        fill=fitted.fill if centre == fitted.centre else centre,
        wild=float(WILD * (high - low)),
    )


def _typical_distance(fitted: Numbers, distances: np.ndarray) -> float:
    spread = fitted.scale if fitted.low < fitted.high else 0.0
    return max(float(np.median(distances)), spread) or float(np.median(distances[distances > 0]))


def _stepped_scaling(fitted: Numbers, values: np.ndarray) -> tuple[float, float]:
    """A centre and scale that suit `values`, on a grid that the fitted rows alone decide."""
    median = np.median(values)
    spread = DEVIATIONS_PER_MEDIAN * np.median(np.abs(values - median)) or values.std()
    spread = spread or abs(median - fitted.centre) or fitted.scale
    doublings = np.round(np.log2(spread / fitted.scale))
    # A scale that was fitted on one value, or on 0 and 1, is only a unit.
    if fitted.scale != 1:
        doublings = max(doublings, 0)
    scale = float(fitted.scale * 2**doublings)
    return float(fitted.centre + scale * np.round((median - fitted.centre) / scale)), scale


def _more_levels(fitted: Levels, column: pd.Series, owners: np.ndarray) -> Levels:
    codes, texts = distinct_texts(column)
    own = set(fitted.levels)
    lacking = np.array([text not in own for text in texts], dtype=bool)
    witnesses = _without_worst_provider(lacking[codes], owners)
    if not _too_many(lacking[codes[witnesses]], fitted.chance_of_other, fitted.n_cells):
        return fitted
    common = np.zeros(len(texts), dtype=bool)
    # By the witnesses too, so that a flood of one provider's rows makes no other level rare.
    for rows in (codes, codes[witnesses]):
        common |= np.bincount(rows, minlength=len(texts)) >= max(RARE_SHARE * len(rows), 2)
    added = sorted((texts[i] for i in np.flatnonzero(common & lacking)), key=lambda t: t or "")
    if not added:
        return fitted
    return replace(fitted, levels=[*fitted.levels, *added], width=fitted.width + len(added))


def _without_worst_provider(straying: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Mask of the rows that have a say. A sole provider has nobody to cheat, and keeps its say."""
    if not straying.any():
        return np.ones(len(owners), dtype=bool)
    others = owners != np.bincount(owners, straying).argmax()
    return others if others.any() else ~others


def _too_many(outside: np.ndarray, chance: float, n_fitted: int) -> bool:
    """Whether more cells lie outside than if they had been drawn like the fitted ones."""
    if not outside.any() or not n_fitted or chance >= 1:
        return False
    error = np.sqrt(chance * (1 - chance) * (1 / n_fitted + 1 / len(outside)))
    return bool(outside.mean() > chance + min(STANDARD_ERRORS * error, 0.5) + LEAST_EXCESS)
