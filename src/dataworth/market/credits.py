"""Links the rows that were delivered, the rows that are valued and the providers that are paid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.market.screening import screen
from dataworth.market.shares import estimate_shares
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.table import Dataset
from dataworth.valuation.checks import MAX_ACCOUNTS


@dataclass(frozen=True)
class Credits:
    """Value `dataset.train.take(rows)` with `options`, and the result can be paid by.

    An account is a set of providers who are credited with the same rows; most hold just one.
    """

    dataset: Dataset
    screened: pd.DataFrame  # as `screen` returns it
    left_out: pd.DataFrame  # row_id, provider and reason
    rows: np.ndarray
    providers: pd.Index
    accounts: np.ndarray  # one for each of `rows`
    claims: sparse.csr_array  # (providers, accounts): each provider's part of each account
    by_provider: bool
    tolerance: float

    @property
    def options(self) -> dict[str, Any]:
        options = {"accounts": self.accounts, "until": self.is_precise}
        if self.by_provider:
            options["groups"] = self.providers[self.claims.argmax(axis=0)[self.accounts]]
        return options

    def shares(self, totals: Any) -> pd.DataFrame:
        """By provider: `value`, `value_stderr`, `share` and `margin`, from a result's `totals`."""
        accounts = range(self.claims.shape[1])
        values = self.claims @ totals.values.loc[accounts].to_numpy()
        replicates = self.claims @ totals.replicates[accounts].to_numpy().T
        return estimate_shares(values, replicates.T).set_axis(self.providers)

    def is_precise(self, totals: Any) -> bool:
        # Where the data as a whole is worth nothing, no share will be paid.
        return totals.values.sum() <= 0 or bool(
            (self.shares(totals).margin <= self.tolerance).all()
        )

    def spread(self, values: Any) -> np.ndarray:
        """Values (or their errors) of `rows`, as one for each training row. Copies share."""
        spread = np.zeros(len(self.dataset.train))
        credited = self.screened[self.screened.credit > 0]
        spread[credited.index] = np.asarray(values)[credited.unit] * credited.credit
        return spread


def assign_credits(dataset: Dataset, settings: PayoutSettings, players: str = "rows") -> Credits:
    screened, reasons = screen(dataset, settings)
    delivered = pd.DataFrame({"row_id": dataset.train.row_ids, "provider": dataset.train.providers})
    earlier = dataset.left_out[dataset.left_out.split == "train"].drop(columns="split")
    left_out = pd.concat([earlier, delivered.loc[reasons.index].assign(reason=reasons)])
    providers = pd.Index(sorted({*delivered.provider, *left_out.provider}), name="provider")

    credited = screened[screened.credit > 0]
    holders: list[set[int]] = [set() for _ in range(screened.unit.max() + 1)]
    for unit, owner in zip(credited.unit, providers.get_indexer(credited.provider), strict=True):
        holders[unit].add(owner)
    parties = [tuple(sorted(owners)) for owners in holders]
    if players == "providers":
        # A row can be in only one player's hands, so shared rows are dealt out in turn.
        parties = [(party[unit % len(party)],) for unit, party in enumerate(parties)]
    accounts, distinct = pd.factorize(pd.Series(parties))
    if len(distinct) > MAX_ACCOUNTS:
        raise InputError(
            f"Providers hold rows in {len(distinct):,} different combinations and the limit is "
            f"{MAX_ACCOUNTS:,}. Say who delivered each row first, with payout.delivered."
        )
    owner, account, part = zip(
        *((owner, i, 1 / len(party)) for i, party in enumerate(distinct) for owner in party),
        strict=True,
    )
    return Credits(
        dataset=dataset,
        screened=screened,
        left_out=left_out,
        rows=screened[screened.valued].sort_values("unit").index.to_numpy(),
        providers=providers,
        accounts=accounts,
        claims=sparse.csr_array((part, (owner, account)), shape=(len(providers), len(distinct))),
        by_provider=players == "providers",
        tolerance=settings.tolerance,
    )
