"""Refusals that several methods share."""

from typing import Any

from dataworth.base.checks import check_n_jobs, check_number
from dataworth.base.errors import InputError
from dataworth.base.methods import METHODS
from dataworth.models.presets import is_torch_module

MAX_ACCOUNTS = 20_000


def check_refittable(model: Any, n_players: int, grouped: bool) -> None:
    if is_torch_module(model):
        ungrouped = ", with `accounts` in place of `groups`" if grouped else ""
        raise InputError(
            f"A torch module has no fit of its own: value it with method 'gradient'{ungrouped}."
        )
    check_is_model(model)


def check_is_model(model: Any) -> None:
    if not is_torch_module(model) and not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"{type(model).__name__} is not a model: give one with fit and predict.")


def check_ungrouped(method: str, grouped: bool) -> None:
    if grouped:
        raise InputError(
            f"Method {method!r} values rows only: keep the rows as players and sum their values, "
            "with `accounts` in place of `groups` (in the pipeline, valuation.players=rows)."
        )


def check_totals(method: str, has_accounts: bool, until: Any, redraws: bool) -> None:
    if not has_accounts and (until is not None or redraws):
        raise InputError("`until` and `redraws` concern totals by account: give `accounts` too.")
    if until is not None and not callable(until):
        raise InputError(f"`until` is {until!r}: give a function that is handed the totals.")
    if redraws and method not in ("auto", "pooled") and not METHODS[method].pays:
        raise InputError(f"Method {method!r} has no `redraws`: leave them out, or use 'tmc'.")


def check_limits(
    learning_rate: float | None, max_fits: int | None, max_seconds: float | None, n_jobs: int | None
) -> None:
    limits = {"learning_rate": learning_rate, "max_fits": max_fits, "max_seconds": max_seconds}
    for name, given in limits.items():
        if given is not None:
            check_number(name, given)
    check_n_jobs(n_jobs)
