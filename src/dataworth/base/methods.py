"""The table of valuation methods. `valuation/methods/<name>.py` says how each is computed.

It lies this low so that settings, payouts and pages can read it without loading any numerics.
"""

from typing import NamedTuple

from dataworth.base.words import percent


class Method(NamedTuple):
    """`pays` says that its values are unbiased and add up, so a budget can be split by them.

    `biased` says that its values are shown with their measured error, wherever they appear.
    """

    title: str
    pays: bool = False
    biased: bool = False


METHODS = {
    "auto": Method("Shapley"),
    "tmc": Method("TMC Shapley", pays=True),
    "pooled": Method("Pooled Shapley", biased=True),
    "gradient": Method("Gradient Shapley", pays=True),
    "exact": Method("Exact Shapley", pays=True),
    "loo": Method("Leave-one-out"),
    "knn": Method("KNN Shapley"),
    "beta": Method("Beta Shapley"),
    "banzhaf": Method("Banzhaf"),
}


def method_name(method: str) -> str:
    return METHODS[method].title if method in METHODS else method


def is_biased(method: str) -> bool:
    return method in METHODS and METHODS[method].biased


def caveat(method: str, converged: bool, precision: float | None) -> str:
    """The few words that must stand beside these values, if any."""
    if is_biased(method):
        known = precision is not None and precision < 1
        return f"measured error {percent(precision)}" if known else "mostly error"
    return "" if converged else "not converged"


def with_caveat(text: str, method: str, converged: bool, precision: float | None) -> str:
    words = caveat(method, converged, precision)
    return f"{text} ({words})" if words else text
