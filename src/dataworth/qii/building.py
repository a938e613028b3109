"""From a user's model and table to a `System`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.compute.engine import one_thread
from dataworth.models.columns import Bound, bind
from dataworth.models.fitted import as_estimator, refusing_a_misfit
from dataworth.qii.checking import with_fast_path
from dataworth.qii.inputs import Container, Inputs, as_array, as_column, as_frame, as_inputs
from dataworth.qii.rule import DIRECTIONS, Rule, make_rule
from dataworth.qii.system import System, batch_size, batches
from dataworth.tables.alignment import hashable_cells


def build_system(
    model: Any,
    table: pd.DataFrame,
    n_donors: int,
    *,
    named: bool = True,
    container: Container | None = None,
    favourable: Any = None,
    threshold: float | None = None,
    output: str = "decision",
) -> System:
    """`table` is the population followed by the people.

    It is not `named` if the user gave an array, and `container` is set if they gave another
    library's table.
    """
    # The NumPy kinds of output that the options mark as amounts, and not as labels or chances.
    amounts = "iuf" if favourable in DIRECTIONS else "iu" if threshold is not None else ""
    with one_thread(), refusing_a_misfit(model):
        bound = bind(model, table, named)
        estimator, inputs = _first_taken(bound, container, amounts)
        rule = make_rule(estimator, favourable, threshold, output)
        readings = decisions = _read_all(rule, estimator, inputs, len(table))
        if rule.probability:
            decisions = _read_all(replace(rule, probability=False), estimator, inputs, len(table))
        codes = _codes(bound.table)
        plain = System(estimator, inputs, rule, bound.names, codes, n_donors, readings, decisions)
        return with_fast_path(plain)


def _first_taken(bound: Bound, own: Container | None, amounts: str) -> tuple[Any, Inputs]:
    """The estimator, and the rows in the first form that it takes.

    A function is written for the user's own kind of table. A model of text takes a bare column.
    """
    containers: list[Container] = [as_array] if bound.as_array else [as_frame]
    if own is not None:
        containers.insert(int(hasattr(bound.model, "predict")), own)
        containers.append(as_array)
    if len(bound.names) == 1:
        containers.append(as_column)
    errors = []
    for container in containers:
        inputs = as_inputs(bound.table, container)
        try:
            with refusing_a_misfit(bound.model):
                return as_estimator(bound.model, inputs.take(slice(None)), amounts), inputs
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _read_all(rule: Rule, estimator: Any, inputs: Inputs, n_rows: int) -> np.ndarray:
    parts = batches(n_rows, batch_size(inputs))
    return np.concatenate([rule.read(estimator, inputs.take(part)) for part in parts])


def _codes(table: pd.DataFrame) -> np.ndarray:
    columns = [pd.factorize(hashable_cells(column).array)[0] for _, column in table.items()]
    return np.column_stack(columns).astype(np.int32)
