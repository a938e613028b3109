"""Rows that could be added to the training data."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.logs import logger
from dataworth.base.words import quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.embedded import with_paths
from dataworth.tables.parsing.labels import settle_task, spelled_alike
from dataworth.tables.parsing.reading import TRAIN, read_tables
from dataworth.tables.table import Dataset, Table


def load_candidates(path: Path, settings: DataSettings, dataset: Dataset) -> Table:
    """Read beside the training rows, so that both are typed alike. They need no labels.

    Those whose image cannot be used are left out. The dataset learns where the others' images are.
    """
    excluded = [*settings.exclude, *with_paths(dataset.train).withheld]
    settings = settings.model_copy(update={"exclude": excluded, "task": dataset.task})
    paths: dict[str, Path | None] = {TRAIN: settings.train, "candidate": path}
    reading = read_tables(settings, paths, anchor=dataset.train.features.columns[0])
    if "candidate" not in reading.tables:
        raise InputError(f"{path} holds no table; give a file of candidate rows.")
    train, pool = reading.tables[TRAIN], reading.tables["candidate"]
    labels = spelled_alike(pd.concat([train.labels, pool.labels], ignore_index=True), settings, [])
    labels, _ = settle_task(labels.dropna(), reading.target, settings)
    of_pool = labels.reindex(len(train) + np.arange(len(pool)))
    pool = replace(pool, labels=of_pool.reset_index(drop=True))
    for name, embedding in reading.embeddings.items():
        dataset.embeddings[name].files.update(embedding.files)
    faults = reading.faults.get("candidate")
    if faults is None or faults.isna().all():
        return pool
    _warn_once(f"Left out {quoted(pool.row_ids[faults.notna()])}, whose images cannot be used.")
    return pool.take(faults.isna().to_numpy())


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
