"""Ctrl-C during a fit, which some estimators catch in order to return a half-trained model."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Stop(BaseException):
    """What passes through an estimator in place of a KeyboardInterrupt."""


@contextmanager
def interruptible() -> Iterator[None]:
    """A Ctrl-C inside comes out as KeyboardInterrupt, whoever catches that on the way."""
    usual = signal.getsignal(signal.SIGINT)
    # Python handles signals in the main thread alone.
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return
    heard: list[KeyboardInterrupt] = []

    def handle(number: int, frame: Any) -> None:
        try:
            usual(number, frame)
        except KeyboardInterrupt as interrupt:
            heard.append(interrupt)
            raise _Stop from None

    try:
        signal.signal(signal.SIGINT, handle)
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        # Also where nothing came out: an error in a callback from C is only printed.
        if heard:
            raise heard[0] from None
