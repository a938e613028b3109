"""A column of the row table, as the page's script gets it.

A column is its distinct `texts` in sorted order, and one of the `codes` a row, with -1 for a
missing cell. That is small, and the browser sorts integers and searches each distinct text once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dataworth.report.outputs import Fields

MOST_CHOICES, MOST_NUMERIC_CHOICES = 1000, 10
_SORTED_BY_FIRST = 100


def column(name: str, cells: pd.Series, show: Callable[[Any], str] = str, **traits: Any) -> Fields:
    """Where unequal cells are shown alike, as rounded numbers are, `ranks` has their true order.

    `traits` are passed on to the script, and override what is found here.
    """
    ranks, distinct = pd.factorize(cells, sort=True)
    if cells.dtype.kind == "O":
        order = _natural_order(distinct)
        ranks, distinct = np.append(np.argsort(order), -1)[ranks], distinct[order]
    merged, texts = pd.factorize(np.array([show(entry) for entry in distinct.tolist()], object))
    return {
        "name": name,
        "texts": texts.tolist(),
        "codes": np.append(merged, -1)[ranks].tolist(),
        **({"ranks": ranks.tolist()} if len(texts) < len(distinct) else {}),
        "numeric": cells.dtype.kind in "iuf",
        "filter": _filter(cells.dtype.kind, len(texts)),
        **traits,
    }


def _natural_order(texts: pd.Index) -> np.ndarray:
    """Whatever the letter case, and with row 9 before row 10."""
    keys = texts.astype("str").str[:_SORTED_BY_FIRST].str.casefold()
    return keys.str.replace(r"[0-9]+", lambda run: run[0].zfill(20), regex=True).argsort(
        kind="stable"
    )


def _filter(kind: str, n_texts: int) -> str:
    if kind in "fM" or (kind in "iu" and n_texts > MOST_NUMERIC_CHOICES):
        return "dates" if kind == "M" else "numbers"
    return "menu" if n_texts <= MOST_CHOICES else "words"
