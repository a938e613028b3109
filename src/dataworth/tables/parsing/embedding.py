"""Sets up the columns that `data.embed` names. Nothing is embedded yet."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.names import match_column
from dataworth.embedding.column import Embedding
from dataworth.embedding.model import find_model
from dataworth.embedding.recipe import read_recipe
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.parsing.images import names_images, read_images
from dataworth.tables.table import PATH_OF, Table


def set_up_embeddings(
    tables: dict[str, Table],
    files: dict[str, list[RawFile]],
    paths: Mapping[str, Path | None],
    settings: DataSettings,
) -> tuple[dict[str, Table], dict[str, Embedding], dict[str, pd.Series]]:
    """The tables with hashes for images; the embeddings; and by split, why rows cannot be used."""
    tables, embeddings, train = dict(tables), {}, next(iter(tables.values()))
    faults: dict[str, pd.Series] = {}
    for column, model in sorted(settings.embed.items()):
        name = _input_called(column, train)
        of_images = names_images(train.features[name])
        embeddings[name] = Embedding(replace(find_model(model), of_images=of_images))
        read_recipe(embeddings[name].model)
        for split, path in paths.items():
            if of_images and path and (table := tables.get(split)):
                images = read_images(name, table.features[name], files[split], path, settings)
                tables[split] = _with_hashes(table, name, images.hashes)
                embeddings[name].files.update(images.files)
                faults[split] = faults.get(split, images.faults).fillna(images.faults)
    return tables, embeddings, faults


def _input_called(column: str, train: Table) -> str:
    if (name := match_column(column, train.features.columns)) is None:
        raise InputError(
            f"data.embed names {column!r}, which is no input of the model; give it one role."
        )
    if train.features[name].isna().all():
        raise InputError(
            f"Column {name!r} is empty in the training rows; take it out of data.embed."
        )
    if (own := PATH_OF.format(name)) in [*train.features, *train.withheld]:
        raise InputError(
            f"The name {own!r} is needed for the paths in {name!r}; rename that column."
        )
    return name


def _with_hashes(table: Table, name: str, hashes: pd.Series) -> Table:
    withheld = table.withheld.assign(**{PATH_OF.format(name): table.features[name]})
    features = table.features.assign(**{name: hashes})
    return replace(table, features=features, withheld=withheld.sort_index(axis="columns"))
