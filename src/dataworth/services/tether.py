"""Runs a command, and all that it starts, for no longer than its caller wants it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence

import psutil

_GRACE_SECONDS = 5
_stopping = threading.Lock()


def tethered(command: Sequence[str], environment: dict[str, str]) -> subprocess.Popen[str]:
    """Leaving the result's `with` block stops the command, and so does our death, even by KILL."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *command],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def _stop_when_let_go() -> None:
    os.read(sys.stdin.fileno(), 1)
    with _stopping:
        descendants = psutil.Process().children(recursive=True)
        os.killpg(0, signal.SIGTERM)
        psutil.wait_procs(descendants, timeout=_GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    # A handler, since the command would inherit SIG_IGN.
    signal.signal(signal.SIGTERM, lambda *_: None)
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_stop_when_let_go, daemon=True).start()
    status = child.wait()
    with _stopping:
        os._exit(status)
