"""`dataworth.payout`: split a budget among the providers of training rows."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from scipy import sparse
from sklearn.utils import _safe_indexing

from dataworth.base.checks import check_choice
from dataworth.base.errors import InputError
from dataworth.base.hashing import json_hash
from dataworth.base.methods import METHODS
from dataworth.base.money import Budget, minor_units
from dataworth.base.names import check_distinct
from dataworth.games.metrics.gap import GroupGap
from dataworth.games.problem import as_labels, as_table, check_shapes
from dataworth.market.checks import check_providers
from dataworth.market.ledger import open_ledger
from dataworth.market.settlement import Payout, settle
from dataworth.settings.payout import PayoutSettings, paying_method
from dataworth.tables.alignment import hashable_cells, in_row_order, row_index
from dataworth.tables.identity import row_hashes
from dataworth.tables.quality.overlap import find_overlap
from dataworth.tables.table import Dataset, Table
from dataworth.tables.task import infer_task
from dataworth.valuation.value import value

_DELIVERED = "(delivered)"


def payout(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    *,
    providers: Any,
    budget: Budget,
    currency: str = "",
    decimals: int = 2,
    tolerance: float = 0.01,
    delivered: Any = None,
    near_copies: bool = True,
    players: str = "rows",
    method: str = "tmc",
    **options: Any,
) -> Payout:
    """Screen the rows for copies, value them, and split `budget` by the providers' totals.

    Parameters
    ----------
    model, X, y, X_valid, y_valid : as for `value`; the validation rows must be the operator's own
    providers : one name a row
    budget : a whole number of minor units, such as "2500.00"
    currency, decimals : what amounts are shown with, and the digits of the minor unit
    tolerance : sample until each share is known to within this part of the budget, at 95%
    delivered : one time or number a row; a row held by several providers goes to the first
    near_copies : also screen for copies with slight noise on their numbers
    players : "rows", or "providers" for parties known to be distinct
    method : "tmc", "exact" or "gradient"
    options : passed to `value`, such as `metric`, `precision`, `seed` and `n_jobs`
    """
    try:
        settings = PayoutSettings(
            currency=currency,
            decimals=decimals,
            tolerance=tolerance,
            delivered=None if delivered is None else _DELIVERED,
            near_copies=near_copies,
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} is {first['input']!r}: {first['msg']}.") from None
    minor_units(budget, settings.decimals)
    _check_options(players, method, options)

    y, y_valid = as_labels(y, "y"), as_labels(y_valid, "y_valid")
    X, X_valid = check_shapes(as_table(X), y, as_table(X_valid), y_valid)
    task = options.get("task") or infer_task(y)
    names = _by_row(providers, X, "providers").map(str, na_action="ignore").astype("str")
    train = replace(_table(X, y), providers=names)
    if delivered is not None:
        train = replace(train, withheld=_by_row(delivered, X, "delivered").to_frame(_DELIVERED))
    check_providers(train)
    ledger = open_ledger(_dataset(train, _table(X_valid, y_valid), task), settings, players)

    rows = ledger.dataset.train.position[ledger.rows]
    result = value(
        model,
        _safe_indexing(X, rows),
        y[rows],
        X_valid,
        y_valid,
        method=method,
        **ledger.options,
        **options,
    )
    deciding = {key: option for key, option in options.items() if key not in ("n_jobs", "engine")}
    job = repr([model, method, players, settings, sorted(deciding.items())])
    basis = json_hash(ledger.dataset.sha256, re.sub(r" at 0x\w+", "", job))
    return settle(ledger, result, settings.model_copy(update={"budget": budget}), basis)


def _check_options(players: str, method: str, options: dict[str, Any]) -> None:
    check_choice("players", players, ("rows", "providers"))
    check_choice("method", method, tuple(METHODS))
    paying_method([method], options.get("truncation", "random"))
    if taken := sorted({"groups", "accounts", "until"} & set(options)):
        raise InputError(f"A payout sets `{taken[0]}` itself: use `providers` and `players`.")
    if isinstance(options.get("metric"), GroupGap):
        raise InputError("A gap between groups is no worth to pay for: use a score as the metric.")


def _table(X: Any, y: np.ndarray) -> Table:
    if sparse.issparse(X):
        raise InputError("Sparse rows cannot be screened for copies; give a frame or an array.")
    features = pd.DataFrame(X if np.ndim(X) <= 2 else np.reshape(X, (len(y), -1)))
    features = features.reset_index(drop=True).rename(columns=str)
    check_distinct(features.columns, "X")
    return Table(
        features=features.apply(hashable_cells),
        labels=pd.Series(y, name="label"),
        row_ids=pd.Series(row_index(X, len(y)).map(str)),
        providers=None,
        withheld=pd.DataFrame(index=range(len(y))),
        position=np.arange(len(y)),
    )


def _by_row(given: Any, X: Any, name: str) -> pd.Series:
    if np.shape(given) != X.shape[:1]:
        raise InputError(
            f"{name} has shape {np.shape(given)}: give one entry for each of the "
            f"{X.shape[0]:,} rows of X."
        )
    return pd.Series(in_row_order(given, X, name)).reset_index(drop=True)


def _dataset(train: Table, valid: Table, task: Any) -> Dataset:
    """What `load_dataset` would make of the same rows in files."""
    valid = replace(valid, features=valid.features.set_axis(train.features.columns, axis=1))
    (train, train_hashes), (valid, valid_hashes) = _in_order(train), _in_order(valid)
    leaked = find_overlap(
        train.features, train.labels, train.providers, valid.features, valid.labels
    )
    if leaked.all():
        raise InputError("Every training row is a validation row; hold out other rows.")
    left_out = pd.DataFrame({"row_id": train.row_ids, "provider": train.providers})[leaked]
    return Dataset(
        train=train.take(~leaked),
        valid=valid,
        test=valid.take(np.arange(0)),
        target="label",
        task=task,
        sha256=json_hash(train_hashes, valid_hashes),
        valid_given=True,
        notes=[],
        files={},
        left_out=left_out.assign(split="train", reason="equals a validation row"),
    )


def _in_order(table: Table) -> tuple[Table, list[int]]:
    parts = [table.features, table.labels, table.providers, table.withheld]
    hashes = row_hashes(pd.concat(parts, axis=1, ignore_index=True))
    order = np.argsort(hashes)
    return table.take(order), hashes[order].tolist()
