"""A model with its population: all that an intervention needs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dataworth.models.fitted import refusing_a_misfit
from dataworth.models.linear import Linear
from dataworth.models.trees.ensemble import Ensemble
from dataworth.qii.forest import ConvertedForest
from dataworth.qii.inputs import Inputs
from dataworth.qii.rule import Rule

CELLS_A_BATCH = 1 << 19
TYPICAL_PAIRS = 256
MIXED = "a row that mixes two people's inputs, as every intervention does"


class Pairs(NamedTuple):
    """People and donors by row number, and the target of each pair (see `Rule`)."""

    people: np.ndarray
    donors: np.ndarray
    targets: np.ndarray

    @classmethod
    def grid(cls, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> "Pairs":
        """Each person with each donor in turn."""
        count = len(donors)
        return cls(people.repeat(count), np.tile(donors, len(people)), targets.repeat(count))

    def take(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(self.people[chosen], self.donors[chosen], self.targets[chosen])


@dataclass(frozen=True)
class System:
    """The first `n_donors` rows are the population, and any others are people to explain.

    `codes` (rows, inputs) are equal where two rows hold the same value. `readings` and `decisions`
    are those of the rows as they stand. `linear` or `ensemble` is set if the model has that form,
    and has been checked to. A `random` model may read one row differently each time. `notes` say
    why no fast path serves the model, or that it is random.
    """

    estimator: Any
    inputs: Inputs
    rule: Rule
    names: list
    codes: np.ndarray
    n_donors: int
    readings: np.ndarray
    decisions: np.ndarray
    linear: Linear | None = None
    ensemble: Ensemble | None = None
    random: bool = False
    notes: tuple[str, ...] = ()

    @property
    def n_inputs(self) -> int:
        return len(self.names)

    @property
    def rows_a_batch(self) -> int:
        return batch_size(self.inputs)

    @property
    def row_cost(self) -> float:
        """Estimated seconds for the model to read one mixed row."""
        width, model = self.inputs.width, self.estimator
        if hasattr(model, "support_vectors_"):
            return 1e-9 * (width + 20) * model.support_vectors_.shape[0]
        if hasattr(model, "coef_") or hasattr(model, "tree_"):
            return 1e-7 + 2e-9 * width
        if isinstance(model, ConvertedForest):
            return max(4e-6, 6e-8 * model.ensemble.n_trees)
        if self.ensemble and not hasattr(model, "estimators_"):
            return max(1e-6, 2e-8 * self.ensemble.n_trees)
        return max(4e-6, 6e-8 * len(getattr(model, "estimators_", ())))

    def differ(self, pairs: Pairs) -> np.ndarray:
        """Which inputs (pairs, inputs) the donor would change. The others cannot matter."""
        return self.codes[pairs.people] != self.codes[pairs.donors]

    def typical_differences(self) -> np.ndarray:
        """How many inputs differ in a fixed sample of pairs, for the cost model."""
        people, donors = np.random.default_rng(0).integers(len(self.codes), size=(2, TYPICAL_PAIRS))
        return (self.codes[people] != self.codes[donors]).sum(axis=1)

    def own_worth(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.random:
            return self.worth(
                Pairs(rows, rows, targets), np.zeros((len(rows), self.n_inputs), bool)
            )
        return self.rule.worth(self.readings[rows], targets)

    def worth(self, pairs: Pairs, replaced: np.ndarray) -> np.ndarray:
        """The quantity of interest once each pair's `replaced` inputs come from the donor."""
        worths = np.empty(len(replaced))
        for batch in batches(len(replaced), self.rows_a_batch):
            people, donors, targets = pairs.take(batch)
            mixed = self.inputs.mix(people, donors, replaced[batch])
            with refusing_a_misfit(self.estimator, MIXED):
                worths[batch] = self.rule.worth(self.rule.read(self.estimator, mixed), targets)
        return worths


def batches(total: int, size: float) -> list[slice]:
    step = max(1, int(size))
    return [slice(start, start + step) for start in range(0, total, step)]


def batch_size(inputs: Inputs) -> int:
    return max(CELLS_A_BATCH // inputs.width, 1024)
