"""An installation's first run has its later stages' kernels compiled ahead, on an idle core.

The run never waits for that, and compiles for itself whatever is not ready.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from numba.core.event import Event, Listener, install_listener

from dataworth.services.tether import tethered


class _AtFirstCompile(Listener):
    def __init__(self, command: list[str], stack: ExitStack) -> None:
        self.command, self.stack = command, stack

    def on_start(self, event: Event) -> None:
        command, self.command = self.command, []
        if command:
            self.stack.enter_context(tethered(command, dict(os.environ)))

    def on_end(self, event: Event) -> None:
        pass


@contextmanager
def compiling_ahead(steps: Iterable[str]) -> Iterator[None]:
    """It starts once this process has to compile anything, which shows that the cache is cold."""
    command = [sys.executable, "-P", "-m", "dataworth.pipeline.rehearsal", *steps]
    with ExitStack() as stack, install_listener("numba:compile", _AtFirstCompile(command, stack)):
        yield
