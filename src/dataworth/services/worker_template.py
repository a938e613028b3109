"""One process that imports the libraries for all local workers, which start as copies of it."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from dataworth.services.environment import ONE_THREAD, setting

# macOS's own libraries break in a copied process, and Windows cannot make one.
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
PRELOAD = "dataworth.tasks.preload"
# These count only if a process has them from its start.
WORKERS_ENVIRONMENT = ONE_THREAD | {
    # Dask's default hands memory back so eagerly that NumPy's temporaries fault in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    # Setting that one fixes this one at 128 KiB, and each larger array would be mapped afresh.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    # Or a file in the current folder could stand in for a library.
    "PYTHONSAFEPATH": "1",
}


@contextmanager
def worker_template() -> Iterator[None]:
    """Start it in the background, unless it runs already. Whoever starts it also ends it."""
    started = _start() if START_METHOD == "forkserver" else []
    try:
        yield
    finally:
        for process in started:
            with suppress(psutil.Error):
                process.kill()


def _start() -> list[psutil.Process]:
    from multiprocessing import forkserver, resource_tracker

    with setting({name: os.environ.get(name, ours) for name, ours in WORKERS_ENVIRONMENT.items()}):
        resource_tracker.ensure_running()
        before = psutil.Process().children()
        multiprocessing.set_forkserver_preload([PRELOAD])
        forkserver.ensure_running()
    new = [child for child in psutil.Process().children() if child not in before]
    return [child for child in new if "forkserver" in " ".join(child.cmdline())]
