"""Links the rows that were delivered, the rows that are valued and the providers that are paid."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.games.identities import content_ids
from dataworth.market.netting import netted
from dataworth.market.periods import (
    EARLIER,
    LATER,
    NOW,
    History,
    NothingNewError,
    Timeline,
    make_timeline,
)
from dataworth.market.records import Evidence
from dataworth.market.screening import screen
from dataworth.market.shares import estimate_shares, redraw_margins
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.table import Dataset
from dataworth.valuation.checks import MAX_ACCOUNTS

ALREADY_OWNED = "(already owned)"


@dataclass(frozen=True)
class Credits:
    """Value `dataset.train.take(rows)` with `options`, and a budget can be split by the result.

    An account is a set of providers who are credited with the same rows; most hold just one.
    The first `len(accounts)` of `rows` are new, and any others are owned from earlier periods.
    """

    timeline: Timeline
    n_given: int  # the training rows of the files; those of the ledger follow them
    screened: pd.DataFrame  # as `screen` returns it
    left_out: pd.DataFrame  # row_id, provider and reason; by position, or -1 if never read in
    evidence: list[Evidence]
    rows: np.ndarray
    providers: pd.Index
    accounts: np.ndarray
    claims: sparse.csr_array  # (providers, accounts): each provider's part of each account
    by_provider: bool
    settings: PayoutSettings
    history: History

    @property
    def dataset(self) -> Dataset:
        return self.timeline.dataset

    @property
    def tolerance(self) -> float:
        return self.settings.tolerance

    @property
    def n_owned(self) -> int:
        return len(self.rows) - len(self.accounts)

    @property
    def delivered(self) -> pd.DataFrame:
        """Those of `screened` that this payout is for."""
        return self.screened[~self.screened.owned]

    def options(self, pays: bool = True) -> dict[str, Any]:
        """A method that does not pay values the rows that are owned too, as one more account."""
        accounts = np.r_[self.accounts, np.full(self.n_owned, self.claims.shape[1])]
        options: dict[str, Any] = {"accounts": accounts, "ids": self._draw_ids()}
        if self.by_provider:
            holders = self.providers[self.claims.argmax(axis=0)]
            options["groups"] = np.array([*holders, ALREADY_OWNED], object)[accounts]
        if pays:
            options |= {"until": self.is_precise, "wait_for_rows": False}
            options["redraws"] = self.settings.redraws
            options["owned"] = accounts == self.claims.shape[1]
        return options

    def _draw_ids(self) -> np.ndarray:
        """A provider who could foresee a row's draws could craft rows that are drawn more often.

        So they depend on one validation row too, which new ones seldom replace.
        """
        secret = content_ids(self.dataset.valid.features).min()
        return content_ids(self.dataset.train.features.iloc[self.rows]) ^ secret

    def shares(self, totals: Any) -> pd.DataFrame:
        """By provider: `value`, `value_stderr`, `share` and `margin`, from a result's `totals`.

        The value is after what the provider is `charged` for other small accounts' harm.
        """
        accounts = range(self.claims.shape[1])
        values = self.claims @ totals.values.loc[accounts].to_numpy()
        replicates = self.claims @ totals.replicates[accounts].to_numpy().T
        net = netted(np.vstack([values, replicates.T]), self._sizes_to_net)
        shares = estimate_shares(net[0], net[1:]).assign(charged=values - net[0])
        return shares.set_axis(self.providers)

    @cached_property
    def _sizes_to_net(self) -> np.ndarray:
        is_judged = self.settings.invented & ~self.providers.isin(self.settings.trusted)
        return self.claims @ np.bincount(self.accounts) * is_judged

    def redraw_margins(self, totals: Any, shares: pd.DataFrame) -> np.ndarray:
        if totals.redraws is None:
            return np.full(len(shares), np.nan)
        moves = np.array([(self.claims @ part.T).T for part in totals.redraws])
        return redraw_margins(shares, moves)

    def is_precise(self, totals: Any) -> bool:
        # Where the data as a whole is worth nothing, no share will be paid.
        if totals.values.sum() <= 0 and not self.n_owned:
            return True
        shares = self.shares(totals)
        return bool((shares.margin <= self.tolerance).all())

    def spread(self, values: Any) -> np.ndarray:
        """Values (or their errors) of `rows`, as one for each training row. Copies share."""
        spread = np.zeros(self.n_given)
        credited = self.screened[self.screened.credit > 0]
        spread[credited.index] = np.asarray(values)[credited.unit] * credited.credit
        return spread


def assign_credits(
    dataset: Dataset,
    settings: PayoutSettings,
    players: str = "rows",
    history: History = History(),  # noqa: B008 (it is frozen)
    has_ids: bool = False,
    latest: str | None = None,
) -> Credits:
    """The rows of the provider `latest` are taken as delivered in the period, after all others."""
    timeline = make_timeline(dataset, settings, history, has_ids, latest)
    screened, left_out, evidence = _screen_until_now(timeline, settings, latest)
    known = pd.Series(dataset.train.providers)[timeline.when[: len(dataset.train)] != LATER]
    providers = pd.Index(sorted({*known, *left_out.provider, *history.carried}), name="provider")
    accounts, claims = _accounts(screened[screened.credit > 0], providers, players)
    return Credits(
        timeline=timeline,
        n_given=len(dataset.train),
        screened=screened,
        left_out=left_out,
        evidence=evidence,
        rows=screened[screened.valued].sort_values("unit").index.to_numpy(),
        providers=providers,
        accounts=accounts,
        claims=claims,
        by_provider=players == "providers",
        settings=settings,
        history=history,
    )


def _screen_until_now(
    timeline: Timeline, settings: PayoutSettings, latest: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, list[Evidence]]:
    dataset, when, _ = timeline
    train, places = dataset.train, np.flatnonzero(when != LATER)
    screened, reasons, evidence = screen(
        replace(dataset, train=train.take(places)), settings, when[places] == EARLIER, latest
    )
    reasons = reasons.set_axis(places[reasons.index])
    delivered = pd.DataFrame({"row_id": train.row_ids, "provider": train.providers})[when == NOW]
    unread = dataset.left_out[dataset.left_out.split == "train"].drop(columns="split")
    left_out = pd.concat(
        [unread.set_axis([-1] * len(unread)), delivered.join(reasons.rename("reason"), how="inner")]
    )
    return screened.set_axis(places[screened.index]), left_out, evidence


def _accounts(
    credited: pd.DataFrame, providers: pd.Index, players: str
) -> tuple[np.ndarray, sparse.csr_array]:
    """The account of each new row, and each provider's part of each account."""
    if credited.empty:
        raise NothingNewError(
            "No new row counts: all are copies of earlier rows, or were left out. There is "
            "nothing to pay for until other rows are delivered."
        )
    holders: list[set[int]] = [set() for _ in range(credited.unit.max() + 1)]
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
    return accounts, sparse.csr_array((part, (owner, account)), (len(providers), len(distinct)))
