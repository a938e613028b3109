"""A pool of rows that might be added, read to match the training rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.errors import InputError
from dataworth.settings.data import ColumnType, DataSettings
from dataworth.tables.cells import MISSING, Stack
from dataworth.tables.columns import ColumnTyper
from dataworth.tables.files import file_stem
from dataworth.tables.identity import distinct_ids
from dataworth.tables.labels import as_labels, target_type
from dataworth.tables.names import match_column
from dataworth.tables.reading import align_names, read_files, read_ids, require_columns
from dataworth.tables.table import Dataset, Table

TYPES: dict[str, ColumnType] = {"i": "number", "f": "number", "M": "date", "O": "text"}


def load_candidates(path: Path, settings: DataSettings, dataset: Dataset) -> Table:
    """Every row, in input order. Labels are missing where the files give none."""
    train = dataset.train
    inputs = list(train.features.columns)
    # The target may be absent, so the header is known by an input.
    files = read_files(path, settings.model_copy(update={"target": inputs[0]}), notes=[])
    if not files:
        raise InputError(f"The folder {path} holds no table; put the candidate rows in it.")
    align_names(files, preferred=[*inputs, dataset.target])
    require_columns(files, inputs, "candidates need every input of the model")

    stack = Stack(files)
    types = {name: TYPES.get(column.dtype.kind) for name, column in train.features.items()}
    types[dataset.target] = target_type(settings) or TYPES.get(train.labels.dtype.kind)
    features = ColumnTyper(stack, settings).typed(types, lenient=set(), target=dataset.target)
    labels = as_labels(features.pop(dataset.target), settings)
    for name in inputs:
        if types[name] == "text":
            features[name] = _spelled_like(features[name], train.features[name])
    if train.labels.dtype.kind == "O":
        labels = _spelled_like(labels.astype("str"), train.labels)

    names = {name for file in files for name in file.columns}
    id_column = settings.id and match_column(settings.id, names)
    prefixes = [f"{file_stem(file.path) if path.is_dir() else 'candidate'}:" for file in files]
    row_ids, _ = distinct_ids(read_ids(stack, id_column, prefixes), None)
    return Table(features, labels, row_ids, None, features[[]], np.arange(len(labels)))


def _spelled_like(column: pd.Series, model: pd.Series) -> pd.Series:
    levels = model.dropna().drop_duplicates()
    spelled = column.str.lower().map(dict(zip(levels.str.lower(), levels, strict=True)))
    unseen = column.mask(column.str.lower().isin(MISSING))
    return spelled.astype("str").fillna(unseen)
