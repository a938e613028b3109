"""The data behind the page's row table."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.words import number
from dataworth.report.cells import cell, chance
from dataworth.report.columns import column
from dataworth.report.marking import review_data
from dataworth.report.outputs import Fields, Outputs
from dataworth.report.previews import preview_columns
from dataworth.report.values import effects
from dataworth.tables.embedded import with_paths
from dataworth.tables.table import Table

MOST_ROWS = 200_000
MOST_INPUTS = 20


def context(outputs: Outputs) -> Fields:
    prominence = _prominence(outputs)
    shown = _rows_to_show(outputs.dataset.train, prominence)
    rows = with_paths(outputs.dataset.train.take(shown))
    previews = preview_columns(outputs, rows, prominence[shown])
    columns = [
        column("Row", rows.row_ids, key="id", filter="words"),
        *previews,
        *_who_and_what(outputs, rows),
        *_suspicion(outputs, rows),
        *_values(outputs, rows),
        *_inputs(outputs, rows, [one["name"] for one in previews]),
    ]
    table = {"n_rows": len(rows), "columns": columns, "run": outputs.run["fingerprint"]}
    if outputs.suspects is not None:
        suspects = outputs.suspects.iloc[_place_among_suspects(outputs.suspects, rows)]
        table["review"] = review_data(outputs, suspects, rows)
    return {"table": table}


def _rows_to_show(train: Table, prominence: np.ndarray) -> np.ndarray:
    """All, in input order. Of too many, those most suspicious or of the most extreme value."""
    chosen = np.argsort(prominence, kind="stable")[:MOST_ROWS]
    return chosen[np.argsort(train.position[chosen])]


def _prominence(outputs: Outputs) -> np.ndarray:
    """Each training row's best place among the most suspicious, the best and the worst."""
    train = outputs.dataset.train
    places = []
    if outputs.suspects is not None:
        places.append(_place_among_suspects(outputs.suspects, train))
    if outputs.row_methods:
        values = outputs.values.set_index("row_id")[outputs.methods[0]].loc[train.row_ids]
        places += [values.rank(method="first"), values.rank(method="first", ascending=False)]
    return np.nanmin(np.array(places or [train.position], dtype=float), axis=0)


def _place_among_suspects(suspects: pd.DataFrame, rows: Table) -> np.ndarray:
    return pd.Index(suspects["row_id"]).get_indexer(rows.row_ids)


def _who_and_what(outputs: Outputs, rows: Table) -> Iterator[Fields]:
    if rows.providers is not None:
        yield column("Provider", rows.providers, key="provider", main=True)
    if outputs.dataset.target:
        yield _labels(outputs, outputs.dataset.target, rows.labels) | {"key": "label", "main": True}


def _labels(outputs: Outputs, name: str, labels: pd.Series) -> Fields:
    """A class is never shortened or rounded, since a review may name it."""
    if outputs.dataset.task == "classification":
        return column(name, labels, filter="menu")
    return column(name, labels, cell)


def _suspicion(outputs: Outputs, rows: Table) -> Iterator[Fields]:
    if outputs.suspects is None:
        return
    places = _place_among_suspects(outputs.suspects, rows)
    suspects = outputs.suspects.iloc[places]
    # A search for a label should find the rows that have it.
    unsearched = {"key": "suggested", "unsearched": True}
    yield _labels(outputs, "Suggested", suspects["suggested_label"]) | unsearched
    # Equal chances stay in the order of suspects.csv.
    order = {"ranks": (len(outputs.suspects) - places).tolist(), "highest_first": True}
    chances = suspects["chance_wrong"]
    yield column("Chance wrong", chances, chance, key="chance", filter="numbers", **order)
    flags = suspects["flagged"].map({True: "flagged", False: "unflagged"})
    yield column("Flag", flags, key="flag", main=True, hidden=True)
    if "dropped" in suspects:
        dropped = suspects["dropped"].map({True: "dropped", False: "kept"})
        yield column("Cleaned copy", dropped, key="cut", main=True)


def _values(outputs: Outputs, rows: Table) -> Iterator[Fields]:
    if not outputs.row_methods:
        return
    values = outputs.values.set_index("row_id").loc[rows.row_ids]
    for method in outputs.methods:
        usual = partial(number, digits=2, like=values[method].abs().median())
        signed = partial(usual, signed=True)
        yield column(outputs.label(method), values[method], signed, filter="numbers")
        if values[f"{method}_stderr"].any():
            yield column("± (95%)", Z_95 * values[f"{method}_stderr"], usual, filter=None)
        if method == outputs.methods[0]:
            yield column("Effect", effects(values, method), key="effect", main=True)


def _inputs(outputs: Outputs, rows: Table, previewed: list[str]) -> Iterator[Fields]:
    features = outputs.dataset.in_file_order(rows.features).drop(columns=previewed)
    for name in features.columns[:MOST_INPUTS]:
        yield column(name, features[name], cell, input=True)
