"""What payout.json and an entry of the ledger hold, as typed records."""

from decimal import MAX_PREC, Decimal, localcontext
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer, computed_field

from dataworth.base.files import FORMAT
from dataworth.base.records import Record

# Written as text, so that it keeps every digit, and never with an exponent.
Amount = Annotated[
    Decimal, PlainSerializer(lambda amount: f"{amount:f}", return_type=str, when_used="json")
]
Suspicion = Literal["invented", "relabelled"]


class Evidence(Record):
    """Why only `counted` of the `rows` of these `providers` count.

    `signs` are sentences. `sources` are other providers whose rows these seem to be made from.
    """

    finding: Suspicion
    providers: list[str]
    rows: int
    counted: int
    signs: list[str]
    sources: list[str]


class ProviderRecord(Record):
    """One line of payouts.csv. `amount` is to be paid now, and the intervals are of `earned`.

    Those two differ only by what is carried in from earlier periods, and out to later ones.
    """

    provider: str
    value: float
    amount: Amount
    amount_low: Amount
    amount_high: Amount
    redraw_low: Amount | None = None
    redraw_high: Amount | None = None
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
    carried_in: Amount = Decimal(0)
    carried_out: Amount = Decimal(0)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def earned(self) -> Amount:
        with localcontext(prec=MAX_PREC):
            return self.amount + self.carried_out - self.carried_in


class PayoutRecord(Record):
    """`providers` is in order of rank, and empty if the payout is withheld for a `reason`."""

    format: int = FORMAT
    payout_id: str
    status: Literal["paid", "withheld"]
    reason: str | None
    budget: Amount
    currency: str
    period: str | None = None
    buyer: str | None = None
    minimum: Amount | None = None
    draft: bool = False
    method: str
    players: Literal["rows", "providers"]
    tolerance: float
    margin: float
    redraw_margin: float | None = None
    forgiven: float
    forgiven_share: float
    forgiven_accounts: dict[str, float]
    notes: list[str]
    evidence: list[Evidence] = Field([])
    providers: list[ProviderRecord]


class Line(Record):
    """`carried_in` + `earned` = `paid` + `carried_out`."""

    provider: str
    carried_in: Amount
    earned: Amount
    paid: Amount
    carried_out: Amount


class Entry(Record):
    """One buyer's payout for one period.

    `previous` is the hash of the entry before it, and `files` has the hashes of those beside it.
    """

    format: int = FORMAT
    period: str
    buyer: str | None
    payout_id: str
    budget: Amount
    currency: str
    decimals: int
    minimum: Amount | None
    previous: str | None
    lines: list[Line]
    files: dict[str, str]
