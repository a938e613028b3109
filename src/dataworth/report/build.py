"""Writes index.html and the plots, from the other files of a run."""

import io
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from dataworth.audit.records import Influence
from dataworth.base import words
from dataworth.base.intervals import Z_95
from dataworth.display.pages import render
from dataworth.display.style import data_uri, to_png
from dataworth.report.charts import draw_charts
from dataworth.report.findings import find
from dataworth.report.outputs import Outputs, Record, read_outputs
from dataworth.report.rows import cell, chance, row_table

ROWS_AT_EACH_END = 8
SUSPECTS_SHOWN = 12


def write_report(folder: Path) -> None:
    outputs = read_outputs(folder)
    (folder / "plots").mkdir(exist_ok=True)
    charts = {}
    for name, figure in draw_charts(outputs):
        png = to_png(figure)
        (folder / "plots" / f"{name}.png").write_bytes(png)
        charts[name] = data_uri(png)
    page = render(
        "index.html",
        "dataworth.report",
        **vars(outputs),
        methods=outputs.methods,
        row_methods=outputs.row_methods,
        findings=find(outputs),
        notes=_notes(outputs),
        charts=charts,
        extremes=_extremes(outputs),
        agreement=_agreement(outputs),
        top_suspects=_top_suspects(outputs),
        table=row_table(outputs),
        params=_as_yaml(outputs.run["settings"]),
        words=words,
        Z_95=Z_95,
        cell=cell,
        chance=chance,
        strongest=_strongest,
    )
    (folder / "index.html").write_text(page, encoding="utf-8")


def _notes(outputs: Outputs) -> list[str]:
    of_stages = (note for stage in outputs.run["stages"].values() for note in stage["notes"])
    shown_elsewhere = outputs.payout.notes if outputs.payout else []
    notes = dict.fromkeys([*outputs.dataset.notes, *of_stages])
    return [note for note in notes if note not in shown_elsewhere]


def _extremes(outputs: Outputs) -> dict[str, list[tuple[str, float, float]]]:
    if not outputs.row_methods:
        return {}
    method = outputs.methods[0]
    ends = {
        "Highest values": outputs.values.nlargest(ROWS_AT_EACH_END, method),
        "Lowest values": outputs.values.nsmallest(ROWS_AT_EACH_END, method),
    }
    return {
        title: list(zip(rows["row_id"], rows[method], Z_95 * rows[f"{method}_stderr"], strict=True))
        for title, rows in ends.items()
    }


def _agreement(outputs: Outputs) -> pd.Series:
    """The rank correlation of each method's row values with those of the first."""
    if not outputs.row_methods:
        return pd.Series()
    return outputs.values[outputs.methods].corr("spearman").iloc[0]


def _top_suspects(outputs: Outputs) -> list[Record]:
    if outputs.suspects is None:
        return []
    top = outputs.suspects.head(SUSPECTS_SHOWN)
    return top[top["flagged"]].to_dict("records")


def _strongest(influences: list[Influence], n: int) -> list[Influence]:
    return sorted(influences, key=lambda entry: -abs(entry.value))[:n]


def _as_yaml(settings: Record) -> str:
    text, yaml = io.StringIO(), YAML()
    yaml.dump(settings, text)
    return text.getvalue()
