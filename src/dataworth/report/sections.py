"""The table of the page's sections. Its menu, findings and charts all follow from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from matplotlib.figure import Figure

from dataworth.report import (
    audit,
    changes,
    charts,
    cleaning,
    history,
    providers,
    reproduce,
    review,
    rows,
    values,
)
from dataworth.report.finding import Finding
from dataworth.report.outputs import Fields, Outputs


@dataclass(frozen=True)
class Section:
    """A part of the page, drawn by the template `ID.section.html` if `shown` gives a true value.

    The template gets every field of `Outputs`, the section's own `findings`, its `charts` by
    name, and whatever `context` gives. Each chart is also saved as `plots/NAME.png`.
    """

    id: str
    heading: str
    shown: Callable[[Outputs], object] = lambda outputs: True
    findings: Callable[[Outputs], Iterable[Finding]] = lambda outputs: ()
    charts: Callable[[Outputs], Iterable[tuple[str, Figure]]] = lambda outputs: ()
    context: Callable[[Outputs], Fields] = lambda outputs: {}


SECTIONS = (
    Section(
        "values",
        "Values",
        shown=lambda outputs: outputs.row_methods,
        findings=values.findings,
        charts=charts.of_values,
        context=values.context,
    ),
    Section(
        "providers",
        "Providers",
        shown=lambda outputs: outputs.payout or (outputs.methods and len(outputs.providers)),
        findings=providers.findings,
        charts=charts.of_providers,
        context=providers.context,
    ),
    Section(
        "changes",
        "What changed",
        shown=lambda outputs: outputs.changes,
        findings=changes.findings,
    ),
    Section(
        "history",
        "Over time",
        shown=lambda outputs: outputs.history is not None,
        findings=history.findings,
        charts=history.charts,
        context=history.context,
    ),
    Section(
        "suspects",
        "Suspect labels",
        shown=lambda outputs: outputs.cleaning,
        findings=cleaning.suspect_findings,
        context=cleaning.suspect_context,
    ),
    Section(
        "review",
        "Review",
        shown=lambda outputs: outputs.dataset.review is not None,
        findings=review.findings,
        context=review.context,
    ),
    Section(
        "cleaning",
        "Cleaning",
        shown=lambda outputs: outputs.cleaning and outputs.cleaning.cut,
        findings=cleaning.cut_findings,
        charts=charts.of_cleaning,
        context=cleaning.cut_context,
    ),
    Section(
        "next",
        "Data to get next",
        shown=lambda outputs: (done := outputs.cleaning) and (done.segments or done.candidates),
        findings=cleaning.next_findings,
    ),
    Section(
        "convergence",
        "Methods",
        shown=lambda outputs: outputs.methods,
        findings=values.caveats,
        charts=charts.of_methods,
        context=values.agreement,
    ),
    Section("audit", "Audit", shown=lambda outputs: outputs.audit, findings=audit.findings),
    Section("rows", "All rows", context=rows.context),
    Section("reproduce", "This run", findings=reproduce.findings, context=reproduce.context),
)
