"""Users' names in a terminal's table."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from unicodedata import combining, east_asian_width

from dataworth.base.words import shorten

# Of 80 cells, the figures need the rest. An id as long as a UUID stays whole, to be copied.
ROOM, LONGEST_ID = 54, 36
_GAP = "  "


def printable(text: str) -> str:
    """Control characters as their escapes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """Each row's names, such as an id and a provider, in columns that together fit `ROOM`."""
    columns, room = list(zip_longest(*rows, fillvalue="")), ROOM
    fitted = []
    for place, names in enumerate(columns, start=1):
        cells = [fit(name, room if place == len(columns) else LONGEST_ID) for name in names]
        widest = max(map(_width, cells))
        fitted.append([cell + " " * (widest - _width(cell)) for cell in cells])
        room -= widest + len(_GAP)
    return [_GAP.join(cells) for cells in zip(*fitted, strict=True)]


def fit(name: str, room: int) -> str:
    """Shortened to so many of a terminal's cells."""
    text = printable(name)
    shorter = (shorten(text, length) for length in range(room, 2, -1))
    return next((one for one in shorter if _width(one) <= room), "…")


def _width(text: str) -> int:
    return sum(0 if combining(char) else 1 + (east_asian_width(char) in "WF") for char in text)
