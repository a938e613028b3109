"""Users' cells and our chances, as the page shows them."""

from typing import Any

from dataworth.base.words import percent

LONGEST_CELL = 120


def cell(entry: Any, longest: int = LONGEST_CELL) -> str:
    """A number keeps its digits if they are few, as those of a price are, so a search finds it."""
    if isinstance(entry, float):
        if float(whole := f"{entry:.12g}") == entry:
            return whole
        return f"{entry:.0f}" if 1e5 <= abs(entry) < 1e15 else f"{entry:.6g}"
    text = str(entry).removesuffix(" 00:00:00")
    return text if len(text) <= longest else text[:longest] + "…"


def chance(probability: float) -> str:
    """An estimate is never shown as a certainty."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else percent(probability)
