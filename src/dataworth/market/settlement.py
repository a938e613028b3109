"""From a valuation to amounts, or to the reason why nothing is paid. No model is fitted here."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.money import Budget, as_amount, minor_units
from dataworth.market.amounts import amounts_table
from dataworth.market.credits import Credits
from dataworth.market.files import write_payout
from dataworth.market.findings import list_findings
from dataworth.market.identity import payout_id
from dataworth.market.notes import operator_notes
from dataworth.market.records import Evidence, PayoutRecord, ProviderRecord
from dataworth.market.statements import statement_path, statements
from dataworth.valuation.result import ValueResult


@dataclass(frozen=True, repr=False)
class Payout:
    """A budget split among providers, as `payout` returns it.

    Attributes
    ----------
    amounts : Series of Decimal
        What to pay each provider now. Empty if the payout is withheld.
    table : DataFrame
        A row a provider, by rank, with the columns of payouts.csv. `redraw_low` to `redraw_high`
        is the 95% interval for the amount that other validation rows would give.
    withheld : str or None
        Why nothing is paid.
    carried : dict
        What each provider is still owed, being under the minimum. Give it to the next period.
    findings : DataFrame
        The rows that were left out or found to be copies.
    evidence : list of Evidence
        Why some providers' rows were taken for invented or relabelled.
    notes : list of str
        Sentences for the operator.
    forgiven : Series
        The harm that each provider with a negative total is not charged for.
    id : str
        The same for a repeated job, so that a retry is never paid twice.
    budget : Decimal
    result : ValueResult
        The valuation of the rows that count.

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(150, 4, random_state=0)
    >>> data = X[:60], y[:60], X[60:], y[60:]
    >>> paid = dataworth.payout("logistic", *data, providers=["ash", "oak"] * 30, budget=100)
    >>> sum(paid.with_budget("2500").amounts)
    Decimal('2500.00')
    """

    credits: Credits
    result: ValueResult
    budget: Decimal
    deciding: dict[str, Any]  # the settings behind the id

    @property
    def id(self) -> str:
        return payout_id(self.credits.dataset.sha256, self.deciding)

    @property
    def decimals(self) -> int:
        return self.credits.settings.decimals

    @property
    def currency(self) -> str:
        return self.credits.settings.currency

    @cached_property
    def shares(self) -> pd.DataFrame:
        """As `Credits.shares`, with `redraw_margin`; even if the payout is withheld."""
        shares = self.credits.shares(self.result.totals)
        return shares.assign(redraw_margin=self.credits.redraw_margins(self.result.totals, shares))

    @property
    def withheld(self) -> str | None:
        result, tolerance = self.result, self.credits.tolerance
        # Beside rows already owned, one provider's harm can outweigh all that the others add.
        is_worthless = result.score <= result.baseline and not self.credits.n_owned
        if is_worthless or not (self.shares.value > 0).any():
            before = "the rows already owned" if self.credits.n_owned else "a constant prediction"
            return (
                f"No provider's data has a positive value to pay for: the model scores "
                f"{result.score:.4g}, and {before} {result.baseline:.4g}."
            )
        assert result.totals is not None
        if not result.totals.converged or not (self.shares.margin <= tolerance).all():
            return (
                f"The valuation has not converged after {result.n_fits:,} fits: shares are known "
                f"to within {self.margin:.2%} of the budget where {tolerance:.2%} is asked. Raise "
                "valuation.max_fits or max_seconds, or loosen payout.tolerance."
            )
        return None

    @property
    def margin(self) -> float:
        """Half the widest 95% interval, as a part of the budget."""
        return float(self.shares.margin.fillna(1.0).max())

    @cached_property
    def table(self) -> pd.DataFrame:
        if self.withheld:
            return pd.DataFrame(columns=["value", "amount"], index=self.shares.index[:0])
        return amounts_table(self.credits, self.shares, self.budget)

    @property
    def amounts(self) -> pd.Series:
        return self.table.amount

    @property
    def carried(self) -> dict[str, Decimal]:
        owed = self.credits.history.carried if self.withheld else self.table.carried_out
        return {name: amount for name, amount in owed.items() if amount}

    @property
    def forgiven(self) -> pd.Series:
        return -self.shares.value[self.shares.value < 0].sort_values(kind="stable")

    @property
    def forgiven_share(self) -> float:
        """All forgiven value, over all value that is paid for."""
        return float(self.forgiven.sum() / (self.shares.value.clip(lower=0).sum() or np.inf))

    @cached_property
    def findings(self) -> pd.DataFrame:
        return list_findings(self.credits)

    @property
    def evidence(self) -> list[Evidence]:
        return self.credits.evidence

    @property
    def notes(self) -> list[str]:
        return operator_notes(self.credits, self.findings, None if self.withheld else self.shares)

    def with_budget(self, budget: Budget) -> "Payout":
        """The same shares of another budget."""
        amount = as_amount(minor_units(budget, self.decimals), self.decimals)
        deciding = self.deciding | {"payout.budget": f"{amount:f}"}
        return replace(self, budget=amount, deciding=deciding)

    @cached_property
    def record(self) -> PayoutRecord:
        """What payout.json holds."""
        settings, own_id, widest = self.credits.settings, self.id, self.shares.redraw_margin.max()
        providers = [
            ProviderRecord(**row, statement=statement_path(row["provider"]), payout_id=own_id)
            for row in self.table.reset_index().to_dict("records")
        ]
        return PayoutRecord(
            payout_id=own_id,
            status="withheld" if self.withheld else "paid",
            reason=self.withheld,
            budget=self.budget,
            **settings.model_dump(
                include={"currency", "period", "buyer", "minimum", "draft", "tolerance"}
            ),
            method=self.result.method,
            players="providers" if self.credits.by_provider else "rows",
            margin=self.margin,
            redraw_margin=None if np.isnan(widest) else widest,
            forgiven=self.forgiven.sum(),
            forgiven_share=self.forgiven_share,
            forgiven_accounts=self.forgiven.to_dict(),
            notes=self.notes,
            evidence=self.evidence,
            providers=providers,
        )

    def write(self, folder: Path | str, suspects: pd.DataFrame | None = None) -> None:
        """Write payout.json and screening.csv and, unless withheld, payouts.csv and statements.

        With `suspects`, from `find_suspects` on the same rows, statements name doubtful labels.
        """
        pages = statements(self.record, self.credits, self.result, suspects)
        write_payout(self.record, self.findings, pages, Path(folder))

    def __repr__(self) -> str:
        if self.withheld:
            return "\n".join([f"Payout withheld. {self.withheld}", *self.notes])
        columns = ["value", "amount", "redraw_low", "redraw_high", "amount_low", "amount_high"]
        shown = self.table[[*columns, "rows"]].dropna(axis="columns")
        if self.carried:
            shown = shown.join(self.table.carried_out)
        headline = f"Payout {self.id} of {self.budget:f} {self.currency}".strip()
        return "\n".join([headline, shown.to_string(max_rows=40), *self.notes])


def settle(credits: Credits, result: ValueResult, deciding: dict[str, Any]) -> Payout:
    return Payout(credits, result, credits.settings.amount, deciding)
