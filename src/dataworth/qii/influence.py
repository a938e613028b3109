"""Quantitative Input Influence (Datta, Sen and Zick, 2016)."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dataworth.base.checks import check_choice, check_n_jobs, check_number
from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.compute.engine import Engine, local_engine
from dataworth.models.fitted import load_model
from dataworth.qii.building import build_system
from dataworth.qii.cohorts import Cohort, aggregate_influence, error_unit, set_influence
from dataworth.qii.fast.direct import direct_influence
from dataworth.qii.inputs import container_like
from dataworth.qii.people import as_cells, as_people, as_population, stack
from dataworth.qii.result import InfluenceResult
from dataworth.qii.rule import Rule, make_rule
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
    """How much each input changes a quantity of interest, when it is replaced from a random donor.

    A donor is a row of the population `X`. An input that the model ignores has no influence,
    however strongly it is correlated with one that the model uses.

    Parameters
    ----------
    model : fitted model, function, path or URI
        A fitted estimator or Pipeline; a Booster of XGBoost or LightGBM; a CatBoost or ONNX model;
        a torch module that returns logits; a function of rows like `X`; or the file or MLflow URI
        of a saved model. Loading a pickle, a skops file or an MLflow model can run its author's
        code.
    X : table of shape (n, inputs)
        The population, as a pandas, Polars or Arrow table, or an array. Columns are matched by
        name if the model has names for them.
    quantity : {"outcome", "actual", "average", "group", "disparity"}
        What is explained: that a person gets the favourable decision; that they keep the decision
        they got; that, averaged over the population; the rate of favourable decisions in `group`;
        or that rate minus the rate outside `group`.
    rows : table, optional
        The people to explain, with the columns of `X`. For "outcome" and "actual".
    group : array of bool, optional
        Which rows of `X` are in the group. For "group" and "disparity".
    measure : {"shapley", "banzhaf", "unary"}
        "unary" replaces each input alone. The others share out what inputs do together.
    sets : list of lists of columns, optional
        Replace each of these sets together, instead of using `measure`.
    given : list of columns, optional
        Columns that are replaced already. The result is what each set, or each input, adds.
    output : {"decision", "probability", "score"}
        Explain the decision, the probability of the favourable class, or that class's raw score,
        such as its log-odds.
    favourable : label, "high" or "low", optional
        The class that people want; by default the second of two. For a model of a number, which
        direction they want.
    threshold : float, optional
        Decide at this probability of the favourable class, or at this number.
    precision : float
        The largest standard error. 0 enumerates every donor and coalition.
    seed : int
        With the data and the options, decides the result.
    n_jobs : int, optional
        Threads, by scikit-learn's convention.
    engine : Engine, optional
        Runs the work, instead of `n_jobs` threads.

    Returns
    -------
    InfluenceResult
        `values` and `stderr`, with a row for each person (or one row) and a column for each input.

    Examples
    --------
    >>> import pandas as pd
    >>> import dataworth
    >>> X = pd.DataFrame({"income": [20, 30, 60, 80], "age": [50, 25, 40, 30]})
    >>> dataworth.influence(lambda rows: rows["income"] > 50, X, rows=X[:1]).values
       income  age
    0    -0.5  0.0
    """
    _check_options(quantity, measure, output, precision, seed, n_jobs)
    for name, argument, users in (("rows", rows, PERSONAL), ("group", group, OF_GROUPS)):
        if (argument is None) == (quantity in users):
            verb = "needs" if argument is None else "does not take"
            raise InputError(f"quantity={quantity!r} {verb} `{name}`, which is for {users}.")
    by_sets = measure == "unary" or sets is not None or given is not None
    is_plain = quantity == "outcome" and not by_sets and threshold is None
    if is_plain and (values := direct_influence(model, X, rows)) is not None:
        return _direct_result(values, X, rows, measure, make_rule(model, favourable, None, output))
    group, container = to_pandas(in_row_order(group, X, "group")), container_like(X)
    X, rows = to_pandas(X), to_pandas(rows)
    population = as_population(X)
    people = population[:0] if rows is None else as_people(rows, population, X)
    cohorts = _cohorts(quantity, len(population), len(people), group, precision)
    system = build_system(
        load_model(model),
        stack(population, people),
        len(population),
        named=isinstance(X, pd.DataFrame),
        container=container,
        favourable=favourable,
        threshold=threshold,
        output=output,
    )
    engine = engine or local_engine(n_jobs, threads=True)
    columns = system.names
    if by_sets:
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


def _direct_result(
    values: np.ndarray, X: Any, rows: Any, measure: str, rule: Rule
) -> InfluenceResult:
    labels = (rows.index, X.columns) if isinstance(X, pd.DataFrame) else (None, None)
    # Adding zero turns −0.0 into 0.0.
    table = pd.DataFrame(values + 0.0 if rule.favourable else 0.0 - values, *labels, copy=False)
    return InfluenceResult(
        values=table,
        stderr=pd.DataFrame(np.zeros(values.shape), table.index, table.columns, copy=False),
        quantity="outcome",
        measure=measure,
        favourable=rule.favourable_label,
        exact=True,
        method="linear",
        n_pairs=len(X) * len(rows),
        notes=(rule.describe(),),
    )


def _check_options(
    quantity: str, measure: str, output: str, precision: float, seed: int, n_jobs: int | None
) -> None:
    check_choice("quantity", quantity, (*PERSONAL, "average", *OF_GROUPS))
    check_choice("measure", measure, ("shapley", "banzhaf", "unary"))
    check_choice("output", output, ("decision", "probability", "score"))
    check_number("precision", precision, zero=True)
    check_number("seed", seed, whole=True, zero=True)
    check_n_jobs(n_jobs)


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
    mask = as_cells(group, "`group`")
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
