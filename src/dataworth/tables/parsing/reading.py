"""All of a run's files as one set of typed rows, so that a column has one type everywhere."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.names import common_spellings, match_column
from dataworth.base.words import quoted
from dataworth.embedding.column import Embedding
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.files import find_sources, other_entries, read_source
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.image_folder import is_image_name
from dataworth.tables.identity import distinct_ids
from dataworth.tables.limits import check_size
from dataworth.tables.parsing.cells import Stack
from dataworth.tables.parsing.columns import ColumnTyper
from dataworth.tables.parsing.embedding import set_up_embeddings
from dataworth.tables.parsing.roles import Roles, assign_roles
from dataworth.tables.parsing.weights import read_weights
from dataworth.tables.table import NO_PROVIDER, Table

TRAIN = "train"


@dataclass(frozen=True)
class Reading:
    """Tables by split, in input order. Labels are as typed, and may be missing."""

    tables: dict[str, Table]
    target: str
    header: list[str]  # the training files' columns, in the order that they first appear
    notes: list[str]
    # By split, the cells that decide how rows are split: "id", "group" and "time", where named.
    marks: dict[str, pd.DataFrame] = field(default_factory=dict)
    target_is_category: bool = False  # by a training file's own word
    embeddings: dict[str, Embedding] = field(default_factory=dict)
    # By split, for each row whose image cannot be used, the reason.
    faults: dict[str, pd.Series] = field(default_factory=dict)


def read_tables(
    settings: DataSettings, paths: dict[str, Path | None], anchor: str | None = None
) -> Reading:
    """`paths` names the splits, training rows first.

    With `anchor`, the other splits need no target, and their header is found by that input.
    """
    notes: list[str] = []
    files = _read_splits(settings, paths, anchor, notes)
    stack = Stack([file for split in files.values() for file in split])
    header = list(dict.fromkeys(name for file in files[TRAIN] for name in file.columns))
    check_size("The data", len(stack.file_of_row), len(header))
    unusable = {name: kind for file in stack.files for name, kind in file.unusable.items()}
    roles = assign_roles(header, settings, unusable, notes)
    _check_columns(files, roles, header, notes)

    typer = ColumnTyper(stack, settings, notes)
    typed = typer.typed(roles.types, lenient=set(roles.excluded) - {roles.time})
    labels = typed[roles.target] if roles.target else pd.Series(np.nan, typed.index)
    if roles.target in typer.truths:
        labels = labels.astype("boolean")
    given_ids, providers, groups = (
        None if name is None else stack.cells(name).verbatim()
        for name in (roles.id, roles.provider, roles.split_by)
    )
    named = {"id": given_ids, "group": groups, "time": typed.get(roles.time)}
    all_marks = pd.DataFrame({k: v for k, v in named.items() if v is not None}, index=typed.index)

    tables, marks, start = {}, {}, 0
    for name, split in files.items():
        rows = slice(start, start := start + sum(map(len, split)))
        owners = _owners(split, providers, rows) if name == TRAIN else None
        ids = _numbered(split, name)
        if given_ids is not None:
            ids = _part(given_ids, rows).fillna(ids)
        ids, id_notes = distinct_ids(ids, owners)
        notes += id_notes
        marks[name] = _part(all_marks, rows)
        tables[name] = Table(
            features=_part(typed[roles.inputs], rows),
            labels=_part(labels, rows),
            row_ids=ids,
            providers=owners,
            withheld=_part(typed[roles.excluded], rows),
            position=np.arange(len(ids)),
            weights=read_weights(split, roles.weight, settings) if name == TRAIN else None,
        )
    categories = {match_column(name, header) for file in files[TRAIN] for name in file.categories}
    notes += _numbered_categories(typed, categories.intersection(roles.inputs), roles)
    tables, embeddings, faults = set_up_embeddings(tables, files, paths, settings)
    is_category = roles.target in categories
    return Reading(tables, roles.target, header, notes, marks, is_category, embeddings, faults)


def _numbered_categories(typed: pd.DataFrame, names: set[Any], roles: Roles) -> list[str]:
    """Inputs are typed by their cells, so that a table is the same in every format."""
    numbers = [name for name in names if not roles.types[name] and typed[name].dtype.kind in "if"]
    if not (several := sorted(name for name in numbers if typed[name].nunique() > 2)):
        return []
    return [
        f"The categories in {quoted(several)} are read as numbers; if their order means nothing, "
        "make the column text in data.types."
    ]


def _part(whole: pd.DataFrame | pd.Series, rows: slice) -> pd.DataFrame | pd.Series:
    return whole.iloc[rows].reset_index(drop=True)


def _owners(split: list[RawFile], providers: pd.Series | None, rows: slice) -> pd.Series | None:
    return _table_names(split) if providers is None else _part(providers, rows).fillna(NO_PROVIDER)


def _read_splits(
    settings: DataSettings, paths: dict[str, Path | None], anchor: str | None, notes: list[str]
) -> dict[str, list[RawFile]]:
    """Only the splits that have files."""
    others = settings.model_copy(update={"target": anchor or settings.target})
    files = {
        name: _read_split(path, settings, settings if name == TRAIN else others, notes)
        for name, path in paths.items()
    }
    if not files[TRAIN]:
        raise InputError(f"{settings.train} holds no table; put CSV, Parquet or Excel files in it.")
    return _with_common_names({name: split for name, split in files.items() if split})


def _read_split(
    path: Path | None, settings: DataSettings, of_files: DataSettings, notes: list[str]
) -> list[RawFile]:
    sources = find_sources(path)
    files = [read_source(source, settings, of_files) for source in sources]
    others = other_entries(path, sources)
    if settings.embed:
        others = [entry for entry in others if not (entry.is_dir() or is_image_name(entry.name))]
    if others:
        notes.append(f"Passed over {quoted(entry.name for entry in others)} in {path}: not tables.")
    for file in files:
        notes += file.notes
        if not len(file) and len(files) > 1 and file.table:
            notes.append(f"{file.path} has no rows.")
    if files and not any(map(len, files)):
        raise InputError(f"{path} has a header but no rows; give a table with rows.")
    return files


def _with_common_names(files: dict[str, list[RawFile]]) -> dict[str, list[RawFile]]:
    """Spelled as in the training files, whose names the model and the reports use."""
    training = [list(file.columns) for file in files[TRAIN]]
    spellings = common_spellings(training)
    known = sorted(set(spellings.values()))

    def renamed(file: RawFile) -> RawFile:
        names = [spellings.get(name) or match_column(name, known) or name for name in file.columns]
        return replace(file, columns=dict(zip(names, file.columns.values(), strict=True)))

    return {name: list(map(renamed, split)) for name, split in files.items()}


def _check_columns(
    files: dict[str, list[RawFile]], roles: Roles, header: list[str], notes: list[str]
) -> None:
    own = [roles.id, roles.provider, roles.split_by, roles.time]
    for name, split in files.items():
        needed = [*roles.inputs, *filter(None, own if name == TRAIN else [])]
        for file in split:
            if absent := [column for column in needed if column not in file.columns]:
                raise InputError(
                    f"{file.path} lacks {quoted(absent)}, which the training rows have; "
                    "add it there, or name it with --id, --provider or data.exclude "
                    "if it is no input."
                )
            if extra := sorted(set(file.columns) - set(header)):
                notes.append(
                    f"Passed over {quoted(extra)} in {file.path.name}, "
                    "which the training rows lack."
                )


def _table_names(split: list[RawFile]) -> pd.Series | None:
    """For each row, the table of a folder that it is in. None if there is only the one table."""
    if split[0].table is None:
        return None
    names = pd.Series([file.table for file in split], dtype="str")
    return names.repeat([len(file) for file in split]).reset_index(drop=True)


def _numbered(split: list[RawFile], name: str) -> pd.Series:
    numbers = pd.Series(split[0].row_names or np.arange(sum(map(len, split)))).astype("str")
    if (tables := _table_names(split)) is not None:
        numbers = tables + ":" + tables.groupby(tables, sort=False).cumcount().astype("str")
    return numbers if name == TRAIN else f"{name}:" + numbers
