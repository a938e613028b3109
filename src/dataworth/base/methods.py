"""The table of valuation methods. `valuation/methods/<name>.py` says how each is computed.

It lies this low so that settings, payouts and pages can read it without loading any numerics.
"""

from typing import NamedTuple


class Method(NamedTuple):
    """`pays` says that its values are unbiased and add up, so a budget can be split by them."""

    title: str
    pays: bool = False


METHODS = {
    "tmc": Method("TMC Shapley", pays=True),
    "gradient": Method("Gradient Shapley", pays=True),
    "exact": Method("Exact Shapley", pays=True),
    "loo": Method("Leave-one-out"),
    "knn": Method("KNN Shapley"),
    "beta": Method("Beta Shapley"),
}


def method_name(method: str) -> str:
    return METHODS[method].title if method in METHODS else method
