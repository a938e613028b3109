"""Numba's compiler, with a cache on disk wherever one can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and release the GIL."""
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        # Neither the package's folder nor the user's home can be written.
        return njit(nogil=True, **options)(function)
