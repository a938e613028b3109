"""The largest inputs that are accepted."""

from dataworth.base.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
MAX_CLASSES = 1_000
MAX_TEXT_BYTES = 2**31 - 1  # of one file, unpacked


def check_size(what: object, n_rows: int, n_columns: int) -> None:
    for count, limit, unit, fix in (
        (n_columns, MAX_COLUMNS, "columns", "fewer columns"),
        (n_rows, MAX_ROWS, "rows", "a sample of the rows"),
        (n_rows * n_columns, MAX_CELLS, "cells", "fewer rows or columns"),
    ):
        if count > limit:
            raise InputError(f"{what} has {count:,} {unit} and the limit is {limit:,}; use {fix}.")
