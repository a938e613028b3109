"""From the settings to training, validation and test tables, with a note of every decision."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.cells import Stack
from dataworth.tables.columns import ColumnTyper
from dataworth.tables.files import file_stem, input_files
from dataworth.tables.grid import RawFile
from dataworth.tables.identity import content_digest, content_order, distinct_ids, row_hashes
from dataworth.tables.labels import (
    as_labels,
    check_varies,
    compare_classes,
    settle_task,
    target_type,
)
from dataworth.tables.names import counted, find_column, listing, name_key
from dataworth.tables.overlap import find_overlap
from dataworth.tables.reading import (
    align_names,
    read_files,
    read_ids,
    read_providers,
    require_columns,
)
from dataworth.tables.screening import leaking_columns, looks_like_id
from dataworth.tables.split import split_off
from dataworth.tables.table import (
    NO_PROVIDER,
    SPLITS,
    Dataset,
    Table,
    read_dataset,
    write_dataset,
)
from dataworth.tables.task import Task

__all__ = [
    "NO_PROVIDER",
    "Dataset",
    "Table",
    "input_files",
    "load_dataset",
    "read_dataset",
    "write_dataset",
]

SPLIT_WORDS = {"train": "training", "valid": "validation", "test": "test"}
KEEP_HINT = "list it in data.keep to use it."


@dataclass
class _Log:
    notes: list[str]
    left_out: list[pd.DataFrame]

    def leave_out(self, table: Table, rows: np.ndarray, split: str, reason: str) -> Table:
        gone = table.take(np.flatnonzero(rows)[np.argsort(table.position[rows])])
        columns = {"row_id": gone.row_ids, "provider": gone.providers}
        self.left_out.append(
            pd.DataFrame(columns | {"split": split, "reason": reason}, dtype="str")
        )
        if not len(gone):
            return table
        self.notes.append(
            f"Left out {counted(len(gone), SPLIT_WORDS[split] + ' row')} ({reason}): "
            f"{listing(gone.row_ids)}."
        )
        if rows.all():
            raise InputError(
                f"Every {SPLIT_WORDS[split]} row is left out ({reason}); "
                f"give other rows in data.{split}."
            )
        return table.take(~rows)


def load_dataset(settings: DataSettings, seed: int = 0) -> Dataset:
    """Read, type, screen and split the files. The user's files are never changed."""
    log = _Log([], [])
    tables, task = _read_tables(settings, log)
    check_varies(tables["train"].labels, "training", task)
    keep = {find_column(name, _all_columns(tables["train"])) for name in settings.keep}

    ids = [n for n, column in tables["train"].features.items() if looks_like_id(column)]
    tables = _withhold(tables, set(ids) - keep, "looks like an id", log)
    tables = {split: _in_content_order(table) for split, table in tables.items()}
    leaks = {
        name
        for table in tables.values()
        if len(table) >= min(200, len(tables["train"]))  # a few rows may fit a rule by luck
        for name in leaking_columns(table.features, table.labels, task)
    }
    if leaks == set(tables["train"].features):
        log.notes.append("Every input gives the target away by itself; all are kept.")
    elif leaks - keep:
        tables = _withhold(tables, leaks - keep, "gives the target away", log)
        tables = {split: _in_content_order(table) for split, table in tables.items()}
    for split, table in tables.items():
        row_ids, notes = distinct_ids(table.row_ids, table.providers)
        tables[split] = replace(table, row_ids=row_ids)
        log.notes += notes

    valid_given = "valid" in tables
    train, valid, test = _three_splits(tables, task, seed, log)
    check_varies(train.labels, "training", task)
    check_varies(valid.labels, "validation", task)
    if task == "classification":
        log.notes += compare_classes(train, valid)
    return Dataset(
        train=train,
        valid=valid,
        test=test,
        target=str(train.labels.name),
        task=task,
        sha256=content_digest(table.to_frame() for table in (train, valid, test)),
        valid_given=valid_given,
        notes=list(dict.fromkeys(log.notes)),
        files={str(path): _file_digest(path) for path in input_files(settings)},
        left_out=pd.concat(log.left_out, ignore_index=True),
    )


