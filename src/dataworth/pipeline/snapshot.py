"""What a comparison needs of one run's outputs, whichever release wrote them."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pandas as pd

from dataworth.audit.records import AuditRecord, Use
from dataworth.base.records import Record
from dataworth.market.records import PayoutRecord
from dataworth.pipeline.run_files import RunFiles
from dataworth.settings.root import RESULT_SECTIONS, Settings, flatten
from dataworth.tables.identity import row_hashes
from dataworth.tables.table import Dataset, Table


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


def take_snapshot(run: RunFiles) -> Snapshot:
    scores = Scores.model_validate(run.metrics["model"])
    paid = PayoutRecord.model_validate(run.payout).providers if run.payout else []
    violations = AuditRecord.model_validate(run.audit).violations if run.audit else []
    return Snapshot(
        settings=_with_defaults(run.record["settings"]) | _revisions(run.dataset),
        rows=_rows_of_training_files(run.dataset),
        validation=frozenset(_contents(run.dataset.valid)),
        scores={
            f"{scores.metric} on validation rows": scores.valid_score,
            f"{scores.metric} on test rows": scores.test_score,
        },
        values=run.values.set_index("row_id"),
        providers=run.providers,
        amounts={one.provider: one.amount for one in paid},
        violations={(one.kind, one.protected, *sorted(one.inputs)): one for one in violations},
    )


def _with_defaults(sections: dict[str, Any]) -> dict[str, Any]:
    """A run's settings by key, with the default of each that its release did not have."""
    recorded = dict(flatten({name: sections[name] for name in RESULT_SECTIONS}))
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


def _rows_of_training_files(dataset: Dataset) -> pd.DataFrame:
    """Whichever split they fell into."""
    splits = ["train"]
    if not dataset.valid_given:
        splits += ["valid"] if dataset.test_given else ["valid", "test"]
    parts = []
    for split in splits:
        table = getattr(dataset, split)
        hashes = {"inputs": row_hashes(table.features).astype(str), "content": _contents(table)}
        parts.append(pd.DataFrame({"id": table.row_ids, "split": split, **hashes}))
    return pd.concat(parts, ignore_index=True).drop_duplicates("id").sort_values("id")
