"""The embedded columns of a dataset: their cells, their encodings, and their stored vectors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dataworth.base import published
from dataworth.embedding.column import Embedding
from dataworth.tables.pretrained import Pretrained, components
from dataworth.tables.table import PATH_OF, Dataset, Table

COMPONENTS = 64
# Validation rows decide the components. Training rows make up the number if they are too few.
FEWEST_TO_FIT, MOST_TO_FIT = 4 * COMPONENTS, 5_000


def cells_of(name: str, *tables: Table) -> list[str]:
    """The distinct cells of a column, in the tables' order."""
    return pd.concat([table.features[name] for table in tables]).dropna().unique().tolist()


def all_tables(dataset: Dataset) -> list[Table]:
    splits = dataset.valid, dataset.as_delivered().train, dataset.test, dataset.unlabelled
    return [table for table in splits if table]


def encodings_of(dataset: Dataset, *further: Table, width: int = COMPONENTS) -> dict[str, Any]:
    """The encoding of each embedded column. It knows the cells of the dataset and `further`."""
    encodings = {}
    for name, embedding in dataset.embeddings.items():
        cells = cells_of(name, *all_tables(dataset), dataset.train, *further)
        count = np.clip(dataset.valid.features[name].nunique(), FEWEST_TO_FIT, MOST_TO_FIT)
        encodings[name] = Pretrained.fit(embedding, cells[:count], cells, width)
    return encodings


def as_numbers(dataset: Dataset, *tables: Table) -> Iterator[pd.DataFrame]:
    """Each table's inputs, with the components of an embedded column in its place.

    They are for learners that are fitted once, and so can afford more than the valued model.
    """
    encodings = encodings_of(dataset, *tables, width=2 * COMPONENTS)
    for table in tables:
        features = table.features
        for name, encoding in encodings.items():
            numbers = pd.DataFrame(components(encoding, features[name]))
            numbers = numbers.add_prefix(f"{name}[").add_suffix("]")
            features = features.drop(columns=name).join(numbers)
        yield features


def with_paths(table: Table) -> Table:
    """The table as its files had it: with the paths of images, and not their hashes."""
    own = {name: PATH_OF.format(name) for name in table.features}
    own = {name: paths for name, paths in own.items() if paths in table.withheld}
    features = table.features.assign(**{name: table.withheld[own[name]] for name in own})
    return replace(table, features=features, withheld=table.withheld.drop(columns=own.values()))


class _StandIn(Embedding):
    def vectors(self, cells: Iterable[str]) -> np.ndarray:
        return np.random.default_rng(0).normal(size=(len(list(cells)), COMPONENTS))


def with_stand_ins(dataset: Dataset) -> Dataset:
    """Random vectors, for the checks and forecasts that come before the slow real ones."""
    stand_ins = {name: _StandIn(embedding.model) for name, embedding in dataset.embeddings.items()}
    return replace(dataset, embeddings=dict(stand_ins))


def write_vectors(dataset: Dataset, folder: Path) -> None:
    """A line for each row and embedded column, unless the cell is empty."""
    parts = []
    for name, embedding in dataset.embeddings.items():
        for table in all_tables(dataset):
            cells = table.features[name].dropna()
            part = {
                "row_id": pa.array(table.row_ids[cells.index], pa.string()),
                "column": pa.repeat(name, len(cells)),
                "sha256": pa.array(map(embedding.key, cells), pa.string()),
                "vector": pa.array(
                    [embedding.known[c] for c in cells], pa.large_list(pa.float32())
                ),
            }
            parts.append(pa.table(part))
    pq.write_table(
        pa.concat_tables(parts), folder / published.EMBEDDINGS, use_dictionary=["column"]
    )


def load_vectors(dataset: Dataset, folder: Path) -> None:
    """Make the vectors that `write_vectors` left in the folder known, unless they are already."""
    for name, embedding in dataset.embeddings.items():
        wanted = [c for c in cells_of(name, *all_tables(dataset)) if c not in embedding.known]
        if wanted and (folder / published.EMBEDDINGS).is_file():
            stored = pd.read_parquet(
                folder / published.EMBEDDINGS, filters=[("column", "==", name)]
            )
            vectors = dict(zip(stored["sha256"], stored["vector"], strict=True))
            keys = {cell: embedding.key(cell) for cell in wanted}
            embedding.known.update({c: vectors[key] for c, key in keys.items() if key in vectors})
