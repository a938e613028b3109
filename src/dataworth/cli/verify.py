"""`dataworth verify`: recompute a payout, and confirm it or name what differs."""

from pathlib import Path
from typing import Annotated

import typer

from dataworth.cli.gate import GATE_FAILED
from dataworth.cli.options import Trust
from dataworth.cli.terminal import complain, say

_MOST_SHOWN = 30


def verify(
    out: Annotated[Path, typer.Argument(help="The output folder.")] = Path("reports"),
    trust: Trust = False,
) -> None:
    """Recompute a payout from its inputs. Exit with status 3 if anything differs."""
    from dataworth.pipeline.verification import verify_payout

    verdict = verify_payout(out, trust)
    for note in verdict.notes:
        say(note)
    for difference in verdict.differences[:_MOST_SHOWN]:
        complain(difference)
    if verdict.differences:
        complain(f"Not verified. Differences: {len(verdict.differences):,}.")
        raise typer.Exit(GATE_FAILED)
    say("Verified.")
