"""`dataworth gate`: a finished run's verdict as an exit status."""

from pathlib import Path
from typing import Annotated

import typer

from dataworth.cli.terminal import complain

GATE_FAILED = 3


def gate(
    out: Annotated[Path, typer.Argument(help="The output folder.")] = Path("reports"),
) -> None:
    """Exit with status 3 if the last run violated the policy or withheld the payout."""
    from dataworth.pipeline.outputs import failed_gates

    reasons = failed_gates(out)
    for reason in reasons:
        complain(f"Gate failed: {reason}")
    if reasons:
        raise typer.Exit(GATE_FAILED)
