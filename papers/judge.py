"""`python -m papers.judge` turns the measured points into figures and verdicts."""

import json
from collections import Counter
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd

from papers.settings import OUT, Settings, points_file, read_settings, reason_file

Record = dict[str, Any]


def judge_claims(settings: Settings, out: Path) -> list[Record]:
    records = []
    for stage, experiments in settings.stages.items():
        for name, experiment in experiments.items():
            claims = experiment.module.claims(experiment.data)
            if (reason := reason_file(out, stage, name)).exists():
                found = [claim.not_run(reason.read_text().strip()) for claim in claims]
            else:
                table = pd.read_csv(points_file(out, stage, name))
                found = [claim.judge(table) for claim in claims]
            records += [each | {"experiment": name, "title": experiment.title} for each in found]
    return records


def draw_figures(settings: Settings, out: Path) -> None:
    (out / "figures").mkdir(exist_ok=True)
    for stage, experiments in settings.stages.items():
        for name, experiment in experiments.items():
            if (source := points_file(out, stage, name)).exists():
                figure = experiment.module.draw(pd.read_csv(source))
                figure.suptitle(experiment.title, x=0.01, ha="left", size=11, weight="bold")
                figure.savefig(
                    out / "figures" / f"{name}.png", dpi=110, metadata={"Software": None}
                )


def as_markdown(records: list[Record]) -> str:
    text = ["# Claims", "", "Written by `papers/judge.py`. " + count_verdicts(records)]
    for title, of_experiment in groupby(records, itemgetter("title")):
        text += ["", f"## {title}", ""]
        text += ["| claim | quantity | test | mean (95% interval) | verdict |", "|---" * 5 + "|"]
        for record in of_experiment:
            measured = "{mean} ({low} to {high})".format(**m) if (m := record["measured"]) else ""
            cells = *itemgetter("claim", "quantity", "test")(record), measured, record["status"]
            text.append(f"| {' | '.join(cells)} |")
    return "\n".join(text) + "\n"


def count_verdicts(records: list[Record]) -> str:
    counts = Counter(record["status"] for record in records).most_common()
    return f"{len(records)} claims: {', '.join(f'{status} {n}' for status, n in counts)}."


def write_verdicts(settings: Settings, out: Path) -> None:
    records = judge_claims(settings, out)
    (out / "claims.json").write_text(json.dumps(records, indent=2, allow_nan=False) + "\n")
    (out / "claims.md").write_text(as_markdown(records), encoding="utf-8")
    draw_figures(settings, out)
    print(count_verdicts(records))


if __name__ == "__main__":
    write_verdicts(read_settings(), OUT)
