"""From the user's files to training, validation and test tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.hashing import file_hash
from dataworth.base.words import counted, quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.files import input_files
from dataworth.tables.identity import content_digest, content_order, row_hashes
from dataworth.tables.parsing.labels import (
    check_variety,
    compare_classes,
    settle_task,
    spelled_alike,
)
from dataworth.tables.parsing.reading import TRAIN, Reading, read_tables
from dataworth.tables.parsing.weights import check_weights
from dataworth.tables.quality.giveaways import unfit_inputs
from dataworth.tables.quality.overlap import find_overlap
from dataworth.tables.splits import held_out
from dataworth.tables.table import Dataset, Table
from dataworth.tables.task import Task

WORDS = {TRAIN: "training", "valid": "validation", "test": "test"}


class _Log:
    """Every decision taken on the user's data."""

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self.left_out = [
            pd.DataFrame(columns=["row_id", "provider", "split", "reason"], dtype="str")
        ]

    def leave_out(self, table: Table, mask: np.ndarray, split: str, reason: str) -> Table:
        if not mask.any():
            return table
        gone = table.take(np.flatnonzero(mask)[np.argsort(table.position[mask])])
        listed = {
            "row_id": gone.row_ids,
            "provider": gone.providers,
            "split": split,
            "reason": reason,
        }
        self.left_out.append(pd.DataFrame(listed, dtype="str"))
        rows = counted(len(gone), f"{WORDS[split]} row")
        self.notes.append(f"Left out {rows} ({reason}): {quoted(gone.row_ids)}.")
        return table.take(~mask)


def load_dataset(settings: DataSettings, seed: int) -> Dataset:
    reading = read_tables(
        settings, {TRAIN: settings.train, "valid": settings.valid, "test": settings.test}
    )
    files = {str(path): file_hash(path) for path in input_files(settings)}
    return replace(make_dataset(reading, settings, seed), files=files)


def make_dataset(reading: Reading, settings: DataSettings, seed: int) -> Dataset:
    """All that follows the reading of files, so that tables in memory take the same route."""
    log, target, valid_given = _Log(reading.notes), reading.target, "valid" in reading.tables
    tables, task = _labelled(reading, settings, log)
    for split in tables:
        check_variety(tables[split], target, WORDS[split])
    check_weights(tables[TRAIN])
    tables = {split: _in_content_order(table) for split, table in tables.items()}
    if unfit := unfit_inputs(tables[TRAIN], tables.get("valid"), task, settings.keep, log.notes):
        tables = {
            split: _in_content_order(_withholding(table, unfit)) for split, table in tables.items()
        }
    tables[TRAIN] = _without_held_out_rows(tables, log)
    if not valid_given:
        tables |= _split_off(tables, task, seed, log.notes)
    elif "test" not in tables:
        tables["test"] = tables["valid"].take([])
        log.notes.append(
            "There are no test rows to judge cleaning and repairs by; give them as data.test."
        )
    for split in (TRAIN, "valid"):
        check_variety(tables[split], target, WORDS[split])
    check_weights(tables[TRAIN])
    if task == "classification":
        compare_classes(tables[TRAIN], tables["valid"], log.notes)

    # Ids that we numbered follow the order of the rows, which is no part of the content.
    numbered = ["row_id"] if settings.id is None else []
    return Dataset(
        train=tables[TRAIN],
        valid=tables["valid"],
        test=tables["test"],
        target=target,
        task=task,
        sha256=content_digest(tables[split].to_frame().drop(columns=numbered) for split in WORDS),
        valid_given=valid_given,
        notes=log.notes,
        files={},
        left_out=pd.concat(log.left_out, ignore_index=True),
        header=reading.header,
    )


def _labelled(reading: Reading, settings: DataSettings, log: _Log) -> tuple[dict[str, Table], Task]:
    labels = pd.concat({split: table.labels for split, table in reading.tables.items()})
    labels = spelled_alike(labels, settings, log.notes)
    if labels.isna().all():
        raise InputError(f"No row has a label in {reading.target!r}; give labelled rows.")
    settled, task = settle_task(labels.dropna(), reading.target, settings)
    numbered = settled.dtype.kind == "i" and settings.task == "auto"
    if numbered and (n_classes := settled.nunique()) > 2:
        log.notes.append(
            f"The {n_classes} whole numbers in {reading.target!r} are taken as classes; "
            "set data.task to regression if they are amounts."
        )
    tables = {}
    for split, table in reading.tables.items():
        table = log.leave_out(table, labels[split].isna().to_numpy(), split, "no label")
        own = settled[settled.index.get_level_values(0) == split]
        tables[split] = replace(table, labels=own.reset_index(drop=True).rename(reading.target))
    return tables, task


def _hashes(table: Table) -> np.ndarray:
    return pd.util.hash_array(row_hashes(table.features)) ^ row_hashes(
        table.labels.to_frame("label")
    )


def _in_content_order(table: Table) -> Table:
    others = {
        "provider": table.providers,
        "withheld": row_hashes(table.withheld),
        "weight": table.weights,
        "id": table.row_ids,
    }
    ties = pd.DataFrame({name: part for name, part in others.items() if part is not None})
    return table.take(content_order(_hashes(table), ties))


def _withholding(table: Table, names: list[str]) -> Table:
    withheld = table.withheld.join(table.features[names]).sort_index(axis="columns")
    return replace(table, features=table.features.drop(columns=names), withheld=withheld)


def _without_held_out_rows(tables: dict[str, Table], log: _Log) -> Table:
    train = tables[TRAIN]
    for split, held in tables.items():
        if split == TRAIN:
            continue
        copies = find_overlap(
            train.features, train.labels, train.providers, held.features, held.labels
        )
        if copies.all():
            raise InputError(f"Every training row is a {WORDS[split]} row too; give separate rows.")
        train = log.leave_out(train, copies, TRAIN, f"copy of a {WORDS[split]} row")
    return train


def _split_off(
    tables: dict[str, Table], task: Task, seed: int, notes: list[str]
) -> dict[str, Table]:
    rows = tables[TRAIN]
    names = [TRAIN, *(split for split in ("valid", "test") if split not in tables)]
    classes = rows.labels if task == "classification" else None
    places = held_out(rows.features, _hashes(rows), classes, len(names) - 1, seed)
    parts = {split: rows.take(places == place) for place, split in enumerate(names)}
    if any(parts[split].labels.nunique() < 2 for split in (TRAIN, "valid")):
        raise InputError(
            f"{counted(len(rows), 'row')} with these labels cannot be split so that training and "
            "validation rows both have two classes; give more rows, or a file with --valid."
        )
    sizes = " and ".join(counted(len(parts[split]), f"{WORDS[split]} row") for split in names[1:])
    notes.append(
        f"No validation file was given, so {sizes} were split off with seed {seed}; "
        "they are not valued."
    )
    return parts
