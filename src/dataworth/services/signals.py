"""Ctrl-C and SIGTERM. All that is stored survives a kill, so a stop need not unwind anything."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from dataworth.base.files import swapping
from dataworth.base.logs import logger

Result = TypeVar("Result")
_GRACE_SECONDS = 1.5
_farewells: list[Callable[[], object]] = []


@contextmanager
def on_stop(farewell: Callable[[], object]) -> Iterator[None]:
    """Should a signal come meanwhile, give this a moment, such as to tell Prefect."""
    _farewells.append(farewell)
    try:
        yield
    finally:
        _farewells.remove(farewell)


def run_stoppably(work: Callable[[], Result], advice: str, status: int = 1) -> Result:
    """Do the work in a thread, so that the main one hears a signal even during a long fit."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _stop(advice, status))
    outcome: Future[Result] = Future()

    def report() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    while thread.is_alive():
        # A signal that reaches another thread does not wake this one.
        thread.join(0.2)
    return outcome.result()


def _stop(advice: str, status: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    try:
        swapping.acquire()
        with suppress(OSError):
            logger.warning("Stopped. %s", advice)
        # From here on, other threads could only report the loss of what is being killed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        for farewell in list(_farewells):
            thread = threading.Thread(target=farewell, daemon=True)
            thread.start()
            thread.join(_GRACE_SECONDS)
        _kill_descendants()
    finally:
        os._exit(status)


def _kill_descendants() -> None:
    killed = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # Python's tracker removes the workers' semaphores, and then ends by itself.
            if not any("resource_tracker" in word for word in child.cmdline()):
                child.kill()
                killed.append(child)
    psutil.wait_procs(killed, timeout=1)
