"""The look that all charts share.

Charts are bare `Figure` objects. Neither pyplot nor rcParams is touched, because tasks run in
threads and a notebook's settings are its owner's.
"""

import base64
import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from dataworth.base.words import shorten

INK = "#1c2530"
MUTED = "#5b6673"
GRID = "#e3e7eb"
POSITIVE = "#1f5f99"
NEGATIVE = "#b8500f"
BAND = "#b9d2e8"

# Each differs in dash and marker as well as in colour, so that it reads in black and white.
LINES: list[dict[str, Any]] = [
    {"color": POSITIVE, "linestyle": "-", "marker": "o", "markersize": 3.5},
    {"color": NEGATIVE, "linestyle": "--", "marker": "s", "markersize": 3.5},
    {"color": MUTED, "linestyle": ":", "marker": "^", "markersize": 3.5},
    {"color": "#2b7a57", "linestyle": "-.", "marker": "D", "markersize": 3},
    {"color": "#74489d", "linestyle": (0, (5, 1)), "marker": "v", "markersize": 3.5},
    {"color": INK, "linestyle": (0, (1, 3)), "marker": "x", "markersize": 4},
    {"color": "#8a6d00", "linestyle": (0, (5, 1, 1, 1, 1, 1)), "marker": "P", "markersize": 4},
    {"color": "#a8326b", "linestyle": (0, (2, 2)), "marker": "*", "markersize": 5},
    {"color": "#17767f", "linestyle": (0, (8, 2)), "marker": "<", "markersize": 3.5},
    {"color": "#7a4a21", "linestyle": (0, (3, 1, 1, 3)), "marker": "+", "markersize": 4.5},
]
POSITIVE_BAR: dict[str, Any] = {"facecolor": BAND, "edgecolor": POSITIVE, "linewidth": 0.7}
NEGATIVE_BAR: dict[str, Any] = {
    "facecolor": "#fbe9dc",
    "edgecolor": NEGATIVE,
    "linewidth": 0.7,
    "hatch": "////",
}


class Chart(Figure):
    """A figure that a notebook shows even when pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        return to_png(self, dpi=120)


def plain(text: object, width: int = 32) -> str:
    """A user's text as a chart label: on one line, short, and never read as mathtext."""
    font = get_font(findfont(FontProperties()))
    # A character that the font lacks would be an empty box, the same as every other.
    label = "".join(
        char if font.get_char_index(ord(char)) else ascii(char)[1:-1] for char in str(text)
    )
    return shorten(label, width).replace("$", r"\$")


def new_chart(
    title: str, xlabel: str, ylabel: str, size: tuple[float, float] = (5.0, 3.4)
) -> tuple[Figure, Axes]:
    """An empty chart. Pass users' text through `plain` first."""
    figure = Chart(figsize=size, layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold", color=INK, wrap=True)
    axes = figure.add_subplot(facecolor="white", axisbelow=True)
    axes.set_xlabel(xlabel, fontsize=10, color=INK)
    axes.set_ylabel(ylabel, fontsize=10, color=INK)
    axes.tick_params(labelsize=9, colors=MUTED, labelcolor=INK, length=3)
    axes.locator_params(nbins=6)
    axes.grid(color=GRID, linewidth=0.7)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    return figure, axes


def to_png(figure: Figure, dpi: int = 180) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def data_uri(picture: bytes, kind: str = "png") -> str:
    """What an <img> needs in order to carry the picture inside the page."""
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
