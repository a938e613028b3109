"""What a stage hands back, besides its files."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """`summary` and `notes` are shown in the terminal; `metrics` and `models` go to MLflow.

    `gate` says why the run must end with status 3, once all its outputs are written.
    """

    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gate: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)
