"""What a comparison needs of one run's outputs, whichever release wrote them."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from dataworth.audit.records import AuditRecord, Use
from dataworth.base import published
from dataworth.base.records import Record
from dataworth.market.records import PayoutRecord
from dataworth.pipeline.outputs import read_output
from dataworth.settings.root import RESULT_SECTIONS, Settings, flatten
from dataworth.tables.identity import row_hashes
from dataworth.tables.table import SPLITS, Dataset, Table, read_dataset


class RunRecord(Record):
    """Of run.json. `settings` are by section, and may hold what this release no longer knows."""

    fingerprint: str
    settings: dict[str, dict[str, Any]]


class Scores(Record):
    """The model's, in metrics.json."""

    metric: str | None
    valid_score: float | None
    test_score: float | None


@dataclass(frozen=True)
class Snapshot:
    """`rows` has the `id`, `split`, `inputs` and `content` of each row of the training files."""

    settings: dict[str, Any]
    rows: pd.DataFrame
    validation: frozenset[str]
    scores: dict[str, float | None]
    values: pd.DataFrame
    providers: pd.DataFrame
    amounts: dict[str, Decimal]
    violations: dict[tuple[str, ...], Use]

    @property
    def has_ids(self) -> bool:
        return bool(self.settings["data.id"])

    @property
    def values_rows(self) -> bool:
        return self.settings["valuation.players"] == "rows"


def read_run(folder: Path) -> RunRecord:
    return RunRecord.model_validate(read_output(folder / published.RUN))


def read_snapshot(folder: Path) -> Snapshot:
    dataset = read_dataset(folder / published.DATASET)
    scores = Scores.model_validate(read_output(folder / published.METRICS)["model"])
    payout, audit = (read_output(folder / name) for name in (published.PAYOUT, published.AUDIT))
    paid = PayoutRecord.model_validate(payout).providers if payout else []
    violations = AuditRecord.model_validate(audit).violations if audit else []
    return Snapshot(
        settings=_with_defaults(read_run(folder)) | _revisions(dataset),
        rows=_delivered_rows(dataset),
        validation=frozenset(_contents(dataset.valid)),
        scores={
            f"{scores.metric} on validation rows": scores.valid_score,
            f"{scores.metric} on test rows": scores.test_score,
        },
        values=pd.read_parquet(folder / published.VALUES).set_index("row_id"),
        providers=pd.read_parquet(folder / published.PROVIDERS).set_index("provider"),
        amounts={one.provider: one.amount for one in paid},
        violations={(one.kind, one.protected, *sorted(one.inputs)): one for one in violations},
    )


def _with_defaults(run: RunRecord) -> dict[str, Any]:
    """For the settings that the run's release did not have."""
    recorded = dict(flatten({name: run.settings[name] for name in RESULT_SECTIONS}))
    least = Settings.model_validate({"data": {"train": "", "target": "any"}})
    return dict(flatten(least.deciding_results())) | recorded


def _revisions(dataset: Dataset) -> dict[str, str]:
    """A model's name may stand for other weights than before, which moves every value."""
    return {
        f"data.embed.{name} (revision)": embedding.model.revision[:12]
        for name, embedding in dataset.embeddings.items()
    }


def _contents(table: Table) -> pd.Series:
    cells = [table.features, table.withheld, table.labels.rename(" label")]
    if table.providers is not None:
        cells.append(table.providers.rename(" provider"))
    if table.weights is not None:
        cells.append(pd.Series(table.weights, name=" weight"))
    return pd.Series(row_hashes(pd.concat(cells, axis=1))).astype(str)


def _delivered_rows(dataset: Dataset) -> pd.DataFrame:
    """The rows of the training files, whichever split they fell into."""
    splits = SPLITS[:1] if dataset.valid_given else SPLITS[: 3 - dataset.test_given]
    parts = []
    for split in splits:
        table = getattr(dataset, split)
        hashes = {"inputs": row_hashes(table.features).astype(str), "content": _contents(table)}
        parts.append(pd.DataFrame({"id": table.row_ids, "split": split, **hashes}))
    return pd.concat(parts, ignore_index=True).drop_duplicates("id").sort_values("id")
