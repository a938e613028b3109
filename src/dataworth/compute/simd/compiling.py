"""How kernels, and the functions that only they call, are compiled."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from dataworth.compute.jit import compiled

# Numba would compile a helper once more for a literal, or for a variable that starts as one.
ZERO: Any = np.int64(0)
ONE: Any = np.int64(1)

_COMMON: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}
# A helper allocates nothing, so it needs no reference counts, which cost more than a small step.
_INTERNAL: Any = _COMMON | {"no_cpython_wrapper": True, "_nrt": False}


@cache
def _digest(folder: Path) -> str:
    sources = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")}, key=str)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the result on disk.

    Numba notices a change to a function's own file only, so the cache is named after the files
    that it may call into as well: its neighbours, and this package.
    """
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    return compiled(function, **_COMMON, **options)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call, and that makes no array."""
    return njit(**_INTERNAL, **options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A helper for inner loops, which is compiled into its callers."""
    return helper(function, forceinline=True)
