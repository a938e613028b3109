"""Typed tables, and how they are stored."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.names import find_column
from dataworth.embedding.column import Embedding
from dataworth.embedding.model import EmbeddingModel
from dataworth.tables.identity import row_hashes
from dataworth.tables.task import Task

FORMAT_VERSION = 1
NO_PROVIDER = "(no provider)"
SPLITS = ("train", "valid", "test")
UNLABELLED = "unlabelled"
DROPPED_BY_REVIEW = "dropped by the review"
PATH_OF = "{} (file)"  # the withheld column that has the paths, where an input has images' hashes
WORDS = {"train": "training", "valid": "validation", "test": "test"}
_SOMETIMES = (UNLABELLED, "delivered")
_DESCRIPTION = ("target", "task", "sha256", "valid_given", "notes", "files", "header", "test_given")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in the order of their content's hash, and columns in the order of their names."""

    features: pd.DataFrame
    labels: pd.Series
    row_ids: pd.Series
    providers: pd.Series | None
    withheld: pd.DataFrame  # columns that the model never sees
    position: np.ndarray  # its argsort gives the order of the input files
    weights: np.ndarray | None = None  # from data.weight; only rows of the training files have them

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Any) -> "Table":
        """The rows at these positions, or under this mask."""
        rows = np.arange(len(self))[rows]

        def taken(part: Any) -> Any:
            return None if part is None else part.iloc[rows].reset_index(drop=True)

        return Table(
            features=taken(self.features),
            labels=taken(self.labels),
            row_ids=taken(self.row_ids),
            providers=taken(self.providers),
            withheld=taken(self.withheld),
            position=self.position[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def hashes(self) -> np.ndarray:
        """A uint64 a row, of its inputs and its label."""
        labels = row_hashes(self.labels.to_frame("label"))
        return pd.util.hash_array(row_hashes(self.features)) ^ labels

    def column(self, name: str) -> pd.Series:
        """An input or a withheld column, in any letter case."""
        name = find_column(name, [*self.features.columns, *self.withheld.columns])
        return self.features[name] if name in self.features else self.withheld[name]

    def listed(self, mask: np.ndarray, split: str, reason: str) -> pd.DataFrame:
        """The lines of `Dataset.left_out` for the rows under this mask, in the files' order."""
        rows = self.take(np.flatnonzero(mask)[np.argsort(self.position[mask])])
        names = {"row_id": rows.row_ids, "provider": rows.providers}
        return pd.DataFrame(names | {"split": split, "reason": reason}, dtype="str")

    def to_frame(self) -> pd.DataFrame:
        """Everything in one frame. Prefixes keep users' column names apart from ours."""
        own = {
            "row_id": self.row_ids,
            "provider": self.providers,
            "label": self.labels,
            "weight": self.weights,
        }
        return pd.concat(
            [
                pd.DataFrame({name: part for name, part in own.items() if part is not None}),
                self.features.add_prefix("input."),
                self.withheld.add_prefix("withheld."),
            ],
            axis="columns",
        )


def joined(*tables: Table) -> Table:
    """The rows of each in turn. Where only some have weights, the others weigh 1."""
    tables = (tables[0], *filter(len, tables[1:]))

    def stacked(part: str) -> Any:
        return pd.concat([getattr(table, part) for table in tables], ignore_index=True)

    starts = np.cumsum([0, *(table.position.max(initial=-1) + 1 for table in tables)])
    weights = [np.ones(len(one)) if one.weights is None else one.weights for one in tables]
    return Table(
        features=stacked("features"),
        labels=stacked("labels").rename(tables[0].labels.name),
        row_ids=stacked("row_ids"),
        providers=None if tables[0].providers is None else stacked("providers"),
        withheld=stacked("withheld"),
        position=np.concatenate(
            [one.position + at for one, at in zip(tables, starts, strict=False)]
        ),
        weights=None if tables[0].weights is None else np.concatenate(weights),
    )


@dataclass(frozen=True, eq=False)
class Dataset:
    """A run's rows, as `load_dataset` returns them.

    Attributes
    ----------
    train, valid, test : Table
        `test` has no rows when only validation rows were given.
    target : str
        The name of the column to predict. It is "" if no row has a label, and then none is split
        off.
    task : {"classification", "regression"}
    sha256 : str
        A hash of the content, whatever the order of rows, columns and files.
    valid_given : bool
        False if the validation rows were split off.
    notes : list of str
        Sentences for the user: every decision taken on their data.
    files : dict
        The SHA-256 of each file that was read.
    left_out : DataFrame
        The `row_id`, `provider`, `split` and `reason` of each row that is not used.
    header : list of str
        The training files' columns, in their order.
    test_given : bool
        False if the test rows were split off.
    unlabelled : Table or None
        The rows without a label, which are audited and otherwise left out.
    review : DataFrame or None
        The verdicts of `cleaning.review`, as in reviewed.csv. `train` has them applied.
    delivered : Table or None
        The training rows before the review, if it changed any.
    delivered_sha256 : str or None
        The `sha256` of the dataset with those.
    embeddings : dict
        For each column that `data.embed` names, its model and its vectors.
    """

    train: Table
    valid: Table
    test: Table
    target: str
    task: Task
    sha256: str
    valid_given: bool
    notes: list[str]
    files: dict[str, str]
    left_out: pd.DataFrame
    header: list[str] = field(default_factory=list)
    test_given: bool = False
    unlabelled: Table | None = None
    review: pd.DataFrame | None = None
    delivered: Table | None = None
    delivered_sha256: str | None = None
    embeddings: dict[str, Embedding] = field(default_factory=dict)

    def as_delivered(self) -> "Dataset":
        """Without the review's changes. It is this very dataset if there are none."""
        if self.delivered is None or self.delivered_sha256 is None:
            return self
        left_out = self.left_out[self.left_out["reason"] != DROPPED_BY_REVIEW]
        before = replace(self, train=self.delivered, sha256=self.delivered_sha256)
        return replace(
            before, left_out=left_out, review=None, delivered=None, delivered_sha256=None
        )

    def in_file_order(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns as the user's files have them, after any that those lack."""
        places = pd.Index(self.header).get_indexer(frame.columns)
        return frame.iloc[:, np.argsort(places, kind="stable")]


def write_dataset(dataset: Dataset, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for split in (*SPLITS, *(name for name in _SOMETIMES if getattr(dataset, name))):
        write_table(getattr(dataset, split), folder / f"{split}.parquet")
    dataset.left_out.to_parquet(folder / "left_out.parquet", index=False)
    description = {"format": FORMAT_VERSION} | {key: getattr(dataset, key) for key in _DESCRIPTION}
    if dataset.delivered:
        description["delivered_sha256"] = dataset.delivered_sha256
    if dataset.review is not None:
        dataset.review.to_parquet(folder / "review.parquet", index=False)
    if dataset.embeddings:
        description["embedded"] = {
            name: asdict(embedding.model) for name, embedding in dataset.embeddings.items()
        }
    (folder / "dataset.json").write_text(json.dumps(description, indent=2) + "\n")


def read_dataset(folder: Path) -> Dataset:
    description = json.loads((folder / "dataset.json").read_text())
    if description.pop("format") != FORMAT_VERSION:
        raise InputError(f"{folder} was written by another version of dataworth; run it again.")
    if (folder / "review.parquet").exists():
        description["review"] = pd.read_parquet(folder / "review.parquet")
    stored = (*SPLITS, *(name for name in _SOMETIMES if (folder / f"{name}.parquet").exists()))
    description["embeddings"] = {
        name: Embedding(EmbeddingModel(**model))
        for name, model in description.pop("embedded", {}).items()
    }
    tables = {s: read_table(folder / f"{s}.parquet", description["target"]) for s in stored}
    return Dataset(**(description | tables), left_out=pd.read_parquet(folder / "left_out.parquet"))


def write_table(table: Table, path: Path) -> None:
    frame = table.to_frame().join(pd.Series(table.position, name="position"))
    frame.to_parquet(path, index=False)


def read_table(path: Path, target: str) -> Table:
    frame = pd.read_parquet(path)

    def under(prefix: str) -> pd.DataFrame:
        part = frame.loc[:, frame.columns.str.startswith(prefix)]
        return part.set_axis(part.columns.str.removeprefix(prefix), axis="columns")

    return Table(
        features=under("input."),
        labels=frame["label"].rename(target),
        row_ids=frame["row_id"],
        providers=frame.get("provider"),
        withheld=under("withheld."),
        position=frame["position"].to_numpy(),
        weights=frame["weight"].to_numpy() if "weight" in frame else None,
    )
