"""The charts of one run."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from dataworth.base.words import metric_name
from dataworth.display import plots
from dataworth.display.style import plain
from dataworth.report.outputs import Outputs

CURVES = {
    "remove_worst": ("Removing the worst rows first", "Share of training rows removed"),
    "remove_best": ("Removing the best rows first", "Share of training rows removed"),
    "add_best": ("Adding the best rows first, to a random tenth", "Share of training rows in use"),
}


def draw_charts(outputs: Outputs) -> Iterator[tuple[str, Figure]]:
    """Each chart that the run has data for, with the name of its file."""
    if outputs.methods:
        yield from _value_charts(outputs)
    sampled = outputs.convergence[np.isfinite(outputs.convergence["precision"].astype(float))]
    histories = {
        outputs.label(method): history
        for method, history in sampled.groupby("method", sort=False)
        if history["precision"].any()
    }
    if histories:
        target = outputs.run["settings"]["valuation"]["precision"]
        yield "convergence", plots.plot_convergence(histories, target)
    if outputs.cleaning and outputs.cleaning.cut and outputs.curves is not None:
        unit = "Test " + plain(metric_name(outputs.cleaning.cut.metric))
        for name, curves in outputs.curves.groupby("curve", sort=False):
            yield name, plots.plot_curves(curves, *CURVES[name], unit)


def _value_charts(outputs: Outputs) -> Iterator[tuple[str, Figure]]:
    method, values = outputs.methods[0], outputs.values
    state = outputs.metrics[method]["converged"], outputs.metrics[method]["precision"]
    unit = plots.value_unit(outputs.metrics[method]["metric"])
    if outputs.row_methods:
        title = plots.values_title(method, *state)
        yield "values", plots.plot_distribution(values[method], title, unit)
        title = plots.values_title(method, *state, "values in order")
        yield "ranked", plots.plot_ranked(values[method], values[f"{method}_stderr"], title, unit)
    if len(outputs.row_methods) > 1:
        second = outputs.methods[1]
        labels = (f"{outputs.label(name)} value" for name in (method, second))
        yield "agreement", plots.plot_agreement(values[method], values[second], *labels)
    if len(outputs.providers):
        totals = outputs.providers.set_index("provider")
        title = plots.values_title(method, *state, "totals by provider")
        yield "providers", plots.plot_bars(totals[method], totals[f"{method}_stderr"], title, unit)
