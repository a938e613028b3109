"""Rates of favourable decisions by group, with their intervals and impact ratios."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

_ESTIMATES = ("rate", "low", "high", "ratio", "ratio_low", "ratio_high")


def rate_table(favoured: np.ndarray, groups: pd.Categorical, min_group: int) -> dict[str, Any]:
    """Highest rate first. A group under `min_group` gets its counts and no rate."""
    known = groups.codes >= 0
    counts = np.bincount(groups.codes[known], minlength=len(groups.categories))
    successes = np.bincount(groups.codes[known & favoured], minlength=len(counts))
    rates = [
        _rate(group, int(count), int(favourable), min_group)
        for group, count, favourable in zip(groups.categories, counts, successes, strict=True)
    ]
    rates.sort(key=lambda rate: (rate["too_small"], -(rate["rate"] or 0), -rate["count"]))
    judged = [rate for rate in rates if not rate["too_small"]]
    if len(judged) > 1 and judged[0]["rate"] > 0:
        judged[0].update(ratio=1.0, ratio_low=1.0, ratio_high=1.0)
        for rate in judged[1:]:
            rate.update(_ratio(rate, judged[0]))
    return {"unknown": int((~known).sum()), "rates": rates}


def _rate(group: str, count: int, favourable: int, min_group: int) -> dict[str, Any]:
    rate = {"group": group, "count": count, "favourable": favourable, **dict.fromkeys(_ESTIMATES)}
    if count >= min_group:
        low, high = binomtest(favourable, count).proportion_ci(method="wilson")
        rate.update(rate=favourable / count, low=float(low), high=float(high))
    return rate | {"too_small": count < min_group, "below_four_fifths": False}


def _ratio(group: dict[str, Any], highest: dict[str, Any]) -> dict[str, Any]:
    """The interval combines the two Wilson intervals (MOVER), so it holds at a rate of zero."""
    product, ratio = group["rate"] * highest["rate"], group["rate"] / highest["rate"]

    def term(rate: dict[str, Any], end: str) -> float:
        return rate[end] * (2 * rate["rate"] - rate[end])

    def root(own_end: str, other_end: str) -> float:
        return max(product**2 - term(group, own_end) * term(highest, other_end), 0) ** 0.5

    # The lower root is written so that nothing cancels.
    low = term(group, "low") / (product + root("low", "high")) if product else 0.0
    return {
        "ratio": ratio,
        "ratio_low": low,
        "ratio_high": (product + root("high", "low")) / term(highest, "low"),
        "below_four_fifths": 5 * group["favourable"] * highest["count"]
        < 4 * highest["favourable"] * group["count"],
    }
