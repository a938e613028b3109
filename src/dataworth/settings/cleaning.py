"""The `cleaning` section of params.yaml."""

from pathlib import Path

from pydantic import Field

from dataworth.settings.base import Section


class CleaningSettings(Section):
    enabled: bool = Field(
        True, description="Rank suspect labels, draw the curves and write a cleaned copy."
    )
    review: Path | None = Field(
        None, description="A table of verdicts on training rows: right, replace or drop."
    )
    max_share: float = Field(
        0.4, ge=0, le=0.5, description="The largest share of rows that the cleaned copy may drop."
    )
    curve_steps: int | None = Field(
        None,
        ge=1,
        le=100,
        description="Steps on each removal and addition curve. Unset: 10, or fewer for slow fits.",
    )
    candidates: Path | None = Field(
        None, description="A file of rows that could be added, to choose the most helpful from."
    )
    n_candidates: int | None = Field(
        None, ge=1, description="How many of the candidates to choose. Unset: a fifth."
    )
