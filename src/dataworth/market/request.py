"""A library call, resolved to the dataset and the settings that a run of the same job has."""

import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from dataworth.base.checks import check_choice
from dataworth.base.errors import InputError
from dataworth.base.methods import METHODS
from dataworth.base.money import minor_units
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.problem import check_shapes
from dataworth.market.checks import check_providers
from dataworth.market.credits import Credits
from dataworth.market.describing import describe
from dataworth.market.frames import as_tables, by_row, input_names, name_of, typed
from dataworth.market.identity import deciding_settings
from dataworth.models.adapters import task_of
from dataworth.models.presets import only_task
from dataworth.settings.data import DataSettings
from dataworth.settings.model import ModelSettings
from dataworth.settings.payout import PayoutSettings, paying_method
from dataworth.settings.root import Settings
from dataworth.settings.valuation import ValuationSettings
from dataworth.tables.alignment import as_table, take_rows
from dataworth.tables.dataset import make_dataset
from dataworth.tables.labelling import as_labels, as_weights, check_labels, label_column
from dataworth.tables.parsing.reading import TRAIN, Reading
from dataworth.tables.table import Dataset
from dataworth.tables.task import check_task, infer_task
from dataworth.valuation.result import ValueResult
from dataworth.valuation.value import value

DELIVERED = "(delivered)"
# These decide where the work is done, or are in the id by another way.
_NOT_SETTINGS = ("n_jobs", "engine", "task", "sample_weight")


@dataclass(frozen=True)
class Request:
    """`X` to `y_valid` are what the model sees, and `dataset` is what the screens see."""

    X: Any
    y: np.ndarray
    X_valid: Any
    y_valid: np.ndarray
    weights: np.ndarray | None
    dataset: Dataset
    data: DataSettings

    def value(self, model: Any, credits: Credits, **options: Any) -> ValueResult:
        """Of the rows that count."""
        rows = credits.dataset.train.position[credits.rows]
        options["sample_weight"] = None if self.weights is None else self.weights[rows]
        tables = take_rows(self.X, rows), self.y[rows], self.X_valid, self.y_valid
        options["task"] = self.dataset.task
        return value(model, *tables, **options)


def payout_settings(**given: Any) -> PayoutSettings:
    try:
        settings = PayoutSettings(**given | {"budget": None})
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{first['loc'][0]} is {first['input']!r}: " if first["loc"] else ""
        raise InputError(f"{cause}{first['msg'].removeprefix('Value error, ')}.") from None
    minor_units(given["budget"], settings.decimals)
    return PayoutSettings(**given | {"budget": str(given["budget"])})


def check_options(players: str, method: str, options: dict[str, Any]) -> None:
    check_choice("players", players, ("rows", "providers"))
    check_choice("method", method, tuple(METHODS))
    check_task(options.get("task"))
    paying_method([method], options.get("truncation", "random"))
    if taken := sorted(
        {"groups", "ids", "accounts", "until", "owned", "wait_for_rows"} & set(options)
    ):
        raise InputError(f"A payout sets `{taken[0]}` itself: use `providers` and `players`.")
    if kept := sorted({"ledger", "buyer", "draft"} & set(options)):
        raise InputError(
            f"Only `dataworth run` keeps a ledger, so `{kept[0]}` is one of its settings: here, "
            "give each period the `carried` of the payout before it."
        )
    if isinstance(options.get("metric"), GroupGap):
        raise InputError("A gap between groups is no worth to pay for: use a score as the metric.")


def make_request(
    model: Any,
    tables: tuple[Any, Any, Any, Any],
    providers: Any,
    delivered: Any,
    options: dict[str, Any],
) -> Request:
    """`tables` holds X, y, X_valid and y_valid as the user gave them."""
    given_X, given_y, given_valid, given_y_valid = tables
    labels = label_column(given_y, "y", given_X)
    y, y_valid = as_labels(labels, "y"), as_labels(given_y_valid, "y_valid", given_valid)
    X, X_valid = check_shapes(as_table(given_X), y, as_table(given_valid), y_valid)
    inferred, own_task = (
        infer_task(labels),
        only_task(model) if isinstance(model, str) else task_of(model),
    )
    task = options.get("task") or own_task or inferred
    check_labels({"y": y, "y_valid": y_valid}, task)

    names = input_names(X)
    owners = by_row(providers, given_X, "providers").map(str, na_action="ignore").astype("str")
    weights = as_weights(options.get("sample_weight"), given_X)
    train, valid = as_tables((X, y), (X_valid, y_valid), owners)
    train = replace(train, weights=weights)
    if delivered is not None:
        times = typed(by_row(delivered, given_X, "delivered"))
        train = replace(train, withheld=times.to_frame(DELIVERED))
    check_providers(train)
    target = name_of(labels) or "label"
    # Labels that were computed from a column keep its name.
    while target in names:
        target += "_"
    data = DataSettings(
        train=Path(),
        target=target,
        id=name_of(X.index) if isinstance(X, pd.DataFrame) else None,
        provider=name_of(providers),
        weight=None if weights is None else name_of(options["sample_weight"]) or "weight",
        task="auto" if task == inferred else task,
    )
    parts = {TRAIN: train, "valid": valid}
    # The model gets every column of X, so none may be withheld from the screens.
    reading = data.model_copy(update={"keep": names, "task": task})
    dataset = make_dataset(Reading(parts, str(data.target), names, []), reading, seed=0)
    return Request(X, y, X_valid, y_valid, weights, dataset, data)


def deciding_options(
    request: Request, model: Any, payout: PayoutSettings, options: dict[str, Any]
) -> dict[str, Any]:
    """As `deciding_settings`. What equals its default counts as not given."""
    task, fields = request.dataset.task, ValuationSettings.model_fields
    valuation = ValuationSettings.model_construct(
        **{
            name: _as_setting(name, given)
            for name, given in options.items()
            if name in fields and name != "metric"
        }
    )
    settings = Settings(data=request.data, valuation=valuation, payout=payout)
    usual: dict[str, Any] = {
        **{name: one.default for name, one in inspect.signature(value).parameters.items()},
        "model": ModelSettings().name_for(task),
        "metric": "r2" if task == "regression" else "roc_auc",
    }
    keys = {"model": "model.name", "metric": "valuation.metric"}
    deciding = deciding_settings(settings, request.dataset)
    for name, given in (options | {"model": model}).items():
        if name in keys or name not in (*fields, *_NOT_SETTINGS):
            described = describe(given, valuation.seed)
            if described not in (None, describe(usual.get(name), valuation.seed)):
                deciding[keys.get(name, name)] = described
    return deciding


def _as_setting(name: str, given: Any) -> Any:
    """Of the setting's type, so that 1 and 1.0 are one job. `value` checks the ranges."""
    kind: Any = ValuationSettings.model_fields[name].annotation
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        raise InputError(f"{name} is {given!r}: {error.errors()[0]['msg']}.") from None
