"""Rates of favourable decisions by group, with their intervals and impact ratios."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from dataworth.audit.records import Rate

FALSE_ALARMS, FOUR_FIFTHS = 0.05, 0.8


def rates_by_group(favoured: np.ndarray, groups: pd.Categorical, min_group: int) -> list[Rate]:
    """Highest rate first. A group under `min_group` gets its counts and no rate."""
    known = groups.codes >= 0
    counts = np.bincount(groups.codes[known], minlength=len(groups.categories))
    successes = np.bincount(groups.codes[known & favoured], minlength=len(counts))
    rates = [
        _rate(group, int(count), int(favourable), min_group)
        for group, count, favourable in zip(groups.categories, counts, successes, strict=True)
    ]
    rates.sort(key=lambda rate: (rate.too_small, -(rate.rate or 0), -rate.count))
    judged = [rate for rate in rates if not rate.too_small]
    if len(judged) < 2 or not judged[0].rate:
        return rates
    highest = judged[0].model_copy(update={"ratio": 1.0, "ratio_low": 1.0, "ratio_high": 1.0})
    short = {rate.group for rate in clearly_under(judged, FOUR_FIFTHS)}
    lower = [_with_ratio(rate, highest, rate.group in short) for rate in judged[1:]]
    return [highest, *lower, *rates[len(judged) :]]


def clearly_under(rates: list[Rate], least: float) -> list[Rate]:
    """The groups whose rate is under `least` times some other group's, beyond chance.

    Every pair is a test, since the highest group may be small, or highest by luck.
    """
    judged = [rate for rate in rates if not rate.too_small]
    confidence = 1 - 2 * FALSE_ALARMS / max(len(judged) * (len(judged) - 1), 2)
    return [
        rate
        for rate in judged
        if any(
            rate.favourable * other.count < least * other.favourable * rate.count
            and ratio_interval(rate, other, confidence)[1] < least
            for other in judged
        )
    ]


@lru_cache(maxsize=4096)
def wilson(successes: int, count: int, confidence: float = 0.95) -> tuple[float, float, float]:
    """The share, and the ends of its interval."""
    low, high = binomtest(successes, count).proportion_ci(confidence, method="wilson")
    return successes / count, float(low), float(high)


def ratio_interval(group: Rate, highest: Rate, confidence: float = 0.95) -> tuple[float, float]:
    """It combines the two Wilson intervals (MOVER), so it holds at a rate of zero."""
    (rate, *ends), (top, *top_ends) = (
        wilson(each.favourable, each.count, confidence) for each in (group, highest)
    )
    low, high = (end * (2 * rate - end) for end in ends)
    top_low, top_high = (end * (2 * top - end) for end in top_ends)
    product = rate * top

    def root(terms: float) -> float:
        return max(product**2 - terms, 0) ** 0.5

    # The lower root is written so that nothing cancels.
    least = low / (product + root(low * top_high)) if product else 0.0
    return least, (product + root(high * top_low)) / top_low


def _rate(group: str, count: int, favourable: int, min_group: int) -> Rate:
    rate, low, high = wilson(favourable, count) if count >= min_group else (None, None, None)
    return Rate(
        group=group,
        count=count,
        favourable=favourable,
        rate=rate,
        low=low,
        high=high,
        too_small=count < min_group,
    )


def _with_ratio(group: Rate, highest: Rate, is_short: bool) -> Rate:
    assert group.rate is not None and highest.rate
    low, high = ratio_interval(group, highest)
    below = 5 * group.favourable * highest.count < 4 * highest.favourable * group.count
    ratios = {"ratio": group.rate / highest.rate, "ratio_low": low, "ratio_high": high}
    marks = {"below_four_fifths": below, "clearly_below": is_short or high < FOUR_FIFTHS}
    return group.model_copy(update=ratios | marks)
