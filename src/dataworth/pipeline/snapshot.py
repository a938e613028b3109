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
    """`rows` describes each row of the training files, and `validation` each validation row.

    Each has its `id`, that id after its provider's name as `full_id`, its `split`, and three
    hashes: of its `inputs`, of those and its label as `example`, and of all cells as `content`.
    """

    settings: dict[str, Any]
    rows: pd.DataFrame
    validation: pd.DataFrame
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
        validation=_described(run.dataset, "valid"),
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


def _rows_of_training_files(dataset: Dataset) -> pd.DataFrame:
    """Whichever split they fell into."""
    splits = ["train"]
    if not dataset.valid_given:
        splits += ["valid"] if dataset.test_given else ["valid", "test"]
    rows = pd.concat([_described(dataset, split) for split in splits], ignore_index=True)
    return rows.drop_duplicates("id").sort_values("id")


def _described(dataset: Dataset, split: str) -> pd.DataFrame:
    table: Table = getattr(dataset, split)
    cells = [table.features, table.withheld, table.labels.rename(" label")]
    if table.providers is not None:
        cells.append(table.providers.rename(" provider"))
    if table.weights is not None:
        cells.append(pd.Series(table.weights, name=" weight"))
    hashes = {
        "inputs": row_hashes(table.features),
        "example": table.hashes(),
        "content": row_hashes(pd.concat(cells, axis=1)),
    }
    # As text, since the gaps of an outer join would turn them into floats.
    described = pd.DataFrame(hashes).astype(str)
    return described.assign(id=table.row_ids, full_id=_full_ids(table), split=split)


def _full_ids(table: Table) -> pd.Series:
    """An id gains its provider's name once another provider uses it too. This form stays."""
    if table.providers is None:
        return table.row_ids
    named = zip(table.providers, table.row_ids, strict=True)
    return pd.Series([f"{name}:{one.removeprefix(f'{name}:')}" for name, one in named], dtype=str)