def _read_tables(settings: DataSettings, log: _Log) -> tuple[dict[str, Table], Task]:
    """The labelled rows of each split that has files, all typed alike."""
    files = {split: read_files(getattr(settings, split), settings, log.notes) for split in SPLITS}
    if not files["train"]:
        raise InputError(
            f"The folder {settings.train} holds no table; put the training files in it."
        )
    stack = Stack([file for split in SPLITS for file in files[split]])
    align_names(stack.files, preferred=[settings.target])
    names = sorted({name for file in files["train"] for name in file.columns}, key=_name_order)

    def named(name: str | None) -> str | None:
        return name and find_column(name, names, str(settings.train))

    id_column, provider_column = named(settings.id), named(settings.provider)
    excluded = {named(name) for name in settings.exclude}
    declared = {named(name): kind for name, kind in settings.types.items()}
    roles = {settings.target, id_column, provider_column}
    inputs = [name for name in names if name not in roles | excluded]
    withheld = [name for name in names if name in excluded and name != settings.target]
    require_columns(files["train"], [name for name in names if name in roles], "add it")
    extra = {name for file in stack.files for name in file.columns} - set(names)
    if extra:
        log.notes.append(f"Not used, as the training rows lack them: {listing(sorted(extra))}.")

    typer = ColumnTyper(stack, settings, log.notes)
    types = {name: declared.get(name) for name in inputs + withheld}
    types[settings.target] = target_type(settings) or declared.get(settings.target)
    cells = typer.typed(types, lenient=set(withheld), target=settings.target)
    labels = as_labels(cells[settings.target], settings)
    n_train = sum(map(len, files["train"]))
    # A column that held-out files lack is no fault if it is about to be withheld as an id.
    partial = [name for name in inputs if any(name not in file.columns for file in stack.files)]
    needed = [n for n in partial if n in settings.keep or not looks_like_id(cells[n][:n_train])]
    require_columns(stack.files, needed, "add it, or list it in data.exclude")
    log.notes += typer.missing_note()

    by_file = settings.train.is_dir()
    prefixes = [_id_prefix(split, file, settings) for split in SPLITS for file in files[split]]
    whole = Table(
        features=cells[inputs],
        labels=labels,
        row_ids=read_ids(stack, id_column, prefixes),
        providers=read_providers(stack, provider_column, by_file),
        withheld=cells[withheld],
        position=np.arange(len(labels)),
    )
    tables = {}
    edges = np.cumsum([0, *(sum(map(len, files[split])) for split in SPLITS)])
    for split, start, stop in zip(SPLITS, edges, edges[1:], strict=False):
        if files[split]:
            table = whole.take(slice(start, stop))
            table = table if split == "train" else replace(table, providers=None)
            tables[split] = log.leave_out(table, table.labels.isna().to_numpy(), split, "no label")

    known = pd.concat([table.labels for table in tables.values()], ignore_index=True)
    known, task, notes = settle_task(known, settings)
    log.notes += notes
    for split, table in tables.items():
        tables[split] = replace(table, labels=known[: len(table)].reset_index(drop=True))
        known = known[len(table) :]
    return tables, task


def _three_splits(tables: dict[str, Table], task: Task, seed: int, log: _Log) -> list[Table]:
    train = tables["train"]
    for split in ("valid", "test"):
        if held_out := tables.get(split):
            copies = find_overlap(
                train.features, train.labels, train.providers, held_out.features, held_out.labels
            )
            train = log.leave_out(train, copies, "train", f"copy of a {SPLIT_WORDS[split]} row")
    if "valid" in tables:
        if "test" not in tables:
            log.notes.append(
                "There are no test rows; set data.test to have choices checked on them."
            )
        return [train, tables["valid"], tables.get("test", tables["valid"].take(slice(0)))]

    train, *parts = split_off(train, task, 1 if "test" in tables else 2, seed)
    sizes = [
        counted(len(p), f"{w} row") for p, w in zip(parts, ("validation", "test"), strict=False)
    ]
    log.notes.append(
        f"Split off {' and '.join(sizes)} with seed {seed}, as data.valid gives none; "
        f"the other {len(train):,} are the training rows."
    )
    return [train, parts[0], tables.get("test", parts[-1])]


def _withhold(tables: dict[str, Table], names: set[str], why: str, log: _Log) -> dict[str, Table]:
    moved = sorted(names, key=_name_order)
    if names == set(tables["train"].features):
        cause = f"each of {listing(moved)} {why}" if moved else "every column has another role"
        raise InputError(f"No input column is left, as {cause}; add inputs, or set data.keep.")
    log.notes += [f"Column {name!r} {why}, so it is not an input; {KEEP_HINT}" for name in moved]
    return {
        split: replace(
            table,
            features=table.features.drop(columns=moved),
            withheld=pd.concat([table.withheld, table.features[moved]], axis="columns"),
        )
        for split, table in tables.items()
    }


def _in_content_order(table: Table) -> Table:
    hashes = row_hashes(table.features) + 3 * row_hashes(table.labels.to_frame())
    parts = [table.providers, *(column for _, column in table.withheld.items()), table.row_ids]
    tie_breakers = pd.DataFrame(dict(enumerate(part for part in parts if part is not None)))
    return table.take(content_order(hashes, tie_breakers))


def _all_columns(table: Table) -> list[str]:
    return [*table.features.columns, *table.withheld.columns]


def _name_order(name: str) -> tuple[str, str]:
    return name_key(name), name


def _id_prefix(split: str, file: RawFile, settings: DataSettings) -> str:
    prefix = "" if split == "train" else f"{split}:"
    return prefix + (f"{file_stem(file.path)}:" if getattr(settings, split).is_dir() else "")


def _file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
