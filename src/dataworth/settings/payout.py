"""The `payout` section of params.yaml."""

from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from dataworth.base.errors import InputError
from dataworth.base.methods import METHODS
from dataworth.base.money import as_amount, minor_units
from dataworth.settings.base import Name, Section, as_list

PAYABLE_METHODS = tuple(name for name, method in METHODS.items() if method.pays)


class PayoutSettings(Section):
    budget: Decimal | None = Field(
        None, description="The amount to split among the providers. Null turns payouts off."
    )
    currency: str = Field("", description="Shown beside amounts, such as EUR.")
    decimals: int = Field(
        2, ge=0, le=18, description="Digits of the currency's minor unit: 2 for cents, 0 for yen."
    )
    tolerance: float = Field(
        0.01,
        gt=0,
        lt=1,
        description="Sample until each share is known to within this part of the budget, at 95%.",
    )
    delivered: Name | None = Field(
        None,
        description="A column of times or numbers. A row that several providers hold is paid to "
        "the first to deliver it; without this column they share it.",
    )
    near_copies: bool = Field(
        True, description="Also screen for copies with slight noise on their numbers."
    )
    invented: bool = Field(
        True, description="Also screen for rows that were generated or relabelled to earn more."
    )
    trusted: list[str] = Field([], description="Providers that the screen of invented rows spares.")
    redraws: bool = Field(
        True, description="Also estimate how far other validation rows would move each amount."
    )
    period: str | None = Field(
        None,
        min_length=1,
        description="Pay only for this period's deliveries, such as 2026-02, and keep a ledger.",
    )
    minimum: Decimal | None = Field(
        None, description="A provider that is owed less is paid in a later period."
    )
    buyer: str | None = Field(
        None, min_length=1, description="Whose budget this is, where buyers share a ledger."
    )
    ledger: Path | None = Field(
        None, description="The ledger's folder. Unset: ledger/ in the output folder."
    )
    draft: bool = Field(
        False, description="Work the period out, but do not enter it in the ledger."
    )

    @field_validator("period", "buyer", mode="before")
    @classmethod
    def _as_text(cls, name: Any) -> Any:
        """YAML reads 2026 as a number, and 2026-02-28 as a date."""
        if isinstance(name, float):
            raise ValueError("as a number, 2026.10 is 2026.1; put it in quotes, or write 2026-10")
        return name if name is None or isinstance(name, list | dict) else str(name)

    @field_validator("trusted", mode="before")
    @classmethod
    def _names(cls, given: Any) -> Any:
        names = as_list(given)
        return sorted({*map(str, names)}) if isinstance(names, list | tuple | set) else names

    @model_validator(mode="after")
    def _budget_can_be_paid(self) -> Self:
        if self.budget is not None:
            minor_units(self.budget, self.decimals)
        if self.minimum is not None:
            minor_units(self.minimum, self.decimals, "minimum")
        if self.period is None:
            for name in ("minimum", "buyer", "ledger"):
                if getattr(self, name) is not None:
                    raise ValueError(f"payout.{name} needs payout.period; set that too")
        return self

    @property
    def amount(self) -> Decimal:
        """The budget, written with all the digits of the minor unit."""
        return as_amount(minor_units(self.budget or 0, self.decimals), self.decimals)


def paying_method(methods: list[str] | tuple[str, ...], truncation: str) -> str:
    """The valuation method whose values are paid: the first that adds up."""
    if truncation == "tolerance":
        raise InputError(
            "Values with truncation 'tolerance' are biased, so cannot pay; use 'random'."
        )
    for method in methods:
        if method in ("auto", *PAYABLE_METHODS):
            return "tmc" if method == "auto" else method
    raise InputError(
        f"A payout needs unbiased values that add up, which {', '.join(methods) or 'no method'} "
        "cannot give; add tmc to the valuation methods."
    )
