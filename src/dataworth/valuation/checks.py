"""Refuse a valuation that cannot work, before any work is done."""

from numbers import Integral, Real
from typing import Any

from dataworth.errors import InputError
from dataworth.games.presets import is_torch_module
from dataworth.shapley.exact import check_enumerable

METHODS = ("tmc", "gradient", "exact", "loo", "knn", "beta")
TRUNCATIONS = ("random", "tolerance", "none")
TASKS = ("classification", "regression")
# Permutations and leave-one-out take time in the square of the rows.
MAX_PLAYERS = 250_000
MAX_ACCOUNTS = 20_000


def check_choice(name: str, given: Any, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise InputError(f"Unknown {name} {given!r}: use one of {', '.join(choices)}.")


def check_number(name: str, given: Any, *, whole: bool = False, zero: bool = False) -> None:
    """Finite and above zero, or from zero."""
    kind, noun = (Integral, "whole number") if whole else (Real, "number")
    if not isinstance(given, kind) or not 0 <= float(given) < float("inf") or not (zero or given):
        least = "of 0 or more" if zero else "above 0"
        raise InputError(f"{name} is {given!r}: give a {noun} {least}.")


def check_task(task: str | None) -> None:
    if task is not None:
        check_choice("task", task, TASKS)


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs == 0:
        raise InputError("n_jobs is 0: give a number of workers, or -1 for one a core.")


def check_method(method: str, model: Any, n_players: int, grouped: bool = False) -> None:
    """Whether a method suits this bare estimator or module, and this many players."""
    check_choice("method", method, METHODS)
    if is_torch_module(model) and method != "gradient":
        raise InputError("A torch module has no fit of its own: value it with method 'gradient'.")
    if not is_torch_module(model) and not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"{type(model).__name__} is not a model: give one with fit and predict.")
    if grouped and method in ("gradient", "knn"):
        raise InputError(
            f"Method {method!r} values rows only: for groups use 'tmc', 'exact' or 'loo'."
        )
    if method == "exact":
        check_enumerable(n_players)
    elif method == "gradient":
        from dataworth.games.gradient.network import check_model

        check_model(model)
    elif method == "knn" and type(model).__name__ != "KNeighborsClassifier":
        raise InputError(
            f"Method 'knn' is a closed form for KNeighborsClassifier, not {type(model).__name__}: "
            "use 'tmc', or the model 'knn' on classes."
        )
    if method != "knn" and n_players > MAX_PLAYERS:
        raise InputError(
            f"Method {method!r} takes at most {MAX_PLAYERS:,} players, not {n_players:,}: "
            "use method 'knn', group the rows, or value a sample."
        )
