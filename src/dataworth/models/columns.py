"""A table's columns, matched with those that a fitted model takes."""

from typing import Any, NamedTuple

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.models.fitted import adapted
from dataworth.models.outside.boosters import Boosted
from dataworth.models.outside.declared import Declared
from dataworth.models.outside.foreign import Foreign, spelt_as
from dataworth.models.repaired import RepairedModel


class Bound(NamedTuple):
    """`table` is in the order and types that `model` takes, and `names` are the user's for it."""

    model: Any
    table: pd.DataFrame
    names: list
    as_array: bool


def input_names(model: Any, columns: Any = ()) -> list | None:
    """The columns that the model takes, spelt as in `columns`. None if it does not name them."""
    model = adapted(model)
    if isinstance(model, Foreign):
        names = model.names
    elif isinstance(model, RepairedModel):
        return input_names(model.model, columns)
    elif (names := getattr(model, "feature_names_in_", None)) is None:
        # scikit-learn's wrappers do not find the names of a CatBoost model inside them.
        inner = _first_part(model)
        return None if inner is None else input_names(inner, columns)
    return None if names is None else spelt_as(list(names), columns)


def goes_by_position(model: Any) -> bool:
    """Whether the model takes a fixed number of columns, and does not say which."""
    model = adapted(model)
    return input_names(model) is None and hasattr(model, "n_features_in_")


def _first_part(model: Any) -> Any:
    if not type(model).__module__.startswith("sklearn."):
        return None
    parts = getattr(model, "calibrated_classifiers_", None)
    if parts is not None:
        return parts[0].estimator
    if type(model).__module__ == "sklearn.multiclass":
        return next(iter(getattr(model, "estimators_", ())), None)
    parts = getattr(model, "named_estimators_", None) or getattr(model, "named_steps", None)
    if parts:
        return next(iter(parts.values()))
    # A wrapper that keeps a list of fitted parts, as bagging does, hands them arrays.
    return None if hasattr(model, "estimators_") else getattr(model, "estimator_", None)


def _reader(model: Any) -> Foreign | None:
    """The model of another library that the table goes to, through scikit-learn's wrappers."""
    while model is not None and not isinstance(model := adapted(model), Foreign):
        model = _first_part(model)
    return model


def check_columns(expected: list, given: list, what: str, owner: str) -> None:
    wanted, present = set(expected), set(given)
    missing = [name for name in expected if name not in present]
    extra = [name for name in given if name not in wanted]
    found = {"lacks": missing, "also has": extra}
    faults = [f"{fault} {quoted(names)}" for fault, names in found.items() if names]
    if faults:
        raise InputError(f"{what} must have the columns of {owner}, but it {' and '.join(faults)}.")


def bind(model: Any, table: pd.DataFrame, named: bool) -> Bound:
    """By name if both have names. Wrappers that only change the table are applied to it now."""
    names = list(table.columns)
    while True:
        while isinstance(model, RepairedModel):
            table, model = model.hold(table), model.model
        model = adapted(model)
        wanted = input_names(model, table.columns)
        if wanted is not None and named:
            check_columns(wanted, list(table.columns), "X", "the model")
            names = [names[at] for at in table.columns.get_indexer(wanted)]
            table = table[wanted]
        expected = getattr(model, "n_features_in_", 0) if wanted is None else len(wanted)
        if expected and expected != len(names):
            raise InputError(f"The model takes {expected} columns, but X has {len(names)}.")
        # To these libraries an array holds the codes of categories, and a table their values.
        if wanted is not None and not named and not isinstance(model, Boosted):
            table, named = table.set_axis(wanted, axis=1), True
        if named and (reader := _reader(model)):
            table = reader.typed(table)
        if not isinstance(model, Declared):
            wants_array = goes_by_position(model) and not isinstance(model, Foreign)
            return Bound(model, table, names, wants_array or not named)
        model = model.model
