"""What the page needs in order to take verdicts on rows, and to save them as a review file."""

from pathlib import Path, PurePath

import pandas as pd

from dataworth.report.columns import column
from dataworth.report.outputs import Fields, Outputs
from dataworth.tables.export import FORMULA, NUMBER
from dataworth.tables.formats.files import reaches_into
from dataworth.tables.review.labels import ROUNDING
from dataworth.tables.review.verdicts import COLUMNS
from dataworth.tables.table import Table

USUAL_PATH = PurePath("data/review.csv")
_ADDED_BY_THE_RUN = ("status", "reason")


def review_data(outputs: Outputs, suspects: pd.DataFrame, rows: Table) -> Fields:
    """`suspects` has a line for each of `rows`, in their order."""
    dataset, settings = outputs.dataset, outputs.run["settings"]
    lines = pd.DataFrame(columns=COLUMNS) if dataset.review is None else dataset.review
    given = PurePath(settings["cleaning"]["review"] or _free_path(settings["data"]["train"]))
    path = given.with_suffix(".csv")
    return {
        "target": dataset.target,
        "has_ids": settings["data"]["id"] is not None,
        "classes": _classes(outputs),
        "labels": column("", rows.labels),
        "fingerprints": suspects["fingerprint"].tolist(),
        "lines": lines.to_dict("records"),
        "header": [name for name in lines if name not in _ADDED_BY_THE_RUN],
        "columns": COLUMNS,
        "name": path.name,
        "path": path.as_posix(),
        "is_set": settings["cleaning"]["review"] is not None and path == given,
        "rounding": ROUNDING,
        "formula": FORMULA.pattern,
        "number": NUMBER.pattern,
    }


def _free_path(train: str) -> PurePath:
    """In the folder of training files, a review would be read as data."""
    is_taken = reaches_into(Path(train), Path(USUAL_PATH.parent))
    return PurePath(USUAL_PATH.name) if is_taken else USUAL_PATH


def _classes(outputs: Outputs) -> list[str] | None:
    dataset = outputs.dataset
    if dataset.task != "classification":
        return None
    labels = pd.concat([dataset.train.labels, dataset.valid.labels, dataset.test.labels])
    return column("", labels.drop_duplicates().astype(dataset.train.labels.dtype))["texts"]
