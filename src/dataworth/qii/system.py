"""A model with its population: all that an intervention needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.compute.engine import one_thread
from dataworth.models.fitted import as_estimator, check_columns, input_names
from dataworth.models.repaired import RepairedModel
from dataworth.qii.encoding import encode_once
from dataworth.qii.inputs import Inputs, as_inputs
from dataworth.qii.rule import DIRECTIONS, Rule, make_rule
from dataworth.tables.alignment import hashable_cells

CELLS_A_BATCH = 1 << 19
TYPICAL_PAIRS = 256


class Pairs(NamedTuple):
    """People and donors by row number, and the target of each pair (see `Rule`)."""

    people: np.ndarray
    donors: np.ndarray
    targets: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(self.people[chosen], self.donors[chosen], self.targets[chosen])


@dataclass(frozen=True)
class System:
    """The first `n_donors` rows are the population, and any others are people to explain.

    `codes` (rows, inputs) are equal where two rows hold the same value. `readings` and `decisions`
    are those of the rows as they stand.
    """

    estimator: Any
    inputs: Inputs
    rule: Rule
    names: list
    codes: np.ndarray
    n_donors: int
    readings: np.ndarray
    decisions: np.ndarray

    @property
    def n_inputs(self) -> int:
        return len(self.names)

    @property
    def rows_a_batch(self) -> int:
        return _rows_a_batch(self.inputs)

    @property
    def row_cost(self) -> float:
        """Nominal seconds for the model to read one mixed row."""
        width, model = self.inputs.width, self.estimator
        if hasattr(model, "support_vectors_"):
            return 1e-9 * (width + 20) * model.support_vectors_.shape[0]
        if hasattr(model, "coef_") or hasattr(model, "tree_"):
            return 1e-7 + 2e-9 * width
        return max(4e-6, 6e-8 * len(getattr(model, "estimators_", ())))

    def differ(self, pairs: Pairs) -> np.ndarray:
        """Which inputs (pairs, inputs) the donor would change. The others cannot matter."""
        return self.codes[pairs.people] != self.codes[pairs.donors]

    def typical_differences(self) -> np.ndarray:
        """How many inputs differ in a fixed sample of pairs, for the cost model."""
        people, donors = np.random.default_rng(0).integers(len(self.codes), size=(2, TYPICAL_PAIRS))
        return (self.codes[people] != self.codes[donors]).sum(axis=1)

    def own_worth(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.rule.worth(self.readings[rows], targets)

    def worth(self, pairs: Pairs, replaced: np.ndarray) -> np.ndarray:
        """The quantity of interest once each pair's `replaced` inputs come from the donor."""
        worths = np.empty(len(replaced))
        for batch in batches(len(replaced), self.rows_a_batch):
            people, donors, targets = pairs.take(batch)
            mixed = self.inputs.mix(people, donors, replaced[batch])
            worths[batch] = self.rule.worth(self.rule.read(self.estimator, mixed), targets)
        return worths


def batches(total: int, size: float) -> list[slice]:
    step = max(1, int(size))
    return [slice(start, start + step) for start in range(0, total, step)]


def _rows_a_batch(inputs: Inputs) -> int:
    return max(CELLS_A_BATCH // inputs.width, 1024)


def build_system(
    model: Any,
    table: pd.DataFrame,
    n_donors: int,
    *,
    as_array: bool = False,
    favourable: Any = None,
    threshold: float | None = None,
    probability: bool = False,
) -> System:
    """`table` is the population followed by the people; `as_array` if the user gave an array."""
    names = list(table.columns)
    while isinstance(model, RepairedModel):
        table, model = model.hold(table), model.model
    fitted_on = input_names(model)
    if fitted_on is None:
        as_array |= hasattr(model, "n_features_in_")
    elif as_array and len(fitted_on) == len(names):
        table, as_array = table.set_axis(fitted_on, axis=1), False
    elif not as_array:
        check_columns(fitted_on, names, "X", "the model")
        table, names = table[fitted_on], fitted_on
    inputs = as_inputs(table, as_array)
    # The NumPy kinds of output that the options mark as amounts, and not as labels or chances.
    amounts = "iuf" if favourable in DIRECTIONS else "iu" if threshold is not None else ""
    with one_thread(), _refusing_a_misfit():
        estimator = as_estimator(model, inputs.take(slice(None)), amounts)
        rule = make_rule(estimator, favourable, threshold, probability)
        estimator, inputs = encode_once(estimator, inputs, len(table))
        readings = decisions = _read_all(rule, estimator, inputs, len(table))
        if rule.probability:
            decisions = _read_all(replace(rule, probability=False), estimator, inputs, len(table))
    codes = np.column_stack([hashable_cells(cells).factorize()[0] for _, cells in table.items()])
    return System(
        estimator, inputs, rule, names, codes.astype(np.int32), n_donors, readings, decisions
    )


@contextmanager
def _refusing_a_misfit() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        raise InputError(
            f"The model fails on the rows as they stand ({type(error).__name__}: {cause}): "
            "give rows like those it was fitted on."
        ) from error


def _read_all(rule: Rule, estimator: Any, inputs: Inputs, n_rows: int) -> np.ndarray:
    parts = batches(n_rows, _rows_a_batch(inputs))
    return np.concatenate([rule.read(estimator, inputs.take(part)) for part in parts])
