"""Rows that a forest takes for made up, once it has seen validation rows beside fakes of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtri
from sklearn.ensemble import RandomForestClassifier

from dataworth.market.invented.cells import CellArrays
from dataworth.market.invented.signs import SignReading, nothing

_TREES, _ROWS_TO_LEARN_FROM = 50, 1500
# So many validation rows are called unreal. Honest providers may have more, being unlike them.
_USUAL, HONEST_SHARE = 0.05, 0.1
_USELESS = 0.15  # a forest that finds no more of its own fakes than this is not asked

Faker = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def shuffled(values: np.ndarray, is_number: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real cells in combinations that need not occur."""
    return rng.permuted(values, axis=0)


def blurred(values: np.ndarray, is_number: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows moved towards others, with noise: they miss the heaps and edges of real numbers."""
    others, way = rng.permutation(values), rng.uniform(0, 0.5, (len(values), 1))
    fakes = np.where(~is_number & (rng.random(values.shape) < way), others, values)
    for column in np.flatnonzero(is_number & ~np.isnan(values).all(axis=0)):
        own = values[:, column]
        known = own[~np.isnan(own)]
        noise = 0.3 * known.std() * rng.standard_normal(len(own)) * rng.integers(2, size=len(own))
        moved = own + np.nan_to_num(way[:, 0] * (others[:, column] - own)) + noise
        decimals = next((n for n in range(7) if np.allclose(known, known.round(n), 0, 1e-9)), 15)
        fakes[:, column] = moved.clip(known.min(), known.max()).round(decimals)
    return fakes


class Verdicts(NamedTuple):
    unreal: np.ndarray  # a mask of the training rows
    power: float  # the share of its own fakes that the forest finds


@dataclass
class Unreal:
    cells: CellArrays
    faker: Faker
    fault: str
    _verdicts: dict[int | None, Verdicts] = field(default_factory=dict)

    def __call__(self, rows: np.ndarray, without: int | None) -> SignReading:
        unreal, power = self.verdicts(without)
        if power <= _USELESS:
            return nothing(rows)
        found = unreal[rows]
        share = float(found.mean())
        return SignReading(
            # A crude generator's rows are found more often than the forest's own fakes.
            independent=min(1.0, max(1 - (share - _USUAL) / (power - _USUAL), (1 - share) / 2)),
            certainty=-ndtri(bdtrc(found.sum() - 1, len(rows), HONEST_SHARE)),
            scores=found.astype(float),
            words=f"{share:.0%} of the rows {self.fault}; about {_USUAL:.0%} of real rows do",
        )

    def saturation(self, rows: np.ndarray) -> float:
        """The share of these rows that is found, over that of the forest's own fakes."""
        unreal, power = self.verdicts(None)
        return float(unreal[rows].mean() / power) if power > _USELESS else 0.0

    def verdicts(self, without: int | None) -> Verdicts:
        if without not in self._verdicts:
            self._verdicts[without] = self._judge(without)
        return self._verdicts[without]

    def _judge(self, without: int | None) -> Verdicts:
        cells, rng = self.cells, np.random.default_rng(0)
        n = min(cells.n_valid, _ROWS_TO_LEARN_FROM)
        classes = cells.classes[:n]
        # The label is no input, so that a wrong label never makes a row unreal.
        fakes = [
            self.faker(cells.values[:n][classes == one], cells.is_number, rng)
            for one in np.unique(classes)
        ]
        columns = np.arange(len(cells.is_number)) != without
        seen = np.vstack([cells.places[:n], cells.places_of(np.vstack(fakes))])[:, columns]
        forest = RandomForestClassifier(_TREES, min_samples_leaf=3, oob_score=True, random_state=0)
        forest.fit(seen, np.repeat([0, 1], n))
        real, fake = np.split(forest.oob_decision_function_[:, 1], 2)
        limit = np.quantile(real, 1 - _USUAL)
        votes = forest.predict_proba(cells.places[cells.n_valid :, columns])[:, 1]
        return Verdicts(votes > limit, float((fake > limit).mean()))
