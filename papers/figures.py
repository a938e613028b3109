"""Two kinds of figure, both of means over seeds with their 95% intervals."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from papers.points import interval

COLOURS = ("#1f5f99", "#b8500f", "#5b6673", "#2b7a57", "#74489d", "#a8326e")
MARKERS = "os^DvP"
# These keep their looks from one figure to the next.
ORDERS = [
    "TMC",
    "Gradient",
    "Random",
    "Leave-one-out",
    "Chosen, with labels",
    "Chosen, without labels",
]


def lines(table: pd.DataFrame, xlabel: str, ylabel: str, *, share_y: bool = True) -> Figure:
    """A panel a case, and a line with a band a series."""
    figure = Figure((max(5.5, 3.6 * table["case"].nunique()), 3.7), layout="constrained")
    for axes, summary, style in _series(figure, table, share_y):
        x = summary.index.astype(float)
        axes.plot(x, summary["mean"], markersize=3.5, **style)
        axes.fill_between(x, summary["low"], summary["high"], color=style["color"], alpha=0.15)
        axes.set_xlabel(xlabel)
    figure.axes[0].set_ylabel(ylabel)
    return _with_legend(figure)


def dots(table: pd.DataFrame, xlabel: str) -> Figure:
    """A panel a case, a row an `x`, and a dot with whiskers a series."""
    names, series = pd.Index(table["x"].unique()), list(table["series"].unique())
    size = max(6.5, 1.3 + 2.5 * table["case"].nunique()), 1.5 + 0.38 * len(names)
    figure = Figure(size, layout="constrained")
    for axes, summary, style in _series(figure, table, share_y=True):
        shift = 0.7 * ((series.index(style["label"]) + 0.5) / len(series) - 0.5)
        rows, half = names.get_indexer(summary.index) + shift, summary["high"] - summary["mean"]
        axes.errorbar(summary["mean"], rows, xerr=half, ls="", lw=1, markersize=3.5, **style)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_yticks(range(len(names)), names)
        axes.set_yticks(np.arange(len(names)) + 0.5, minor=True)
        axes.tick_params(axis="y", which="both", length=0)
        axes.grid(False, axis="y", which="major")
        axes.grid(True, axis="y", which="minor", color="#e3e7eb")
        axes.set(xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
    return _with_legend(figure)


def with_log_x(figure: Figure, table: pd.DataFrame) -> Figure:
    """A tick at each `x` that was measured, where matplotlib would write powers of ten."""
    ticks = table["x"].unique()
    for axes in figure.axes:
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.minorticks_off()
    return figure


def _series(
    figure: Figure, table: pd.DataFrame, share_y: bool
) -> Iterator[tuple[Axes, pd.DataFrame, dict[str, Any]]]:
    names = list(table["series"].unique())
    if set(names) <= set(ORDERS):
        names = ORDERS
    styles = {
        name: {"label": name, "color": colour, "marker": marker}
        for name, colour, marker in zip(names, cycle(COLOURS), cycle(MARKERS))
    }
    cases = table.groupby("case", sort=False)
    panels = figure.subplots(1, len(cases), sharey=share_y, squeeze=False)[0]
    for axes, (case, of_case) in zip(panels, cases, strict=True):
        axes.set_title(str(case), fontsize=10)
        axes.grid(color="#e3e7eb")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
        for name, rows in of_case.groupby("series", sort=False):
            by_x = {x: interval(y) for x, y in rows.groupby("x", sort=False)["y"]}
            yield axes, pd.DataFrame(by_x.values(), index=list(by_x)), styles[name]


def _with_legend(figure: Figure) -> Figure:
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=6, frameon=False)
    return figure
