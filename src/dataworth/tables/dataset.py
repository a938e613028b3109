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
    check_label_texts,
    check_variety,
    compare_classes,
    settle_task,
    spelled_alike,
)
from dataworth.tables.parsing.reading import TRAIN, Reading, read_tables
from dataworth.tables.parsing.weights import check_weights
from dataworth.tables.quality.giveaways import unfit_inputs
from dataworth.tables.quality.overlap import find_overlap
from dataworth.tables.splits.leaks import leak_notes
from dataworth.tables.splits.split import split_off
from dataworth.tables.table import WORDS, Dataset, Table
from dataworth.tables.task import Task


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
        self.left_out.append(gone := table.listed(mask, split, reason))
        rows = counted(len(gone), f"{WORDS[split]} row")
        self.notes.append(f"Left out {rows} ({reason}): {quoted(gone['row_id'])}.")
        return table.take(~mask)


def load_dataset(settings: DataSettings, seed: int, needs_labels: bool = True) -> Dataset:
    """Read, type and check a run's files, and split off validation and test rows if none are given.

    Parameters
    ----------
    settings : DataSettings
        Where the files are, and what their columns are for.
    seed : int
        Decides which rows are split off.
    needs_labels : bool
        Whether to refuse a target column that is empty.

    Returns
    -------
    Dataset
        Its `train`, `valid` and `test` tables each have `features`, `labels` and `row_ids`.
        Its `notes` tell of every decision that was taken on the data.

    Raises
    ------
    InputError
        If a file cannot be read for certain. The message names the cause and a fix.

    Examples
    --------
    >>> from dataworth.settings.data import DataSettings
    >>> from dataworth.tables.dataset import load_dataset
    >>> settings = DataSettings(train="data/train", valid="data/valid.csv", target="income")
    >>> dataset = load_dataset(settings, seed=0)
    >>> len(dataset.valid), dataset.task
    (1000, 'classification')
    """
    reading = read_tables(
        settings, {TRAIN: settings.train, "valid": settings.valid, "test": settings.test}
    )
    files = {str(path): file_hash(path) for path in input_files(settings)}
    has_labels = any(table.labels.notna().any() for table in reading.tables.values())
    if settings.target and (needs_labels or has_labels):
        return replace(make_dataset(reading, settings, seed), files=files)
    return replace(_without_target(reading, settings), files=files)


def make_dataset(reading: Reading, settings: DataSettings, seed: int) -> Dataset:
    """All that follows the reading of files, so that tables in memory take the same route."""
    log, target, valid_given = _Log(reading.notes), reading.target, "valid" in reading.tables
    reading = _without_unusable_images(reading, log)
    tables, task, missing = _labelled(reading, settings, log)
    for split in tables:
        check_variety(tables[split], target, WORDS[split])
    check_weights(tables[TRAIN])
    tables = {split: in_content_order(table) for split, table in tables.items()}
    if unfit := unfit_inputs(tables[TRAIN], tables.get("valid"), task, settings, log.notes):
        tables = {
            split: in_content_order(_withholding(table, unfit)) for split, table in tables.items()
        }
    unlabelled = _unlabelled(reading, unfit, missing)
    tables[TRAIN] = _without_held_out_rows(tables, log)
    marks = {split: reading.marks.get(split, pd.DataFrame()) for split in tables}
    if not valid_given:
        marks["valid"] = marks[TRAIN]
        tables |= split_off(tables, marks[TRAIN], task, settings, seed, log.notes)
    elif "test" not in tables:
        tables["test"] = tables["valid"].take([])
        log.notes.append(
            "There are no test rows to judge cleaning and repairs by; give them as data.test."
        )
    for split in (TRAIN, "valid"):
        check_variety(tables[split], target, WORDS[split])
    check_weights(tables[TRAIN])
    log.notes += leak_notes(tables, marks, settings)
    if task == "classification":
        compare_classes(tables[TRAIN], tables["valid"], log.notes)
    return Dataset(
        train=tables[TRAIN],
        valid=tables["valid"],
        test=tables["test"],
        target=target,
        task=task,
        sha256=dataset_digest(tables, settings),
        valid_given=valid_given,
        notes=log.notes,
        files={},
        left_out=pd.concat(log.left_out, ignore_index=True),
        header=reading.header,
        test_given="test" in reading.tables,
        unlabelled=unlabelled,
        embeddings=reading.embeddings,
    )


