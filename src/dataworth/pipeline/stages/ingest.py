"""The ingest stage: the user's files as typed Parquet, which DVC versions."""

from pathlib import Path

from dataworth.base import published
from dataworth.base.words import counted
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.tables.export import write_csv
from dataworth.tables.table import Dataset, write_dataset


def ingest(run: Run, folder: Path) -> Outcome:
    dataset = run.dataset
    write_dataset(dataset, folder / published.DATASET)
    write_csv(dataset.left_out, folder / "left_out.csv")
    if dataset.review is not None:
        write_csv(dataset.review, folder / "reviewed.csv")
    metrics: dict[str, float] = {
        "training_rows": len(dataset.train),
        "rows_left_out": len(dataset.left_out),
    }
    return Outcome(summary=[_summary(dataset)], notes=dataset.notes, metrics=metrics)


def _summary(dataset: Dataset) -> str:
    n_train, n_valid, n_test = len(dataset.train), len(dataset.valid), len(dataset.test)
    inputs = counted(dataset.train.features.shape[1], "input")
    if not dataset.target:
        return f"{n_train + n_valid + n_test:,} rows with no target; {inputs}."
    return (
        f"{n_train:,} training, {n_valid:,} validation and {n_test:,} test rows; {inputs}; "
        f"{dataset.task} of {dataset.target}."
    )
