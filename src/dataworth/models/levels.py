"""How the levels of a category are spelt, so that two tables' can be matched."""

from typing import Any


def level_text(level: Any) -> str:
    """One missing cell makes floats of a column of codes, and 7.0 is then the code 7."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)