def _without_unusable_images(reading: Reading, log: _Log) -> Reading:
    tables = dict(reading.tables)
    for split, faults in reading.faults.items():
        for reason in sorted(faults.dropna().unique()):
            mask = (faults == reason).to_numpy()[tables[split].position]
            tables[split] = log.leave_out(tables[split], mask, split, reason)
    return replace(reading, tables=tables)


def _without_target(reading: Reading, settings: DataSettings) -> Dataset:
    """Rows that can only be audited. None is split off or left out."""
    log, tables = _Log(reading.notes), {}
    if reading.target:
        log.notes.append(f"No row has a label in {reading.target!r}, so the rows are only audited.")
    alike = replace(reading.tables[TRAIN], labels=pd.Series(0, reading.tables[TRAIN].labels.index))
    unfit = unfit_inputs(in_content_order(alike), None, "classification", settings, log.notes)
    for split in WORDS:
        table = reading.tables.get(split) or reading.tables[TRAIN].take([])
        table = replace(table, labels=pd.Series(np.nan, table.labels.index, name=""))
        tables[split] = in_content_order(_withholding(table, unfit))
    return Dataset(
        train=tables[TRAIN],
        valid=tables["valid"],
        test=tables["test"],
        target="",
        task="classification",
        sha256=dataset_digest(tables, settings),
        valid_given="valid" in reading.tables,
        notes=log.notes,
        files={},
        left_out=log.left_out[0],
        header=reading.header,
        test_given="test" in reading.tables,
    )


def _unlabelled(reading: Reading, unfit: list[str], missing: dict[str, np.ndarray]) -> Table | None:
    """The rows of every file that have inputs and no label."""
    parts = [table.take(missing[split]) for split, table in reading.tables.items()]
    if not (parts := [part for part in parts if len(part)]):
        return None
    features, withheld, row_ids = (
        pd.concat([getattr(part, name) for part in parts], ignore_index=True)
        for name in ("features", "withheld", "row_ids")
    )
    labels = pd.Series(np.nan, row_ids.index, name=reading.target)
    position = np.concatenate([part.position for part in parts])
    table = Table(features, labels, row_ids, None, withheld, position)
    table = table.take(features.notna().any(axis="columns").to_numpy())
    return in_content_order(_withholding(table, unfit)) if len(table) else None


def dataset_digest(tables: dict[str, Table], settings: DataSettings) -> str:
    # Ids that we numbered follow the order of the rows, which is no part of the content.
    numbered = ["row_id"] if settings.id is None else []
    return content_digest(tables[split].to_frame().drop(columns=numbered) for split in WORDS)


def _labelled(
    reading: Reading, settings: DataSettings, log: _Log
) -> tuple[dict[str, Table], Task, dict[str, np.ndarray]]:
    """Also gives, for each split, the mask of the rows that have no label."""
    labels = pd.concat({split: table.labels for split, table in reading.tables.items()})
    check_label_texts(labels, reading.target, settings)
    labels = spelled_alike(labels, settings, log.notes)
    if labels.isna().all():
        raise InputError(f"No row has a label in {reading.target!r}; give labelled rows.")
    settled, task = settle_task(
        labels.dropna(), reading.target, settings, reading.target_is_category
    )
    numbered = settled.dtype.kind == "i" and settings.task == "auto"
    if numbered and not reading.target_is_category and (n_classes := settled.nunique()) > 2:
        log.notes.append(
            f"The {n_classes} whole numbers in {reading.target!r} are taken as classes; "
            "set data.task to regression if they are amounts."
        )
    tables, missing = {}, {split: labels[split].isna().to_numpy() for split in reading.tables}
    for split, table in reading.tables.items():
        table = log.leave_out(table, missing[split], split, "no label")
        own = settled[settled.index.get_level_values(0) == split]
        tables[split] = replace(table, labels=own.reset_index(drop=True).rename(reading.target))
    return tables, task, missing


def in_content_order(table: Table) -> Table:
    others = {
        "provider": table.providers,
        "withheld": row_hashes(table.withheld),
        "weight": table.weights,
        "id": table.row_ids,
    }
    ties = pd.DataFrame({name: part for name, part in others.items() if part is not None})
    return table.take(content_order(table.hashes(), ties))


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
