"""The models and vectors of a finished run, for the commands that come after it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dataworth.base import published
from dataworth.base.files import read_record
from dataworth.base.names import match_column
from dataworth.compute.engine import local_engine
from dataworth.settings.root import Settings
from dataworth.tables.embedded import all_tables, cells_of, load_vectors
from dataworth.tables.table import Dataset

# Of a vector's length. Another processor, or a GPU, rounds otherwise.
ROUNDING = 0.01


def with_recorded_revisions(settings: Settings, out: Path) -> Settings:
    """The hub may have a later revision of a model by now."""
    if not settings.data.embed:
        return settings
    recorded = (read_record(out / published.DATASET / "dataset.json") or {}).get("embedded", {})
    embed = dict(settings.data.embed)
    for column, name in embed.items():
        if (model := recorded.get(match_column(column, recorded))) and not model["local"]:
            embed[column] = f"{name.partition('@')[0]}@{model['revision']}"
    return settings.model_copy(update={"data": settings.data.model_copy(update={"embed": embed})})


def with_stored_vectors(dataset: Dataset, settings: Settings) -> Dataset:
    """The stored dataset, whose models are those that the settings name from the current folder."""
    embeddings = {}
    for column, name in settings.data.embed.items():
        own = match_column(column, dataset.embeddings) or column
        model = dataset.embeddings[own].model
        model = replace(model, name=name if model.local else name.partition("@")[0])
        store = settings.output.store_folder
        embeddings[own] = replace(dataset.embeddings[own], model=model, known={}, store=store)
    dataset = replace(dataset, embeddings=embeddings)
    load_vectors(dataset, settings.output.folder)
    return dataset


def count_wrong_vectors(stored: Dataset) -> int:
    """Embed every cell again, and count those whose stored vector is another."""
    wrong = 0
    for name, embedding in stored.embeddings.items():
        cells, again = cells_of(name, *all_tables(stored)), replace(embedding, known={}, store=None)
        again.fill(cells, local_engine(-1))
        for cell in cells:
            right = again.known[cell]
            found = embedding.known.setdefault(cell, right)
            close = found.shape == right.shape and (
                np.linalg.norm(found - right) <= ROUNDING * np.linalg.norm(right)
            )
            wrong += not close
    return wrong
