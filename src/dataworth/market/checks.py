"""What is refused before any work is done for a payout."""

from typing import TYPE_CHECKING

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.settings.payout import paying_method
from dataworth.tables.table import NO_PROVIDER, Dataset, Table
from dataworth.valuation.checks import MAX_ACCOUNTS

if TYPE_CHECKING:
    from dataworth.settings.root import Settings


def check(settings: "Settings", dataset: Dataset) -> None:
    paying_method(settings.valuation.methods, settings.valuation.truncation)
    if not dataset.valid_given:
        raise InputError(
            "A payout needs your own validation file, or providers would write their own test "
            "and those rows would go unpaid; give --valid (data.valid)."
        )
    check_providers(dataset.train)


def check_providers(train: Table) -> pd.Series:
    if train.providers is None:
        raise InputError(
            "A payout needs to know each row's provider; give --provider (data.provider), "
            "or a folder with one file a provider."
        )
    nameless = train.providers.fillna("").str.strip().isin(["", NO_PROVIDER])
    if nameless.any():
        first = train.row_ids[nameless].iloc[train.position[nameless].argmin()]
        raise InputError(
            f"Row {first!r} has no provider ({nameless.sum()} in all); "
            "name one for every row, or remove those rows."
        )
    check_provider_count(train)
    return train.providers


def check_provider_count(train: Table) -> None:
    if train.providers is not None and (count := train.providers.nunique()) > MAX_ACCOUNTS:
        raise InputError(
            f"The training rows have {count:,} providers and the limit is {MAX_ACCOUNTS:,}. "
            "Check that --provider (data.provider) names the right column, or give several "
            "providers one name."
        )
