"""Lines for the terminal: results on standard output, progress and errors on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from dataworth.base.columns import printable
from dataworth.base.logs import showing_the_log


def say(line: str = "", file: TextIO | None = None) -> None:
    """Users' text is in these lines, so control characters are shown and not obeyed."""
    print(printable(line), file=file, flush=True)


def complain(line: str) -> None:
    say(line, sys.stderr)


@contextmanager
def using_the_terminal() -> Iterator[None]:
    """Show the library's progress, and escape what the terminal's encoding lacks."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with showing_the_log(lambda record: complain(record.getMessage())):
        yield
