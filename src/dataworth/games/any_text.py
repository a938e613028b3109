"""Lets pandas hold any Python text while users' cells are only hashed or counted."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

_pandas_options = threading.RLock()


@contextmanager
def any_text() -> Iterator[None]:
    """Arrow's text cannot hold a lone surrogate, which Python makes of a byte that is not UTF-8."""
    with _pandas_options, pd.option_context("mode.string_storage", "python"):
        yield
