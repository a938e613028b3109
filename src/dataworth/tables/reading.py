"""Several files become one typed table, in input order."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.cells import Stack
from dataworth.tables.files import file_stem, other_entries, read_file, table_files
from dataworth.tables.grid import RawFile
from dataworth.tables.limits import check_size
from dataworth.tables.names import common_spellings, listing, match_column
from dataworth.tables.table import NO_PROVIDER


def read_files(path: Path | None, settings: DataSettings, notes: list[str]) -> list[RawFile]:
    """Every table at the path. A provider's file may have no rows, if another has some."""
    paths, others = table_files(path), [entry.name for entry in other_entries(path)]
    if others and not paths and not all(name.lower().startswith("readme") for name in others):
        raise InputError(
            f"The folder {path} holds no table, only {listing(others)}; "
            "name the file itself, or end its name in .csv, .tsv, .parquet, .xlsx or .jsonl."
        )
    if others and paths:
        notes.append(f"Not read, as they are not tables: {listing(others)}.")
    files: list[RawFile] = []
    n_rows = 0
    for file_path in paths:
        files.append(read_file(file_path, settings))
        n_rows += len(files[-1])
        check_size(path, n_rows, len(files[-1].columns))
        notes += files[-1].notes
    if files and not n_rows:
        raise InputError(f"{path} has a header but no rows; give a table with rows.")
    notes += [f"{file.path.name} has no rows." for file in files if not len(file)]
    return [file for file in files if len(file)]


def align_names(files: Sequence[RawFile], preferred: Collection[str]) -> None:
    """Give each column one spelling in all files: a preferred one, or else the commonest."""
    spelling = common_spellings([list(file.columns) for file in files])
    in_use = set(spelling.values())
    overruled = {match_column(name, in_use): name for name in preferred}
    for file in files:
        file.columns = {
            overruled.get(spelling[name], spelling[name]): column
            for name, column in file.columns.items()
        }


def require_columns(files: Sequence[RawFile], names: Collection[str], fix: str) -> None:
    for file in files:
        absent = [name for name in names if name not in file.columns]
        if absent:
            raise InputError(f"{file.path} has no column {listing(absent)}; {fix}.")


def read_ids(stack: Stack, id_column: str | None, prefixes: Sequence[str]) -> pd.Series:
    """The id column as text. A row with none gets its file's prefix and its number from 0."""
    file_of_row = stack.file_of_row
    if id_column:
        ids = stack.cells(id_column).verbatim()
    else:
        ids = pd.Series(None, index=range(len(file_of_row)), dtype="str")
    rows = np.flatnonzero(ids.isna())
    numbers = pd.Series(rows - stack.starts[file_of_row[rows]], index=rows).astype("str")
    prefix = pd.Series(pd.array(prefixes, dtype="str").take(file_of_row[rows]), index=rows)
    return ids.fillna(prefix + numbers).rename("row_id")


def read_providers(stack: Stack, column: str | None, by_file: bool) -> pd.Series | None:
    if column:
        return stack.cells(column).verbatim().fillna(NO_PROVIDER).rename("provider")
    if not by_file:
        return None
    names = pd.array([file_stem(file.path) for file in stack.files], dtype="str")
    return pd.Series(names.take(stack.file_of_row), name="provider")
