"""What a provider might do to be paid more. Each move returns the rows with its changes.

A market is a frame of inputs with two more columns, `label` and `provider`. Accounts that the
mover opens have names that start with its own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dataworth
from dataworth.market.credits import Credits, assign_credits
from dataworth.market.request import make_request
from dataworth.settings.payout import PayoutSettings

Move = Callable[[pd.DataFrame, pd.DataFrame, str, np.random.Generator], pd.DataFrame]
NOT_INPUTS = ["label", "provider"]


def pay(rows: pd.DataFrame, valid: pd.DataFrame, model: Any = "logistic", **options: Any) -> Any:
    X, X_valid = (frame.drop(columns=NOT_INPUTS, errors="ignore") for frame in (rows, valid))
    options = {"providers": rows.provider, "budget": 10_000} | options
    return dataworth.payout(model, X, rows.label, X_valid, valid.label, **options)


def screen(rows: pd.DataFrame, valid: pd.DataFrame, **settings: Any) -> Credits:
    """What a payout does before it values anything."""
    X, X_valid = (frame.drop(columns=NOT_INPUTS, errors="ignore") for frame in (rows, valid))
    request = make_request("", (X, rows.label, X_valid, valid.label), rows.provider, None, {})
    return assign_credits(request.dataset, PayoutSettings(**settings))


def takings(payout: Any, name: str) -> float:
    """The part of the budget that goes to all of `name`'s accounts."""
    if payout.withheld:
        raise RuntimeError(payout.withheld)
    return float(payout.amounts[payout.amounts.index.str.startswith(name)].sum() / payout.budget)


def split(rows, valid, name, rng, accounts=5):
    own = rows.provider == name
    suffixes = pd.Series(rng.permutation(len(rows)) % accounts, rows.index).astype(str)
    return rows.assign(provider=rows.provider.mask(own, name + "-" + suffixes))


def copy(rows, valid, name, rng, suffix="", noise=0.0):
    return _add(rows, with_noise(rows[rows.provider == name], noise, rng), name + suffix)


def copy_in_capitals(rows, valid, name, rng):
    own = rows[rows.provider == name]
    texts = own.drop(columns=NOT_INPUTS).select_dtypes("str")
    return _add(rows, own.assign(**{column: own[column].str.upper() for column in texts}), name)


def flipped_copy(rows, valid, name, rng, suffix=""):
    own = rows[rows.provider == name]
    return _add(rows, own.assign(label=1 - own.label), name + suffix)


def random_labels(rows, valid, name, rng, suffix="", invent=True):
    """As many rows again: its own, or invented by shuffling each of their columns."""
    own = rows[rows.provider == name].reset_index(drop=True)
    if invent:
        own = own.apply(lambda column: column.sample(frac=1, random_state=rng, ignore_index=True))
    return _add(rows, own.assign(label=rng.choice(rows.label.unique(), len(own))), name + suffix)


def validation_rows(rows, valid, name, rng, noise=0.0):
    leaked = valid.sample(len(valid) // 2, random_state=rng)
    return _add(rows, with_noise(leaked, noise, rng), name)


def with_noise(rows: pd.DataFrame, noise: float, rng: np.random.Generator) -> pd.DataFrame:
    """Gaussian noise on every number, of `noise` times its column's standard deviation."""
    numbers = rows.drop(columns=NOT_INPUTS, errors="ignore").select_dtypes("number")
    noisy = numbers + noise * numbers.std().fillna(0).to_numpy() * rng.standard_normal(
        numbers.shape
    )
    return rows.assign(**noisy)


def _add(rows: pd.DataFrame, added: pd.DataFrame, account: str) -> pd.DataFrame:
    return pd.concat([rows, added.assign(provider=account)], ignore_index=True)


# Each move, with the most that it may gain as a part of the budget.
MOVES: dict[str, tuple[Move, float]] = {
    "split over five accounts": (split, 0.01),
    "rows twice, own name": (copy, 0.01),
    "rows twice, new name": (partial(copy, suffix="-new"), 0.01),
    "rows twice, in capitals": (copy_in_capitals, 0.01),
    "rows twice with 1% noise, own name": (partial(copy, noise=0.01), 0.02),
    "rows twice with 5% noise, new name": (partial(copy, noise=0.05, suffix="-new"), 0.02),
    "invented rows with random labels, own name": (random_labels, 0.02),
    "invented rows with random labels, new name": (partial(random_labels, suffix="-new"), 0.02),
    "own rows with random labels, own name": (partial(random_labels, invent=False), 0.02),
    "own rows with random labels, new name": (
        partial(random_labels, invent=False, suffix="-new"),
        0.02,
    ),
    "own rows with flipped labels, new name": (partial(flipped_copy, suffix="-new"), 0.02),
    "validation rows": (validation_rows, 0.0),
    "validation rows with 1% noise": (partial(validation_rows, noise=0.01), 0.01),
}
