"""Quantitative Input Influence (Datta, Sen and Zick, 2016)."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_string_dtype
from scipy import sparse

from dataworth.base.checks import check_choice, check_n_jobs, check_number
from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.base.words import quoted
from dataworth.compute.engine import Engine, local_engine
from dataworth.models.columns import check_columns
from dataworth.models.fitted import load_model
from dataworth.qii.building import build_system
from dataworth.qii.cohorts import Cohort, aggregate_influence, error_unit, set_influence
from dataworth.qii.inputs import container_like
from dataworth.qii.result import InfluenceResult
from dataworth.qii.system import System
from dataworth.shapley.weights import Banzhaf, Shapley
from dataworth.tables.alignment import in_row_order, to_pandas

PERSONAL, OF_GROUPS = ("outcome", "actual"), ("group", "disparity")


def influence(
    model: Any,
    X: Any,
    *,
    quantity: str = "outcome",
    rows: Any = None,
    group: Any = None,
    measure: str = "shapley",
    sets: Iterable | None = None,
    given: Iterable[Hashable] | None = None,
    output: str = "decision",
    favourable: Any = None,
    threshold: float | None = None,
    precision: float = 0.01,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: Engine | None = None,
) -> InfluenceResult:
    """How much each input changes a quantity of interest, when replaced from a random donor.

    Args:
        model: A fitted estimator or Pipeline, a torch module that returns logits, a function of
            rows like `X`, or the URI of a model logged in MLflow.
        X: The population, shape (n, inputs). Every row is a donor.
        quantity: "outcome" (a person gets the favourable decision), "actual" (they keep the one
            they got), "average" (that, over the population), "group" (the rate of favourable
            decisions in `group`) or "disparity" (that rate minus the rate outside `group`).
        rows: The people to explain, shaped like `X`, for "outcome" and "actual".
        group: A boolean mask over `X`, for "group" and "disparity".
        measure: "shapley", "banzhaf" or "unary".
        sets: Sets of columns, each replaced together: set QII instead of `measure`.
        given: Columns that are already replaced: the marginal QII of each set, or each input.
        output: Explain the "decision", or the "probability" of it.
        favourable: A class, by default the second of two; "high" or "low" for a number.
        threshold: Decide at this probability of the favourable class, or at this number.
        precision: The largest standard error. 0 enumerates every donor and coalition.
        seed: With the data and the options, decides the result.
        n_jobs: Threads, by scikit-learn's convention.
        engine: Runs the shards, instead of `n_jobs` threads.
    """
    _check_options(quantity, measure, output, precision, seed, n_jobs)
    for name, argument, users in (("rows", rows, PERSONAL), ("group", group, OF_GROUPS)):
        if (argument is None) == (quantity in users):
            verb = "needs" if argument is None else "does not take"
            raise InputError(f"quantity={quantity!r} {verb} `{name}`, which is for {users}.")
    group, container = to_pandas(in_row_order(group, X, "group")), container_like(X)
    X, rows = to_pandas(X), to_pandas(rows)
    population = _as_frame(X, "X")
    people = population[:0] if rows is None else _as_people(rows, population, X)
    cohorts = _cohorts(quantity, len(population), len(people), group, precision)
    system = build_system(
        load_model(model),
        _stack(population, people),
        len(population),
        named=isinstance(X, pd.DataFrame),
        container=container,
        favourable=favourable,
        threshold=threshold,
        probability=output == "probability",
    )
    engine = engine or local_engine(n_jobs, threads=True)
    columns = system.names
    if measure == "unary" or sets is not None or given is not None:
        if measure == "banzhaf":
            raise InputError("`sets` and `given` replace the measure: leave out measure='banzhaf'.")
        measure = "marginal" if given is not None else "set" if sets is not None else measure
        masks, columns = _set_masks(system, sets)
        held = None if given is None else _mask(system, given)
        found = set_influence(system, masks, cohorts, seed, engine, given=held)
    else:
        weights = Shapley() if measure == "shapley" else Banzhaf()
        found = aggregate_influence(system, weights, cohorts, seed, engine)
    values, stderr = found.values, found.stderr
    if quantity == "disparity":
        values, stderr = values[:1] - values[1:], np.hypot(stderr[:1], stderr[1:])
    index = people.index if quantity in PERSONAL else pd.Index([quantity])
    order = columns if sets is not None else population.columns
    notes = [system.rule.describe(), *system.notes]
    if not found.exact and error_unit(system) > 1:
        notes.append(
            f"Predictions vary widely, so precision is in units of {error_unit(system):,g}."
        )
    return InfluenceResult(
        values=pd.DataFrame(values, index, columns).reindex(columns=order),
        stderr=pd.DataFrame(stderr, index, columns).reindex(columns=order),
        quantity=quantity,
        measure=measure,
        favourable=system.rule.favourable_label,
        exact=found.exact,
        method=found.method,
        n_pairs=found.n_pairs,
        notes=tuple(notes),
    )


def _check_options(
    quantity: str, measure: str, output: str, precision: float, seed: int, n_jobs: int | None
) -> None:
    check_choice("quantity", quantity, (*PERSONAL, "average", *OF_GROUPS))
    check_choice("measure", measure, ("shapley", "banzhaf", "unary"))
    check_choice("output", output, ("decision", "probability"))
    check_number("precision", precision, zero=True)
    check_number("seed", seed, whole=True, zero=True)
    check_n_jobs(n_jobs)


def _as_array(rows: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(rows)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length: make them alike.") from None


def _as_frame(rows: Any, name: str) -> pd.DataFrame:
    if sparse.issparse(rows):
        raise InputError(f"{name} is sparse: pass the columns that people know, as a table.")
    if not isinstance(rows, pd.DataFrame):
        rows = _as_array(rows, name)
    if rows.ndim != 2 or not rows.size:
        raise InputError(
            f"{name} must be a table with rows and columns, not of shape {rows.shape}."
        )
    frame = pd.DataFrame(rows)
    check_distinct(frame.columns, name)
    return frame


def _as_people(rows: Any, population: pd.DataFrame, X: Any) -> pd.DataFrame:
    if isinstance(rows, pd.Series):
        rows = rows.to_frame().T.infer_objects()
    elif not isinstance(rows, pd.DataFrame) and _as_array(rows, "`rows`").ndim == 1:
        rows = [rows]
    people = _as_frame(rows, "`rows`")
    if isinstance(rows, pd.DataFrame) and isinstance(X, pd.DataFrame):
        check_columns(list(population.columns), list(people.columns), "`rows`", "X")
        return people[population.columns]
    if people.shape[1] != population.shape[1]:
        raise InputError(
            f"`rows` must have the {population.shape[1]} columns of X, not {people.shape[1]}: "
            "pass the people's inputs, not their row numbers."
        )
    return people.set_axis(population.columns, axis=1).infer_objects()


def _stack(population: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """One table, in the population's types wherever they can hold the people's values."""
    people = people.copy()
    for name in people.columns[people.dtypes != population.dtypes]:
        column, dtype = people[name], population[name].dtype
        if (
            isinstance(dtype, pd.CategoricalDtype)
            and not column.dropna().isin(dtype.categories).all()
        ):
            continue
        try:
            converted = column.astype(dtype)
        except (TypeError, ValueError):
            if dtype.kind in "iuf" and is_string_dtype(column):
                raise InputError(f"Column {name!r} is numeric in X, but text in `rows`.") from None
            continue
        if dtype.kind not in "biu" or (converted == column).all():
            people[name] = converted
    return pd.concat([population, people], ignore_index=True)


def _cohorts(quantity: str, size: int, n_people: int, group: Any, precision: float) -> list[Cohort]:
    if quantity in PERSONAL:
        people = np.arange(size, size + n_people)[:, None]
        return [Cohort(person, quantity == "actual", precision) for person in people]
    if quantity == "average":
        return [Cohort(np.arange(size), True, precision)]
    inside = _group_mask(group, size)
    if quantity == "group":
        return [Cohort(np.flatnonzero(inside), False, precision)]
    if inside.all():
        raise InputError("The group holds every row of X, so those outside it are an empty group.")
    return [Cohort(np.flatnonzero(side), False, precision / 2**0.5) for side in (inside, ~inside)]


def _group_mask(group: Any, size: int) -> np.ndarray:
    mask = _as_array(group, "`group`")
    if mask.shape != (size,) or pd.isna(mask).any() or not np.isin(mask, (0, 1)).all():
        raise InputError(f"`group` must be True or False for each of the {size:,} rows of X.")
    if not mask.any():
        raise InputError("The group is empty: no row of X is in it.")
    return mask.astype(bool)


def _members(system: System, columns: Any) -> list:
    members = list(columns) if is_list_like(columns) else [columns]
    if unknown := [name for name in members if name not in system.names]:
        raise InputError(f"{unknown} is not among the columns of X: {quoted(system.names, 15)}.")
    return sorted(members, key=system.names.index) if isinstance(columns, set) else members


def _mask(system: System, columns: Any) -> np.ndarray:
    members = _members(system, columns)
    return np.array([name in members for name in system.names])


def _set_masks(system: System, sets: Iterable | None) -> tuple[np.ndarray, list]:
    if sets is None:
        return np.eye(system.n_inputs, dtype=bool), system.names
    listed = [_members(system, each) for each in (sets if is_list_like(sets) else [sets])]
    if not listed:
        raise InputError("`sets` is empty: give at least one set of columns.")
    labels = [" + ".join(map(str, members)) for members in listed]
    return np.array([_mask(system, members) for members in listed]), labels
