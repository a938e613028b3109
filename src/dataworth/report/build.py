"""Writes index.html and the plots, from the other files of a run."""

from pathlib import Path
from typing import NamedTuple

from dataworth.base import published, words
from dataworth.base.intervals import Z_95
from dataworth.display.pages import render
from dataworth.display.style import data_uri, to_png
from dataworth.report.audit import strongest
from dataworth.report.cells import cell, chance
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Fields, Outputs, read_outputs
from dataworth.report.sections import SECTIONS, Section


class _Drawn(NamedTuple):
    id: str
    heading: str
    findings: list[Finding]
    html: str


def write_report(folder: Path) -> None:
    outputs = read_outputs(folder)
    (folder / published.PLOTS).mkdir(exist_ok=True)
    sections = [
        _draw(one, outputs, folder / published.PLOTS) for one in SECTIONS if one.shown(outputs)
    ]
    page = _render(
        published.REPORT,
        outputs,
        {"sections": sections, "ranked": _ranked(sections), "notes": _notes(outputs)},
    )
    (folder / published.REPORT).write_text(page, encoding="utf-8")


def _ranked(sections: list[_Drawn]) -> dict[str, list[tuple[str, Finding]]]:
    """The first screen has room for one answer from each section. Any more become warnings."""
    ranked: dict[Rank, list[tuple[str, Finding]]] = {rank: [] for rank in Rank}
    for section in sections:
        for finding in section.findings:
            has_answered = section.id in dict(ranked[Rank.ANSWER])
            rank = max(finding.rank, Rank.WARNING) if has_answered else finding.rank
            ranked[rank].append((section.id, finding))
    return {rank.name: findings for rank, findings in ranked.items()}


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


def _render(template: str, outputs: Outputs, own: Fields) -> str:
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
