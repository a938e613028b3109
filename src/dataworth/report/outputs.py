"""A run's files, read back. The report knows nothing that they do not hold."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from dataworth.audit.records import AuditRecord
from dataworth.base import published
from dataworth.base.methods import METHODS, method_name, with_caveat
from dataworth.base.records import Record
from dataworth.cleaning.records import CleaningRecord
from dataworth.market.records import PayoutRecord
from dataworth.report.changes_record import Changes
from dataworth.tables.table import Dataset, read_dataset

Fields = dict[str, Any]  # of a JSON object, or for a template


@dataclass(frozen=True)
class Outputs:
    """A stage that did not run is None."""

    run: Fields
    dataset: Dataset
    metrics: Fields
    values: pd.DataFrame
    providers: pd.DataFrame
    convergence: pd.DataFrame
    suspects: pd.DataFrame | None
    thumbnails: pd.DataFrame | None
    curves: pd.DataFrame | None
    cleaning: CleaningRecord | None
    payout: PayoutRecord | None
    audit: AuditRecord | None
    changes: Changes | None
    history: pd.DataFrame | None = None

    @property
    def methods(self) -> list[str]:
        """In the user's order, with what `auto` chose in its place. The first leads the report."""
        return [name for name in self.metrics if name in METHODS]

    def label(self, method: str) -> str:
        """The method's name, with any words that must stand beside its values."""
        state = self.metrics[method]["converged"], self.metrics[method]["precision"]
        return with_caveat(method_name(method), method, *state)

    @property
    def row_methods(self) -> list[str]:
        """None of them, if whole providers were the players."""
        return self.methods if self.values["row_id"].notna().all() else []


def read_outputs(folder: Path) -> Outputs:
    def record(name: str) -> Any:
        path = folder / name
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def table(name: str) -> Any:
        read = pd.read_csv if name.endswith(".csv") else pd.read_parquet
        return read(folder / name) if (folder / name).exists() else None

    def typed(name: str, kind: type[Record]) -> Any:
        return (found := record(name)) and kind.model_validate(found)

    return Outputs(
        run=record(published.RUN),
        dataset=read_dataset(folder / published.DATASET),
        metrics=record(published.METRICS),
        values=table(published.VALUES),
        providers=table(published.PROVIDERS),
        convergence=table(published.CONVERGENCE),
        suspects=table(published.SUSPECTS),
        thumbnails=table(published.THUMBNAILS),
        curves=table(published.CURVES),
        cleaning=typed(published.CLEANING, CleaningRecord),
        payout=typed(published.PAYOUT, PayoutRecord),
        audit=typed(published.AUDIT, AuditRecord),
        changes=typed(published.CHANGES, Changes),
        history=table(published.HISTORY),
    )
