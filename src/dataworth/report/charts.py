"""The charts of one run, by section. Each comes with the name of its file."""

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
Charts = Iterator[tuple[str, Figure]]


def of_values(outputs: Outputs) -> Charts:
    method, values = outputs.methods[0], outputs.values
    yield "values", plots.plot_distribution(values[method], *_title_and_unit(outputs, "values"))
    words = _title_and_unit(outputs, "values in order")
    yield "ranked", plots.plot_ranked(values[method], values[f"{method}_stderr"], *words)


def of_providers(outputs: Outputs) -> Charts:
    if outputs.methods and len(outputs.providers):
        method, totals = outputs.methods[0], outputs.providers.set_index("provider")
        words = _title_and_unit(outputs, "totals by provider")
        yield "providers", plots.plot_bars(totals[method], totals[f"{method}_stderr"], *words)


def of_cleaning(outputs: Outputs) -> Charts:
    if outputs.cleaning and outputs.cleaning.cut and outputs.curves is not None:
        unit = "Test " + plain(metric_name(outputs.cleaning.cut.metric))
        for name, curves in outputs.curves.groupby("curve", sort=False):
            yield name, plots.plot_curves(curves, *CURVES[name], unit)


def of_methods(outputs: Outputs) -> Charts:
    sampled = outputs.convergence[np.isfinite(outputs.convergence["precision"].astype(float))]
    histories = {
        outputs.label(method): history
        for method, history in sampled.groupby("method", sort=False)
        if history["precision"].any()
    }
    if histories:
        target = outputs.run["settings"]["valuation"]["precision"]
        yield "convergence", plots.plot_convergence(histories, target)
    if len(outputs.row_methods) > 1:
        pair = outputs.methods[:2]
        first, second = (outputs.values[name] for name in pair)
        labels = (f"{outputs.label(name)} value" for name in pair)
        yield "agreement", plots.plot_agreement(first, second, *labels)


def _title_and_unit(outputs: Outputs, subject: str) -> tuple[str, str]:
    method = outputs.methods[0]
    result = outputs.metrics[method]
    title = plots.values_title(method, result["converged"], result["precision"], subject)
    return title, plots.value_unit(result["metric"])
