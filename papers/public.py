"""`python -m papers.public FOLDER` runs the experiments on public data, into docs/papers/."""

from pathlib import Path

import typer

from papers.data import PUBLIC_FILES
from papers.judge import write_verdicts
from papers.measure import measure_stage
from papers.settings import ROOT, read_settings

DOCUMENTED = ROOT / "docs" / "papers"


def main(folder: Path) -> None:
    for relative, _ in PUBLIC_FILES.values():
        if not (folder / relative).is_file():
            raise typer.BadParameter(f"{folder} lacks {relative}; see docs/papers.md.")
    settings = read_settings().only(PUBLIC_FILES, public_data=folder.resolve())
    for stage in settings.stages:
        measure_stage(settings, stage, DOCUMENTED)
    write_verdicts(settings, DOCUMENTED)


if __name__ == "__main__":
    typer.run(main)
