"""How much some columns reveal about a protected attribute.

Rows that agree in the columns form a cell. Each row's group is predicted from the other rows of
its cell, so every row is held out once, and a column that differs in every row reveals nothing.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln, entr

# Numbers are tried in so many bins, and then as they are, since a postcode may be a number.
BINS = (4, 16)
MAX_DISTINCT_SHARE = 0.6
# How many rows' weight the population's share has in each cell's prediction.
PRIOR_WEIGHTS = np.array([0.05, 0.5, 4.0, 32.0])
# The Bayes factor that an association needs to count, and its growth with each further column:
# among many sets and small groups, some would otherwise look associated by chance.
EVIDENCE, EVIDENCE_A_COLUMN = 1_000, 30
# With many inputs and groups, the factor is at least this many times the number of their pairs.
EVIDENCE_A_TEST = 20


class Association(NamedTuple):
    """The largest `share` of a group's entropy, against the rest, that the columns explain."""

    share: float
    group: str | None


class Associations:
    def __init__(self, features: pd.DataFrame, groups: pd.Categorical) -> None:
        self._known = known = groups.codes >= 0
        self._evidence = max(EVIDENCE, EVIDENCE_A_TEST * features.shape[1] * len(groups.categories))
        self._labels, self._groups = list(groups.categories), groups.codes[known].astype(np.int64)
        self._codings = {
            name: [pd.to_numeric(each, downcast="integer") for each in codings(column[known])]
            for name, column in features.items()
        }
        self._found: dict[tuple, Association] = {}

    def of(self, columns: tuple[Hashable, ...]) -> Association:
        if columns not in self._found:
            factor = self._evidence * EVIDENCE_A_COLUMN ** (len(columns) - 1)
            self._found[columns] = self._of(
                [self._codings[name] for name in columns], np.log(factor)
            )
        return self._found[columns]

    def of_values(self, values: np.ndarray, choices: float) -> Association:
        """For a number that the model computes, and that was picked among exp(`choices`) such."""
        bins = codings(pd.Series(values[self._known]))[: len(BINS)]
        return self._of([bins], np.log(self._evidence) + choices)

    def _of(self, columns: list[list[np.ndarray]], needed: float) -> Association:
        best = Association(0.0, None)
        for level in range(max(map(len, columns)) if len(self._labels) > 1 else 0):
            cells = _cells([each[min(level, len(each) - 1)] for each in columns])
            best = self._improve(best, cells, needed)
        return best

    def _improve(self, best: Association, cells: np.ndarray, needed: float) -> Association:
        n_groups = len(self._labels)
        counts = np.bincount(
            cells * n_groups + self._groups, minlength=(cells.max() + 1) * n_groups
        )
        counts = counts.reshape(-1, n_groups)
        shares = counts.sum(axis=0) / len(cells)
        inside = counts[counts.sum(axis=1) > 1]
        outside = inside.sum(axis=1, keepdims=True) - inside
        gains = np.array(
            [
                _held_out_gain(inside, outside, shares, weight)
                + _held_out_gain(outside, inside, 1 - shares, weight)
                for weight in PRIOR_WEIGHTS
            ]
        )
        explained = gains.max(axis=0) / (len(cells) * (entr(shares) + entr(1 - shares)))
        # The two groups of a binary attribute tie, and the smaller is named.
        for group in np.lexsort((shares, -explained.round(9))):
            if explained[group] <= best.share:
                break
            if _log_bayes_factor(inside[:, group], outside[:, group], shares[group]) >= needed:
                return Association(float(explained[group]), self._labels[group])
        return best


def _held_out_gain(
    own: np.ndarray, others: np.ndarray, share: np.ndarray, weight: float
) -> np.ndarray:
    """By group: the log likelihood that the `own` rows gain from knowing the rest of their cell."""
    predicted = (np.maximum(own - 1, 0) + weight * share) / (own + others - 1 + weight)
    return (own * np.log(predicted / share)).sum(axis=0)


def _log_bayes_factor(inside: np.ndarray, outside: np.ndarray, share: float) -> float:
    for_group, for_rest = np.outer([share, 1 - share], PRIOR_WEIGHTS)[..., None]
    by_cell = betaln(inside + for_group, outside + for_rest) - betaln(for_group, for_rest)
    unrelated = inside.sum() * np.log(share) + outside.sum() * np.log1p(-share)
    return float(by_cell.sum(axis=1).max() - unrelated)


def _cells(columns: list[np.ndarray]) -> np.ndarray:
    cells = columns[0].astype(np.int64)
    for codes in columns[1:]:
        cells = pd.factorize(cells * (int(codes.max()) + 1) + codes)[0]
    return cells


def codings(column: pd.Series) -> list[np.ndarray]:
    """The column as codes from 0, coarsest first. Missing values are a level."""
    levels, distinct = pd.factorize(column, use_na_sentinel=False)
    if column.dtype.kind not in "iufmM" or len(distinct) <= BINS[0]:
        return [levels]
    if _is_row_number(column):
        return [np.zeros_like(levels)]
    ranks = column.rank(method="min", pct=True).to_numpy(float, na_value=np.nan)
    binned = [
        pd.factorize(np.floor(ranks * bins - 1e-9), use_na_sentinel=False)[0]
        for bins in BINS
        if bins < len(distinct)
    ]
    return binned + [levels] * (len(distinct) <= MAX_DISTINCT_SHARE * len(column))


def _is_row_number(column: pd.Series) -> bool:
    """In a file that is sorted by group, ranges of such a number would reveal the group."""
    if column.dtype.kind not in "iuf" or not column.is_unique or (column % 1).any():
        return False
    return bool(column.max() - column.min() < 2 * len(column))
