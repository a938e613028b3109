"""What payout.json holds, as typed records."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import PlainSerializer

from dataworth.base.files import FORMAT
from dataworth.base.records import Record

# Written as text, so that it keeps every digit, and never with an exponent.
Amount = Annotated[Decimal, PlainSerializer("{:f}".format, return_type=str, when_used="json")]


class ProviderRecord(Record):
    """One line of payouts.csv."""

    provider: str
    value: float
    amount: Amount
    amount_low: Amount
    amount_high: Amount
    share: float
    rank: int
    value_stderr: float
    forgiven: float
    rows: int
    copies: int
    shared: int
    left_out: int
    reason: str
    statement: str
    payout_id: str


class PayoutRecord(Record):
    """`providers` is in order of rank, and empty if the payout is withheld for a `reason`."""

    format: int = FORMAT
    payout_id: str
    status: Literal["paid", "withheld"]
    reason: str | None
    budget: Amount
    currency: str
    method: str
    players: Literal["rows", "providers"]
    tolerance: float
    margin: float
    forgiven: float
    forgiven_share: float
    forgiven_accounts: dict[str, float]
    notes: list[str]
    providers: list[ProviderRecord]
