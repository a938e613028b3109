"""From a valuation to amounts, or to the reason why nothing is paid. No model is fitted here."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.money import Budget, apportion, as_amount, minor_units
from dataworth.market.credits import Credits
from dataworth.market.files import write_payout
from dataworth.market.findings import count_rows, list_findings, summarise
from dataworth.market.identity import payout_id
from dataworth.market.records import PayoutRecord, ProviderRecord
from dataworth.market.statements import statement_path, statements
from dataworth.settings.payout import PayoutSettings
from dataworth.valuation.result import ValueResult


@dataclass(frozen=True, repr=False)
class Payout:
    """A budget split among providers. `deciding` holds the settings behind its id."""

    credits: Credits
    result: ValueResult
    budget: Decimal
    decimals: int
    currency: str
    deciding: dict[str, Any]

    @property
    def id(self) -> str:
        """The same for a repeated job, so that a retry is never paid twice."""
        return payout_id(self.credits.dataset.sha256, self.deciding)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """By provider: `value`, `value_stderr`, `share` and its 95% `margin`, even if withheld."""
        return self.credits.shares(self.result.totals)

    @property
    def withheld(self) -> str | None:
        """Why nothing is paid, or None if the budget is paid."""
        result, tolerance = self.result, self.credits.tolerance
        if result.score <= result.baseline or not (self.shares.value > 0).any():
            return (
                f"No provider's data has a positive value to pay for: the model scores "
                f"{result.score:.4g}, and a constant prediction {result.baseline:.4g}."
            )
        if not result.converged or not (self.shares.margin <= tolerance).all():
            return (
                f"The valuation has not converged after {result.n_fits:,} fits: its precision is "
                f"{result.precision:.3g}, and shares are known to within {self.margin:.2%} of the "
                f"budget where {tolerance:.2%} is asked. Raise valuation.max_fits or max_seconds, "
                "or loosen valuation.precision or payout.tolerance."
            )
        return None

    @property
    def margin(self) -> float:
        """Half the widest 95% interval, as a part of the budget."""
        return float(self.shares.margin.fillna(1.0).max())

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a provider, by rank. Amounts are Decimals. It has no rows if `withheld`."""
        if self.withheld:
            return pd.DataFrame(columns=["value", "amount"], index=self.shares.index[:0])
        shares, budget = self.shares, minor_units(self.budget, self.decimals)
        units = list(apportion(budget, shares.value.to_dict()).values())
        margins = [ceil(Fraction(margin) * budget) for margin in shares.margin]
        bounds = [(max(n - m, 0), min(n + m, budget)) for n, m in zip(units, margins, strict=True)]
        table = pd.DataFrame(
            {
                "value": shares.value,
                "amount": [as_amount(amount, self.decimals) for amount in units],
                "amount_low": [as_amount(low, self.decimals) for low, _ in bounds],
                "amount_high": [as_amount(high, self.decimals) for _, high in bounds],
                "share": shares.share,
                "rank": shares.value.rank(method="min", ascending=False).astype(int),
                "value_stderr": shares.value_stderr,
                "forgiven": self.forgiven.reindex(shares.index, fill_value=0.0),
            }
        ).join(count_rows(self.credits))
        table["reason"] = np.select(
            [table.rows == table.copies + table.left_out, table.value <= 0],
            [
                "None of its rows counts: they are copies, or were left out.",
                "Its total value is not positive: on the whole its rows do not improve the model.",
            ],
            "",
        )
        return table.sort_values("rank", kind="stable")

    @property
    def amounts(self) -> pd.Series:
        return self.table.amount

    @property
    def forgiven(self) -> pd.Series:
        """The harm that each provider with a negative total is not charged for, largest first."""
        return -self.shares.value[self.shares.value < 0].sort_values(kind="stable")

    @property
    def forgiven_share(self) -> float:
        """All forgiven value, over all value that is paid for."""
        return float(self.forgiven.sum() / (self.shares.value.clip(lower=0).sum() or np.inf))

    @cached_property
    def findings(self) -> pd.DataFrame:
        """The rows that were left out or found to be copies."""
        return list_findings(self.credits)

    @property
    def notes(self) -> list[str]:
        notes = summarise(self.findings)
        if len(forgiven := self.forgiven) and not self.withheld:
            named = ", ".join(f"{name} ({harm:.3g})" for name, harm in forgiven.head(5).items())
            notes.append(
                f"Negative value of {forgiven.sum():.3g} was forgiven, {self.forgiven_share:.1%} "
                f"of the value paid for, in {len(forgiven):,} of {len(self.shares):,} accounts: "
                f"{named}{', …' if len(forgiven) > 5 else '.'} Harmful rows also move the others' "
                "shares; to undo that, remove those accounts' rows and run again."
            )
        return notes

    def with_budget(self, budget: Budget) -> "Payout":
        """The same shares of another budget."""
        amount = as_amount(minor_units(budget, self.decimals), self.decimals)
        deciding = self.deciding | {"payout.budget": f"{amount:f}"}
        return replace(self, budget=amount, deciding=deciding)

    @cached_property
    def record(self) -> PayoutRecord:
        """What payout.json holds."""
        providers = [
            ProviderRecord(**row, statement=statement_path(row["provider"]), payout_id=self.id)
            for row in self.table.reset_index().to_dict("records")
        ]
        return PayoutRecord(
            payout_id=self.id,
            status="withheld" if self.withheld else "paid",
            reason=self.withheld,
            budget=self.budget,
            currency=self.currency,
            method=self.result.method,
            players="providers" if self.credits.by_provider else "rows",
            tolerance=self.credits.tolerance,
            margin=self.margin,
            forgiven=self.forgiven.sum(),
            forgiven_share=self.forgiven_share,
            forgiven_accounts=self.forgiven.to_dict(),
            notes=self.notes,
            providers=providers,
        )

    def write(self, folder: Path | str) -> None:
        """Write payout.json and screening.csv and, unless withheld, payouts.csv and statements."""
        pages = statements(self.record, self.credits, self.result)
        write_payout(self.record, self.findings, pages, Path(folder))

    def __repr__(self) -> str:
        if self.withheld:
            return "\n".join([f"Payout withheld. {self.withheld}", *self.notes])
        shown = self.table[["value", "amount", "amount_low", "amount_high", "rows"]]
        headline = f"Payout {self.id} of {self.budget:f} {self.currency}".strip()
        return "\n".join([headline, repr(shown), *self.notes])


def settle(
    credits: Credits, result: ValueResult, settings: PayoutSettings, deciding: dict[str, Any]
) -> Payout:
    return Payout(credits, result, settings.amount, settings.decimals, settings.currency, deciding)
