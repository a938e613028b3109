"""Imports: of libraries, which are most of what a small run waits for, and of users' modules."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def loading_libraries() -> Iterator[None]:
    """What an import makes is never garbage, so the collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def load_skops() -> None:
    """skops imports all of scikit-learn. One part that it has no use for would load torch."""
    unwanted = "sklearn.externals.array_api_compat.torch"
    if unwanted in sys.modules:
        return
    sys.modules[unwanted] = None  # type: ignore[assignment]
    try:
        import skops.io  # noqa: F401
    finally:
        del sys.modules[unwanted]


def find_users_modules(*folders: Path) -> None:
    """Last on the path, so that model.name can be a module there but none can shadow a library."""
    for folder in map(str, map(Path.resolve, folders)):
        if folder not in sys.path:
            sys.path.append(folder)
