"""How numbers, amounts, methods and metrics are written for a reader."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import TypeGuard

METRICS = {
    "roc_auc": "AUC",
    "r2": "R²",
    "f1": "F1",
    "log_odds_of_label": "log-odds of the label",
    "knn_vote_share": "share of right votes",
    "neg_brier_score": "negative Brier score",
}
UNKNOWN = "–"


def is_finite(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def number(
    value: float | None, digits: int = 3, signed: bool = False, like: float | None = None
) -> str:
    """`value` to so many significant digits, with a true minus sign and no exponent.

    With `like`, it gets the decimals that `like` would, so that a column of numbers lines up.
    """
    if not is_finite(value):
        return UNKNOWN
    size = abs(like if is_finite(like) and like else value)
    if size < 1e-12:
        return "0"
    decimals = max(digits - 1 - math.floor(math.log10(size)), 0)
    return f"{value:{'+' if signed else ''},.{decimals}f}".replace("-", "−")


def listing(names: Iterable[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b, c and 5 more"."""
    names = list(dict.fromkeys(names))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def percent(share: float | None, decimals: int = 0, signed: bool = False) -> str:
    if not is_finite(share):
        return UNKNOWN
    return f"{share:{'+' if signed else ''}z.{decimals}%}".replace("-", "−")


def count(n: int, noun: str = "") -> str:
    """`count(1200, "row")` is "1,200 rows"."""
    return counted(n, noun) if noun else f"{n:,}"


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric.replace("neg_", "negative ").replace("_", " "))


def money(amount: str | Decimal, currency: str | None = None) -> str:
    """An exact decimal amount, with its thousands marked."""
    return f"{Decimal(amount):,f} {currency or ''}".strip()


def quoted(items: Iterable[object], most: int = 5) -> str:
    """The first few items, quoted, for a message."""
    texts = [str(item) for item in items]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def shorten(text: str, width: int) -> str:
    """At most `width` characters. The middle goes, since long names often differ at their ends."""
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def describe_duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"
