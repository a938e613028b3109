"""Widens an encoding where the rows it was fitted on are only a slice of the training rows.

Validation rows may come later, or from one region. An encoding fitted on them would then flatten
most training rows. Training rows come from providers, so they are trusted only so far: the evidence
must be well beyond chance without any one of them, and the scale follows a median in steps of two.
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
    if not _too_many(beyond > 0, owners, chance, fitted.n_cells):
        return fitted
    panels = _panels(np.log1p(beyond / fitted.scale), owners)
    distances = np.abs(values - fitted.fill)
    tame = distances <= WILD * min(_typical_distance(fitted, distances[rows]) for rows in panels)
    if not _too_many(tame & (beyond > 0), owners, chance, fitted.n_cells):
        return fitted
    # Of two providers either may be the forger, so the scaling that moves less is taken.
    centre, scale = min(
        (_stepped_scaling(fitted, values[rows & tame]) for rows in panels),
        key=lambda scaling: abs(scaling[0] - fitted.centre) + scaling[1],
    )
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
    codes, texts = fitted.distinct(column)
    own = set(fitted.levels)
    lacking = np.array([text not in own for text in texts], dtype=bool)
    if not _too_many(lacking[codes], owners, fitted.chance_of_other, fitted.n_cells):
        return fitted
    common = np.zeros(len(texts), dtype=bool)
    # By the panels too, so that a flood of one provider's rows makes no other level rare.
    for rows in (codes, *(codes[panel] for panel in _panels(lacking[codes], owners))):
        common |= np.bincount(rows, minlength=len(texts)) >= max(RARE_SHARE * len(rows), 2)
    added = sorted((texts[i] for i in np.flatnonzero(common & lacking)), key=lambda t: t or "")
    if not added:
        return fitted
    return replace(fitted, levels=[*fitted.levels, *added], width=fitted.width + len(added))


def _panels(straying: np.ndarray, owners: np.ndarray) -> list[np.ndarray]:
    """Masks of rows: without the provider that strays most, and without one that holds half of
    the rest, and so could set their median. A sole provider has nobody to cheat."""
    others = owners != np.bincount(owners, straying).argmax()
    if not others.any():
        return [~others]
    sizes = np.bincount(owners[others])
    return [others, owners != sizes.argmax()] if 2 * sizes.max() >= sizes.sum() else [others]


def _too_many(outside: np.ndarray, owners: np.ndarray, chance: float, n_fitted: int) -> bool:
    """Whether more cells lie outside than if they had been drawn like the fitted ones, whichever
    provider is left out."""
    if not outside.any() or not n_fitted or chance >= 1:
        return False
    n_cells = len(owners) - np.bincount(owners)
    n_outside = np.count_nonzero(outside) - np.bincount(owners, outside)
    if not n_cells.all():
        n_cells, n_outside = np.array([len(owners)]), outside.sum()
    error = np.sqrt(chance * (1 - chance) * (1 / n_fitted + 1 / n_cells))
    most = chance + np.minimum(STANDARD_ERRORS * error, 0.5) + LEAST_EXCESS
    return bool((n_outside / n_cells > most).all())
