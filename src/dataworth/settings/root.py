"""All of params.yaml."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from dataworth.base.names import match_column
from dataworth.settings.audit import AuditSettings
from dataworth.settings.base import Section
from dataworth.settings.cleaning import CleaningSettings
from dataworth.settings.data import DataSettings
from dataworth.settings.model import ModelSettings
from dataworth.settings.operations import (
    AlertSettings,
    ComputeSettings,
    OutputSettings,
    ScheduleSettings,
    TrackingSettings,
)
from dataworth.settings.payout import PayoutSettings
from dataworth.settings.source import SourceSettings
from dataworth.settings.valuation import ValuationSettings

RESULT_SECTIONS = ("data", "model", "valuation", "audit", "payout", "cleaning")


class Settings(Section):
    data: DataSettings
    model: ModelSettings = Field(default_factory=ModelSettings)
    valuation: ValuationSettings = Field(default_factory=ValuationSettings)
    audit: AuditSettings = Field(default_factory=AuditSettings)
    payout: PayoutSettings = Field(default_factory=PayoutSettings)
    cleaning: CleaningSettings = Field(default_factory=CleaningSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
    output: OutputSettings = Field(default_factory=OutputSettings)
    tracking: TrackingSettings = Field(default_factory=TrackingSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    source: SourceSettings = Field(default_factory=SourceSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if not self.data.target and not (self.audit.enabled and self.has_own_decisions):
            raise ValueError(
                "The setting data.target is missing; give it in params.yaml or on the command line"
            )
        if not self.data.target and self.valuation.methods:
            raise ValueError(
                "rows cannot be valued without data.target; set it, or valuation.methods=[]"
            )
        if self.audit.repair and self.audit.decision and not self.model.uri:
            raise ValueError("audit.repair needs the model behind audit.decision; set model.uri")
        if self.model.uri and self.valuation.methods:
            raise ValueError(
                "model.uri names a fitted model, which cannot be refitted to value rows; "
                "set valuation.methods=[] to audit it, or use model.name"
            )
        if self.data.embed and self.has_own_decisions:
            raise ValueError(
                "data.embed makes inputs for a model that is trained here; remove it to audit "
                "model.uri or audit.decision"
            )
        if self.schedule.cron and self.schedule.interval:
            raise ValueError("schedule.cron and schedule.interval are both set; keep one")
        return self

    @property
    def has_own_decisions(self) -> bool:
        """Whether there are decisions to audit that need no training, and so no labels."""
        return bool(self.model.uri or self.audit.decision)

    def data_to_read(self) -> DataSettings:
        """The delivery time and logged decisions are never inputs."""
        data, decision = self.data, self.audit.decision
        if decision and data.target and match_column(decision, [data.target]):
            decision = None
        withheld = [name for name in (self.payout.delivered, decision) if name]
        changes: dict[str, Any] = {
            "exclude": data.exclude + [name for name in withheld if name not in data.exclude],
            "types": data.types | ({decision: "text"} if decision else {}),
        }
        if not (data.landmark or decision):
            # The header is then found by this name.
            changes["keep"] = self.audit.protected[:1]
        return data.model_copy(update=changes)

    @property
    def ledger_folder(self) -> Path:
        return self.payout.ledger or self.output.folder / "ledger"

    def deciding_results(self) -> dict[str, Any]:
        """The sections that results depend on, as JSON."""
        return self.model_dump(mode="json", include=set(RESULT_SECTIONS))


def flatten(sections: dict[str, dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Pairs such as ("valuation.seed", 0)."""
    for name, section in sections.items():
        yield from ((f"{name}.{key}", value) for key, value in section.items())
