"""Waits for data files that are still being written."""

import time
from collections.abc import Callable
from pathlib import Path

import psutil

from dataworth.base.errors import RunError

# Tells a run the hash of the inputs that were seen to be whole, so that it reads no others.
SETTLED_INPUTS = "DATAWORTH_SETTLED_INPUTS"
_PATIENCE_SECONDS = 600


def wait_until_settled(list_files: Callable[[], list[Path]], seconds: float) -> None:
    """Return once no file has changed for `seconds`, and no local process is writing to one.

    The files are watched rather than their times believed: a copy can keep an old time, and a
    file server has a clock of its own.
    """
    seen: dict[str, tuple[int, int]] = {}
    started = quiet_since = time.monotonic()
    while time.monotonic() - started < seconds + _PATIENCE_SECONDS:
        stats = {str(path.resolve()): path.stat() for path in list_files() if path.exists()}
        now = {path: (stat.st_size, stat.st_ctime_ns) for path, stat in stats.items()}
        if now != seen or _open_for_writing() & now.keys():
            seen, quiet_since = now, time.monotonic()
        elif time.monotonic() - quiet_since >= seconds:
            return
        time.sleep(min(1.0, seconds / 2 + 0.05))
    raise RunError("The data is still being written; the next tick will look again.")


def _open_for_writing() -> set[str]:
    return {
        file.path
        for process in psutil.process_iter(["open_files"], ad_value=())
        for file in process.info["open_files"]
        if getattr(file, "mode", "r") != "r"  # Only Linux tells the mode.
    }
