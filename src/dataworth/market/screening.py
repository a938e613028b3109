"""Decides, before any valuation, which rows count and who is credited with each."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.market.checks import check_providers
from dataworth.market.copies import chance_of_repeat, group_copies
from dataworth.market.invented.screen import find_invented
from dataworth.market.near import embed, merge_near_copies, near_validation
from dataworth.market.periods import delivery_order
from dataworth.market.records import Evidence
from dataworth.market.relabelled import find_relabelled
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.identity import row_hashes
from dataworth.tables.quality.overlap import cell_codes, row_codes
from dataworth.tables.table import Dataset

NEAR_VALIDATION = "nearly equals a validation row, more often than chance would"
RELABELLED = "repeats another provider's row with a less plausible label"
# Inputs repeat seldom below this chance. Labels then count as equal within so many deviations.
_SELDOM, _LABEL_NOISE = 0.05, 0.25
_MOSTLY = 0.7


class Screened(NamedTuple):
    """`rows` are kept, and `reasons` say why the others are not; both by position.

    Columns of `rows`: `provider`; `unit`, shared by the rows that count as one and numbered in
    order of content; `valued`, true of the one row that stands for its unit; `credit`, the row's
    part of its unit's value; `near`, true where the unit's rows are not all identical; and `owned`,
    true of a row from an earlier period. Units that are owned come last, and earn no credit.
    """

    rows: pd.DataFrame
    reasons: pd.Series
    evidence: list[Evidence]


def screen(
    dataset: Dataset, settings: PayoutSettings, owned: np.ndarray, latest: str | None
) -> Screened:
    train, valid = dataset.train, dataset.valid
    inputs = row_codes(cell_codes(train.features, valid.features))
    [labels] = cell_codes(train.labels.to_frame("label"), valid.labels.to_frame("label"))
    content = row_codes([inputs, labels])
    rows = _traits(dataset, inputs, labels, content).assign(owned=owned, delivered=-1.0)
    rows.loc[~owned, "delivered"] = delivery_order(train.take(~owned), settings.delivered)
    rows.loc[rows.provider == latest, "delivered"] = np.inf

    reasons = pd.Series("", rows.index)
    if settings.near_copies and (space := embed(dataset, inputs)):
        owners = rows.owner.to_numpy()
        kept = ~near_validation(space, inputs, owners)
        if not kept.any():
            raise InputError("Every training row is a near copy of a validation row; use others.")
        reasons[~kept] = NEAR_VALIDATION
        rows = rows[kept].assign(heap=merge_near_copies(space, inputs, owners, kept))
    relabelled = find_relabelled(dataset, rows, inputs, labels)
    reasons[relabelled] = RELABELLED
    rows = rows.drop(relabelled).sort_values("delivered", kind="stable")

    slack = _label_slack(dataset, inputs, rows.index) if settings.near_copies else 0.0
    rows = _with_credit(_with_units(rows.assign(slack=slack), content[len(train) :]))
    evidence: list[Evidence] = []
    # Where rows repeat by chance, an invented row is just as an honest one is.
    if settings.invented and chance_of_repeat(inputs[rows.index], inputs[len(train) :]) < _MOSTLY:
        invented, evidence = find_invented(dataset, rows, settings)
        reasons[invented.index] = invented
        rows = _with_credit(rows.drop(invented.index)) if len(invented) else rows
    screened = rows[["provider", "unit", "valued", "credit", "near", "owned"]]
    return Screened(screened.sort_index(), reasons[reasons != ""], evidence)


def _traits(
    dataset: Dataset,
    inputs: np.ndarray,
    labels: np.ndarray,
    content: np.ndarray,
) -> pd.DataFrame:
    """What each training row is judged by. The codes run over training, then validation rows."""
    train, valid, n = dataset.train, dataset.valid, len(dataset.train)
    providers = check_providers(train)
    return pd.DataFrame(
        {
            "provider": providers,
            "owner": pd.factorize(providers, sort=True)[0],
            "content": content[:n],
            # Equal where the inputs are equal, and later also where they are nearly so.
            "heap": inputs[:n],
            "label": train.labels if dataset.task == "regression" else labels[:n],
            "hash": row_hashes(pd.concat([train.features, train.labels], axis=1)),
            "weight": 1.0 if train.weights is None else train.weights,
            # Of several spellings, the one most like the validation rows' is the original.
            "strangeness": sum(
                ~train.features[name].isin(valid.features[name]) for name in train.features
            ),
        }
    )


def _label_slack(dataset: Dataset, inputs: np.ndarray, rows: pd.Index) -> np.ndarray | float:
    """A quantity can carry noise too, which shows only where inputs do not repeat by chance."""
    own, of_valid = inputs[rows], inputs[len(dataset.train) :]
    if dataset.task != "regression" or chance_of_repeat(own, of_valid) >= _SELDOM:
        return 0.0
    return _LABEL_NOISE * dataset.valid.labels.std() * ~np.isin(own, of_valid)


def _with_units(rows: pd.DataFrame, valid_content: np.ndarray) -> pd.DataFrame:
    # What a provider delivered in earlier periods is a delivery apart.
    deliveries = row_codes([rows.owner.to_numpy(), rows.owned.to_numpy()])
    rows["unit"] = group_copies(rows.content.to_numpy(), valid_content, deliveries)
    # Noisy copies join one row of their heap's commonest content, whose chance repeats stay apart.
    repeats = rows.groupby("content").content.transform("size")
    commonest = repeats.groupby(_alike(rows)).transform("idxmax")
    original = rows.loc[commonest, ["content", "unit"]].set_axis(rows.index)
    rows["unit"] = rows.unit.where(rows.content == original.content, original.unit)
    rows["near"] = rows.groupby("unit").content.transform("nunique") > 1
    return rows


def _alike(rows: pd.DataFrame) -> pd.Series:
    """A number a row, shared within a heap by labels that are at most `slack` apart."""
    ordered = rows.sort_values(["heap", "label"])
    starts = (ordered.heap.diff() != 0) | (ordered.label.diff() > ordered.slack)
    return starts.cumsum()[rows.index]


def _with_credit(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.sort_values(["delivered", "strangeness", "hash", "weight", "provider"])
    rows["valued"] = ~rows.unit.duplicated()
    # Numbered by content alone, so that renaming or copying does not change what is sampled.
    in_order = rows[rows.valued].sort_values(["owned", "hash", "provider"]).unit
    rows["unit"] = pd.Index(in_order).get_indexer(rows.unit)

    # Providers share equally, however often each of them holds the row.
    first = rows[rows.delivered == rows.groupby("unit").delivered.transform("min")]
    first = first[~first.owned]
    holders = first.groupby("unit").provider.transform("nunique")
    repeats = first.groupby(["unit", "provider"]).unit.transform("size")
    rows["credit"] = (1 / (holders * repeats)).reindex(rows.index, fill_value=0.0)
    return rows
