"""Refuse a valuation that cannot work, before any work is done."""

from typing import Any

from dataworth.base.checks import check_choice
from dataworth.base.errors import InputError
from dataworth.models.presets import is_torch_module
from dataworth.shapley.exact import check_enumerable

METHODS = ("tmc", "gradient", "exact", "loo", "knn", "beta")
TRUNCATIONS = ("random", "tolerance", "none")
# Permutations and leave-one-out take time in the square of the rows.
MAX_PLAYERS = 250_000
MAX_ACCOUNTS = 20_000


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
