"""The labels that a review names, as the training rows hold them."""

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.names import name_key
from dataworth.base.words import quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.parsing.cells import MISSING
from dataworth.tables.review.verdicts import REPLACE, Verdicts
from dataworth.tables.table import SPLITS, Dataset

# A spreadsheet saves an amount with about as many digits as it shows.
ROUNDING = 1e-6


def read_labels(
    verdicts: Verdicts, column: str, rows: pd.Index, dataset: Dataset, data: DataSettings
) -> pd.Series:
    """Of these lines, the labels of those that give one. An unknown class is missing."""
    texts = verdicts.table[column][rows]
    if dataset.task == "regression":
        return verdicts.numbers(column, rows[~texts.str.lower().isin(MISSING)])
    spellings = _spellings(dataset, data)
    labels = pd.Series(
        [spellings.get(text, spellings.get(_key(text))) for text in texts], rows, "O"
    )
    # "None" may be a class, and is otherwise an empty cell as R or pandas saves it.
    return labels[labels.notna() | ~texts.str.lower().isin(MISSING)]


def new_labels(
    verdicts: Verdicts, rows: pd.Index, dataset: Dataset, data: DataSettings
) -> pd.Series:
    """Those of `new_label`, which must all be known."""
    table = verdicts.table
    labels = read_labels(verdicts, "new_label", rows, dataset, data)
    due = labels.reindex(labels.index.union(rows[table["verdict"][rows] == REPLACE]))
    if due.isna().any():
        row = due.isna().idxmax()
        is_amount = dataset.task == "regression"
        fix = "a number" if is_amount else f"one of {quoted(_classes(dataset), 15)}"
        raise InputError(
            f"The new label {quoted([table['new_label'][row]])} for row {table['row_id'][row]!r} "
            f"on {verdicts.place(row)} is no label of {dataset.target!r}; write {fix}."
        )
    return labels.astype(dataset.train.labels.dtype)


def are_alike(first: pd.Series, second: pd.Series) -> np.ndarray:
    if first.dtype.kind == "f":
        return np.isclose(first, second, rtol=ROUNDING, atol=0)
    return first.to_numpy(object) == second.to_numpy(object)


def _classes(dataset: Dataset) -> list[object]:
    labels = pd.concat([getattr(dataset, split).labels for split in SPLITS])
    return sorted(labels.unique().tolist())


def _spellings(dataset: Dataset, data: DataSettings) -> dict[str, object]:
    """Each class under its own text, and under the keys of all that stand for it."""
    classes = _classes(dataset)
    known = {_key(str(label)): label for label in classes}
    renamed = {_key(old): known.get(_key(new)) for old, new in data.labels.items()}
    return renamed | known | {str(label): label for label in classes}


def _key(text: str) -> str:
    """The same for 1, 1.0 and TRUE, and for a text in any letter case, with or without its dot."""
    key = name_key(text).removesuffix(".")
    try:
        return repr(float({"true": "1", "false": "0"}.get(key, key)))
    except ValueError:
        return key
