"""The data behind the page's row table.

A column is its distinct texts in sorted order, and a code a row. That is small, and the browser
sorts integers and searches each distinct text once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.words import number
from dataworth.report.cells import cell, chance
from dataworth.report.outputs import Outputs, Record
from dataworth.report.values import effects

MOST_ROWS = 200_000
MOST_INPUTS = 20
MOST_CHOICES = 1000


def context(outputs: Outputs) -> Record:
    return {"table": row_table(outputs)}


def row_table(outputs: Outputs) -> Record:
    train = outputs.dataset.train
    train = train.take(_rows_to_show(outputs))
    columns = [_column("Row", train.row_ids, str)]
    if train.providers is not None:
        columns.append(_column("Provider", train.providers, str, menu=True))
    labels_are_classes = outputs.dataset.task == "classification"
    if outputs.dataset.target:
        columns.append(_column(outputs.dataset.target, train.labels, cell, menu=labels_are_classes))
    if outputs.row_methods:
        values = outputs.values.set_index("row_id").loc[train.row_ids]
        for method in outputs.methods:
            usual = partial(number, digits=2, like=values[method].abs().median())
            signed = partial(usual, signed=True)
            columns.append(_column(outputs.label(method), values[method], signed))
            if values[f"{method}_stderr"].any():
                columns.append(_column("± (95%)", Z_95 * values[f"{method}_stderr"], usual))
            if method == outputs.methods[0]:
                columns.append(_column("Effect", effects(values, method), str, menu=True))
    if outputs.suspects is not None:
        suspects = outputs.suspects.set_index("row_id").reindex(train.row_ids)
        columns.append(_column("Chance wrong", suspects["chance_wrong"], chance))
        if "dropped" in suspects:
            dropped = suspects["dropped"].map({True: "dropped", False: "kept"})
            columns.append(_column("Cleaned copy", dropped, str, menu=True))
    for name in outputs.dataset.in_file_order(train.features).columns[:MOST_INPUTS]:
        columns.append({**_column(name, train.features[name], cell), "input": True})
    return {"n_rows": len(train), "columns": columns}


def _rows_to_show(outputs: Outputs) -> np.ndarray:
    """All, in input order. Of too many, those most suspicious or of the most extreme value."""
    train = outputs.dataset.train
    ranks = [train.position]
    if outputs.suspects is not None:
        ranks.append(
            outputs.suspects.reset_index().set_index("row_id")["index"].reindex(train.row_ids)
        )
    if outputs.row_methods:
        values = outputs.values.set_index("row_id")[outputs.methods[0]].loc[train.row_ids]
        ranks += [values.rank(), values.rank(ascending=False)]
    priority = np.nanmin(np.array(ranks[1:] or ranks, dtype=float), axis=0)
    chosen = np.argsort(priority, kind="stable")[:MOST_ROWS]
    return chosen[np.argsort(train.position[chosen])]


def _column(name: str, cells: pd.Series, show: Callable[[Any], str], menu: bool = False) -> Record:
    """Code -1 is a missing cell."""
    codes, distinct = pd.factorize(cells, sort=True)
    if cells.dtype.kind == "O":
        # Padded digits put row 9 before row 10.
        keys = distinct.str.casefold().str.replace(
            r"\d+$", lambda run: run[0].zfill(20), regex=True
        )
        order = keys.argsort(kind="stable")
        codes, distinct = np.append(np.argsort(order), -1)[codes], distinct[order]
    # Numbers that are shown alike share a text.
    merged, texts = pd.factorize(
        np.array([show(entry) for entry in distinct.tolist()], dtype=object)
    )
    return {
        "name": name,
        "texts": texts.tolist(),
        "codes": np.append(merged, -1)[codes].tolist(),
        "numeric": cells.dtype.kind in "iuf",
        "menu": menu and len(texts) <= MOST_CHOICES,
    }
