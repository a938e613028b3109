"""Providers over the runs so far, and those whose new rows were clearly worse."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dataworth.base.intervals import Z_95
from dataworth.base.words import count, percent, shorten
from dataworth.display.plots import value_unit
from dataworth.display.style import LINES, new_chart, plain
from dataworth.report.finding import NAME_IN_HEADLINE, Finding, Rank
from dataworth.report.outputs import Fields, Outputs

# Stands for the provider where the rows have none.
ALL_ROWS = "(all rows)"
TITLES = {
    "value": "Value",
    "suspect_share": "Share of labels that look wrong",
    "rows": "Training rows",
    "amount": "Amount paid",
}
_WORST = {"suspicion": "most likely to be mislabelled", "value": "of lowest value"}
_MOST_LINES, _MOST_FINDINGS, _MOST_LISTED, _MOST_MARKS = 6, 3, 20, 20


def declines(history: pd.DataFrame, run: int | None = None) -> list[Any]:
    """The call-outs of one run or of all: the latest first, and then the largest rise."""
    found = history[history.measure.notna() & (history.run == (run or history.run))]
    rise = found.new_poor / found.new - found.earlier_poor / found.earlier
    return list(found.assign(rise=rise).sort_values(["run", "rise"], ascending=False).itertuples())


def describe(decline: Any, name: str | None = None) -> Finding:
    """`name` stands for the provider's."""
    whose = f" of {name or shorten(decline.provider, NAME_IN_HEADLINE)}"
    return Finding(
        f"The new rows{whose * (decline.provider != ALL_ROWS)} are clearly worse.",
        f"{percent(decline.new_poor / decline.new)} of {count(int(decline.new), 'new row')} are "
        f"among the {percent(decline.tail)} of all rows {_WORST[decline.measure]}, against "
        f"{percent(decline.earlier_poor / decline.earlier)} of "
        f"{count(int(decline.earlier), 'earlier row')}.",
        Rank.ANSWER,
    )


def latest_findings(history: pd.DataFrame, name: str | None = None) -> Iterator[Finding]:
    found = declines(history, history.run.max())
    yield from (describe(one, name) for one in found[:_MOST_FINDINGS])
    if (n_more := len(found) - _MOST_FINDINGS) > 0:
        yield Finding(f"So are those of {count(n_more, 'more provider')}.", rank=Rank.ANSWER)


def findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.history is not None
    return latest_findings(outputs.history)


def context(outputs: Outputs) -> Fields:
    history = outputs.history
    assert history is not None
    found = declines(history)
    return {
        "titles": TITLES,
        "method": "".join(map(outputs.label, outputs.methods[:1])),
        "n_runs": history.run.nunique(),
        "n_providers": history.provider.nunique(),
        "n_charted": len(_charted(history)),
        "n_declines": len(found),
        "declines": [(one, describe(one).detail) for one in found[:_MOST_LISTED]],
    }


def charts(outputs: Outputs) -> Iterator[tuple[str, Figure]]:
    history = outputs.history
    assert history is not None
    names, last = _charted(history), history.iloc[-1]
    # Values by another method or metric are on another scale.
    alike = (history.method == last.method) & (history.metric == last.metric)
    shown = history.assign(value=history.value.where(alike))[history.provider.isin(names)]
    runs = pd.RangeIndex(history.run.min(), last.run + 1)
    units = {
        "value": value_unit(last.metric) if alike.any() else "",
        "amount": plain(outputs.payout.currency) if outputs.payout else "",
    }
    for column, title in TITLES.items():
        if shown.run[shown[column].notna()].nunique() > 1:
            figure, axes = new_chart(title, "Run", units.get(column, ""), size=(5.0, 3.8))
            _draw(figure, shown, column, names, runs)
            if column == "suspect_share":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            yield f"history_{column}", figure


def _charted(history: pd.DataFrame) -> list[str]:
    """Those that were called out, and then the largest."""
    by_size = history.sort_values(["run", "rows"], ascending=False).provider
    names = dict.fromkeys([*(one.provider for one in declines(history)), *by_size.unique()])
    return sorted(list(names)[:_MOST_LINES])


def _draw(figure: Figure, shown: pd.DataFrame, column: str, names: list[str], runs: Any) -> None:
    (axes,), lines = figure.axes, []
    for name, look in zip(names, cycle(LINES)):
        own = shown[shown.provider == name].set_index("run").reindex(runs)
        marked = own[column].notna() if own[column].count() <= _MOST_MARKS else own.measure.notna()
        lines += axes.plot(runs, own[column], markevery=marked.tolist(), **look)
        if column == "value":
            low, high = (own.value + sign * Z_95 * own.stderr for sign in (-1, 1))
            axes.fill_between(runs, low, high, color=look["color"], alpha=0.15, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if column != "value":
        axes.set_ylim(0, 1.08 * shown[column].max() or None)
    if names != [ALL_ROWS]:
        labels = [plain(name, 20) for name in names]
        figure.legend(lines, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
