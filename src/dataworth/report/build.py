"""Writes index.html and the plots, from the other files of a run."""

from pathlib import Path
from typing import NamedTuple

from dataworth.base import words
from dataworth.base.intervals import Z_95
from dataworth.display.pages import render
from dataworth.display.style import data_uri, to_png
from dataworth.report.audit import strongest
from dataworth.report.cells import cell, chance
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Outputs, Record, read_outputs
from dataworth.report.sections import SECTIONS, Section


class _Drawn(NamedTuple):
    id: str
    heading: str
    findings: list[Finding]
    html: str


def write_report(folder: Path) -> None:
    outputs = read_outputs(folder)
    (folder / "plots").mkdir(exist_ok=True)
    sections = [_draw(one, outputs, folder / "plots") for one in SECTIONS if one.shown(outputs)]
    found = [(section.id, finding) for section in sections for finding in section.findings]
    ranked = {rank.name: [pair for pair in found if pair[1].rank == rank] for rank in Rank}
    page = _render(
        "index.html", outputs, {"sections": sections, "ranked": ranked, "notes": _notes(outputs)}
    )
    (folder / "index.html").write_text(page, encoding="utf-8")


def _draw(section: Section, outputs: Outputs, plots: Path) -> _Drawn:
    charts = {}
    for name, figure in section.charts(outputs):
        png = to_png(figure)
        (plots / f"{name}.png").write_bytes(png)
        charts[name] = data_uri(png)
    findings = list(section.findings(outputs))
    own = {"charts": charts, "findings": findings, **section.context(outputs)}
    html = _render(f"{section.id}.section.html", outputs, own)
    return _Drawn(section.id, section.heading, findings, html)


def _render(template: str, outputs: Outputs, own: Record) -> str:
    shared = {
        **vars(outputs),
        "methods": outputs.methods,
        "row_methods": outputs.row_methods,
        "words": words,
        "Z_95": Z_95,
        "cell": cell,
        "chance": chance,
        "strongest": strongest,
    }
    return render(template, "dataworth.report", **shared | own)


def _notes(outputs: Outputs) -> list[str]:
    of_stages = (note for stage in outputs.run["stages"].values() for note in stage["notes"])
    shown_elsewhere = outputs.payout.notes if outputs.payout else []
    notes = dict.fromkeys([*outputs.dataset.notes, *of_stages])
    return [note for note in notes if note not in shown_elsewhere]
