"""Charts of values."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from dataworth.base.intervals import Z_95
from dataworth.base.methods import method_name, with_caveat
from dataworth.base.words import metric_name
from dataworth.display import style
from dataworth.display.style import new_chart, plain

MOST_BARS = 20
MOST_POINTS = 2000


def plot_values(values: pd.Series, stderr: pd.Series, title: str, unit: str) -> Figure:
    """A bar a player when they are few, and otherwise all of them in order of value."""
    return (plot_bars if len(values) <= MOST_BARS else plot_ranked)(values, stderr, title, unit)


def values_title(method: str, converged: bool, precision: float, subject: str = "values") -> str:
    return with_caveat(f"{method_name(method)} {subject}", method, converged, precision)


def value_unit(metric: str) -> str:
    return f"Value ({plain(metric_name(metric))})"


def plot_bars(values: pd.Series, stderr: pd.Series | None, title: str, xlabel: str) -> Figure:
    """Signed bars with 95% intervals. Of many, the highest and lowest are shown."""
    order = np.argsort(values.to_numpy(), kind="stable")
    if len(order) > MOST_BARS:
        half = MOST_BARS // 2
        title += f": highest and lowest {half} of {len(order):,}"
        order = np.concatenate([order[:half], order[-half:]])
    shown, places = values.to_numpy()[order], np.arange(len(order))
    figure, axes = new_chart(title, xlabel, "", size=(5.0, max(2.4, 1.1 + 0.24 * len(order))))
    for side, look in ((shown >= 0, style.POSITIVE_BAR), (shown < 0, style.NEGATIVE_BAR)):
        axes.barh(places[side], shown[side], height=0.65, **look)
    if stderr is not None and (stderr > 0).any():
        margins = Z_95 * stderr.to_numpy()[order]
        axes.errorbar(shown, places, xerr=margins, fmt="none", color=style.INK, lw=1, capsize=2)
        axes.set_xlabel(f"{xlabel}, with 95% interval")
    axes.set_yticks(places, [plain(name, 24) for name in values.index[order]])
    axes.axvline(0, color=style.MUTED, linewidth=0.8)
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=4)
    axes.use_sticky_edges = False
    return figure


def plot_ranked(values: pd.Series, stderr: pd.Series, title: str, unit: str) -> Figure:
    """Values from lowest to highest, each with its 95% interval."""
    figure, axes = new_chart(title, "Rank, from the lowest value", unit)
    ranks = _evenly_spaced(len(values))
    shown = np.argsort(values.to_numpy(), kind="stable")[ranks]
    middle, margin = values.to_numpy()[shown], Z_95 * stderr.to_numpy()[shown]
    axes.plot(ranks + 1, middle, color=style.POSITIVE, linewidth=1.6, label="Value")
    if (margin > 0).any():
        low, high = middle - margin, middle + margin
        axes.fill_between(ranks + 1, low, high, color=style.BAND, label="95% interval")
        axes.legend(frameon=False, fontsize=9, loc="upper left")
    axes.axhline(0, color=style.MUTED, linewidth=0.8)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure


def plot_distribution(values: pd.Series, title: str, unit: str) -> Figure:
    figure, axes = new_chart(title, unit, "Rows")
    # Zero is an edge, so that no bar mixes rows that help with rows that harm.
    width = np.ptp(np.append(values, 0)) / 40 or 1.0
    edges = np.arange(np.floor(values.min() / width), np.floor(values.max() / width) + 2) * width
    for side, look, label in (
        (values < 0, style.NEGATIVE_BAR, "Below zero"),
        (values >= 0, style.POSITIVE_BAR, "Zero or above"),
    ):
        heights, _ = np.histogram(values[side], edges)
        axes.stairs(heights, edges, fill=True, label=f"{label}: {side.sum():,}", **look)
    axes.legend(frameon=False, fontsize=9)
    axes.locator_params(axis="x", nbins=4)
    axes.locator_params(axis="y", integer=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    return figure


def plot_convergence(histories: Mapping[str, pd.DataFrame], target: float) -> Figure:
    """Precision against work. Each history has `n_fits` and `precision`, a row a round."""
    figure, axes = new_chart(
        "Precision by round", "Models scored", "Standard error / size of values"
    )
    for (label, history), look in zip(histories.items(), cycle(style.LINES)):
        axes.plot(history["n_fits"], history["precision"], label=label, **look)
    if target > 0:
        axes.axhline(target, color=style.INK, linewidth=0.8, label=f"Target, {100 * target:g}%")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, fontsize=9)
    return figure


def plot_agreement(first: pd.Series, second: pd.Series, xlabel: str, ylabel: str) -> Figure:
    """Two methods' values of the same rows."""
    shown = _evenly_spaced(len(first))
    sample = "" if len(shown) == len(first) else f" ({len(shown):,} of {len(first):,} rows)"
    figure, axes = new_chart(f"Two methods, a dot a row{sample}", xlabel, ylabel)
    axes.plot(first.iloc[shown], second.iloc[shown], ".", color=style.POSITIVE, ms=4, alpha=0.4)
    axes.axhline(0, color=style.MUTED, linewidth=0.8)
    axes.axvline(0, color=style.MUTED, linewidth=0.8)
    axes.locator_params(axis="x", nbins=4)
    return figure


def plot_curves(curves: pd.DataFrame, title: str, xlabel: str, ylabel: str) -> Figure:
    """A line for each `order`, of `score` against `share`."""
    figure, axes = new_chart(title, xlabel, ylabel)
    for (order, curve), look in zip(curves.groupby("order", sort=False), cycle(style.LINES)):
        axes.plot(curve["share"], curve["score"], label=order, **look)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, fontsize=9)
    return figure


def _evenly_spaced(n: int) -> np.ndarray:
    return np.linspace(0, n - 1, min(n, MOST_POINTS)).round().astype(int)
