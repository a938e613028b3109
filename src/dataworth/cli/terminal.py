"""Lines for the terminal: results on standard output, progress and errors on standard error."""

import logging
import sys
from typing import TextIO

from dataworth.base.columns import printable


def say(line: str = "", file: TextIO | None = None) -> None:
    """Users' text is in these lines, so control characters are shown and not obeyed."""
    print(printable(line), file=file, flush=True)


def complain(line: str) -> None:
    say(line, sys.stderr)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def prepare_terminal() -> None:
    """Show the library's progress, and escape what the terminal's encoding lacks."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logger = logging.getLogger("dataworth")
    logger.addHandler(_Progress())
    logger.setLevel(logging.INFO)
    logger.propagate = False
