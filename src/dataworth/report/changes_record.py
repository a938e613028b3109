"""What changes.json holds, as typed records. A field with a default is absent from older files."""

from typing import Generic, TypeVar

from pydantic import Field, JsonValue

from dataworth.audit.records import Use
from dataworth.base.files import FORMAT
from dataworth.base.records import Record
from dataworth.market.records import Amount

T = TypeVar("T")


class Difference(Record, Generic[T]):
    """A side is None where that run had no such thing."""

    before: T | None
    after: T | None


class Rows(Record):
    """Ids, which are those of the new run unless the row was removed."""

    added: list[str]
    removed: list[str]
    edited: list[str]


class SplitChange(Difference[str]):
    row_id: str


class RowMove(Difference[float]):
    row_id: str


class ProviderMove(Difference[float]):
    provider: str


class ProviderValue(ProviderMove):
    """`moved` says that the two differ by more than noise, and by enough to matter."""

    moved: bool


class AmountChange(Difference[Amount]):
    provider: str


class Changes(Record):
    """`moved` and `providers` are by method, with the largest change first."""

    format: int = FORMAT
    summary: list[str] = Field([])
    rows: Rows
    changed_split: list[SplitChange] = Field([])
    validation_changed: bool
    settings: dict[str, Difference[JsonValue]]
    scores: dict[str, Difference[float]]
    moved: dict[str, list[RowMove | ProviderMove]]
    providers: dict[str, list[ProviderValue]] = Field({})
    amounts: list[AmountChange]
    new_violations: list[Use]
