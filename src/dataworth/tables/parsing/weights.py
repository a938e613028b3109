"""The column that `data.weight` names."""

import numpy as np

from dataworth.base.errors import InputError
from dataworth.base.words import counted, quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.parsing.cells import Stack
from dataworth.tables.parsing.columns import ColumnTyper
from dataworth.tables.table import Table


def read_weights(
    files: list[RawFile], name: str | None, settings: DataSettings
) -> np.ndarray | None:
    """A number a row of the training files, or NaN for a gap: that row may yet be left out."""
    if name is None:
        return None
    for file in files:
        if name not in file.columns:
            raise InputError(
                f"{file.path} lacks the weights, {name!r}; add them, or move the column from "
                "data.weight to data.exclude."
            )
    stack = Stack(files)
    typer = ColumnTyper(stack, settings, [], fix_for_a_word="correct it, since it is a weight")
    weights = typer.typed({name: "number"}, lenient=set())[name].to_numpy(np.float64)
    if (negative := weights < 0).any():
        raise InputError(
            f"The weight in {name!r} on {stack.place(int(negative.argmax()))} is "
            f"{weights[negative][0]:g}; give weights of 0 or more."
        )
    return weights


def check_weights(train: Table) -> None:
    if train.weights is None:
        return
    if (missing := np.isnan(train.weights)).any():
        raise InputError(
            f"data.weight has no finite number for {counted(missing.sum(), 'row')} "
            f"({quoted(train.row_ids[missing])}); give every training row a weight."
        )
    if train.labels[train.weights > 0].nunique() < 2:
        raise InputError(
            "The training rows with a weight above 0 do not have two different labels; "
            "correct the weights, or move the column from data.weight to data.exclude."
        )
