"""Every row that was delivered, with what became of it: the table behind the statements."""

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.market.credits import Credits
from dataworth.valuation.result import ValueResult

COUNTED, SHARED, COPY, LEFT_OUT = "counted", "shared", "copy", "left out"
_OF_SUSPECTS = ["suggested_label", "chance_wrong", "flagged"]


def delivered_rows(
    credits: Credits, result: ValueResult, suspects: pd.DataFrame | None
) -> pd.DataFrame:
    """In the order of the files, and indexed by position. No row names another provider."""
    train, rows = credits.dataset.train, credits.delivered
    first = rows[rows.credit > 0].drop_duplicates(["unit", "provider"])
    is_first, is_owned = rows.index.isin(first.index), rows.unit >= len(credits.accounts)
    is_shared = rows.unit.isin(first.unit[first.unit.duplicated()])
    table = pd.DataFrame(
        {
            "provider": rows.provider,
            "row_id": train.row_ids[rows.index],
            "finding": np.select([~is_first, is_shared], [COPY, SHARED], COUNTED),
            "reason": np.select(
                [is_owned, rows.credit == 0, ~is_first, is_shared],
                [
                    "repeats a row of an earlier period",
                    "repeats a row that was delivered before it",
                    "repeats another row of the same provider",
                    "also came from another provider, who shares its value",
                ],
                "",
            ),
        }
    )
    if not credits.by_provider:
        # A provider's whole part of a row goes to the first of its copies.
        parts = rows.groupby(["unit", "provider"]).credit.transform("sum") * is_first
        for name, column in (("value", result.values), ("value_stderr", result.stderr)):
            table[name] = np.where(parts > 0, column.to_numpy()[rows.unit * ~is_owned] * parts, 0)
    left_out = credits.left_out.assign(finding=LEFT_OUT)
    table = pd.concat([table, left_out.assign(**dict.fromkeys(table.filter(like="value"), 0.0))])
    table["label"] = train.labels.astype(object).reindex(table.index)
    if suspects is not None:
        table = table.join(_by_id(suspects, table), on="row_id")
    return table.iloc[np.argsort(np.r_[train.position, np.inf][table.index], kind="stable")]


def _by_id(suspects: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(suspects, pd.DataFrame) or not set(_OF_SUSPECTS) <= set(suspects.columns):
        raise InputError("suspects is not a result of find_suspects: give one, or leave it out.")
    ids = pd.Index(suspects.get("row_id", suspects.index)).map(str)
    if not ids.is_unique or not rows.row_id[rows.index >= 0].isin(ids).all():
        raise InputError(
            "suspects is not of this payout's rows: give both the same X, with a unique index."
        )
    found = suspects[_OF_SUSPECTS].set_axis(ids).astype({"suggested_label": object})
    return found.assign(suggested_label=found.suggested_label.where(found.flagged))
