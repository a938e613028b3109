"""The one logger, which users know by its name."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("dataworth")


class _Relay(logging.Handler):
    def __init__(self, show: Callable[[logging.LogRecord], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record)


@contextmanager
def showing_the_log(show: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    """Progress and warnings go to `show`, and not to the root logger, until the block ends."""
    handler, level, propagate = _Relay(show), logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
