"""What differs from the last run."""

from collections.abc import Iterator

from dataworth.base.words import count
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Outputs


def findings(outputs: Outputs) -> Iterator[Finding]:
    changes = outputs.changes
    assert changes is not None
    parts = [f"{count(len(ids), 'row')} {kind}" for kind, ids in changes.rows if ids]
    if changes.validation_changed:
        parts.append("other validation rows")
    if changes.settings:
        parts.append(f"{count(len(changes.settings), 'setting')} changed")
    if changes.new_violations:
        parts.append(count(len(changes.new_violations), "new violation"))
    summary = ", ".join(parts) or "the same training rows and settings"
    yield Finding(f"Since the last run: {summary}.", rank=Rank.RESULT if parts else Rank.BACKGROUND)
