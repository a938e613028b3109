"""Decides, before any valuation, which rows count and who is credited with each."""

import numpy as np
import pandas as pd

from dataworth.errors import InputError
from dataworth.market.checks import check_providers, delivery_order
from dataworth.market.copies import group_copies
from dataworth.market.near import embed, merge_near_copies, near_validation
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.dataset import Dataset
from dataworth.tables.identity import row_hashes
from dataworth.tables.overlap import cell_codes, row_codes


def screen(dataset: Dataset, settings: PayoutSettings) -> pd.DataFrame:
    """One row for each training row that is kept, indexed by its position in `dataset.train`.

    Columns: `provider`; `unit`, shared by the rows that count as one and numbered in order of
    content; `valued`, true of the one row that stands for its unit; `credit`, the row's part of
    its unit's value; and `near`, true where the unit's rows are not all identical.
    """
    train, valid = dataset.train, dataset.valid
    n = len(train)
    providers = check_providers(train)
    owners = pd.factorize(providers, sort=True)[0]
    cells = cell_codes(train.features, valid.features)
    [labels] = cell_codes(train.labels.to_frame("label"), valid.labels.to_frame("label"))
    inputs = row_codes(cells)
    content = row_codes([inputs, labels])

    kept, merged = np.ones(n, bool), content[:n]
    if settings.near_copies and (space := embed(train.features, valid.features, inputs)):
        kept = ~near_validation(space, inputs, owners)
        if not kept.any():
            raise InputError("Every training row is a near copy of a validation row; use others.")
        if dataset.task == "regression":
            labels = np.r_[train.labels, valid.labels].astype(float)
        merged = merge_near_copies(space, labels, content, owners, kept)

    rows = pd.DataFrame(
        {
            "provider": providers,
            "content": content[:n],
            "hash": row_hashes(pd.concat([train.features, train.labels], axis=1)),
            "delivered": delivery_order(train, settings.delivered),
            # Of several spellings, the one most like the validation rows' is the original.
            "strangeness": sum(
                ~train.features[name].isin(valid.features[name]) for name in train.features
            ),
        }
    )[kept].assign(merged=merged)
    rows = rows.sort_values("delivered", kind="stable")
    rows["near"] = rows.groupby("merged").content.transform("nunique") > 1
    exact = group_copies(rows.content.to_numpy(), content[n:], owners[rows.index])
    rows["unit"] = np.where(rows.near, -1 - rows.merged, exact)
    return _with_credit(rows)[["provider", "unit", "valued", "credit", "near"]].sort_index()


def _with_credit(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.sort_values(["delivered", "strangeness", "hash", "provider"])
    rows["valued"] = ~rows.unit.duplicated()
    # Numbered by content alone, so that renaming or copying does not change what is sampled.
    in_order = rows[rows.valued].sort_values(["hash", "provider"]).unit
    rows["unit"] = pd.Index(in_order).get_indexer(rows.unit)

    # Providers share equally, however often each of them holds the row.
    first = rows[rows.delivered == rows.groupby("unit").delivered.transform("min")]
    holders = first.groupby("unit").provider.transform("nunique")
    repeats = first.groupby(["unit", "provider"]).unit.transform("size")
    rows["credit"] = (1 / (holders * repeats)).reindex(rows.index, fill_value=0.0)
    return rows
