"""Every row of a dataset, as the people and the donors of an audit."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dataworth.audit.groups import protected_groups
from dataworth.base.errors import InputError
from dataworth.base.names import find_column
from dataworth.base.words import quoted
from dataworth.settings.audit import AuditSettings
from dataworth.tables.embedded import encodings_of
from dataworth.tables.table import PATH_OF, Dataset


@dataclass(frozen=True)
class Population:
    """Training, validation, test and unlabelled rows, in that order.

    `columns` includes withheld ones. `labels` is missing where a row has none, and `file_order`
    lists the rows as the user's files do. `embedded` has the encoding of each embedded column.
    """

    columns: pd.DataFrame
    features: list[str]
    row_ids: pd.Series
    labels: pd.Series
    target: str
    file_order: np.ndarray
    groups: dict[str, pd.Categorical]
    valid: slice
    test: slice
    embedded: dict[str, Any]

    def as_given(self, column: pd.Series) -> pd.Series:
        """For showing: the paths of images, in place of their hashes."""
        return self.columns.get(PATH_OF.format(column.name), column)

    def find(self, row_id: str) -> int:
        matches = np.flatnonzero(self.row_ids == row_id)
        if not len(matches):
            examples = quoted(self.row_ids[:3])
            raise InputError(f"No row has the id {row_id!r}: ids look like {examples}.")
        return int(matches[0])


def gather(dataset: Dataset, settings: AuditSettings) -> tuple[Population, AuditSettings]:
    """Also gives the settings back with each column's name spelt as the data spells it."""
    splits = dataset.train, dataset.valid, dataset.test, dataset.unlabelled
    tables = [table for table in splits if table]
    # Rows that were split off have their place in the training files.
    files = (0, dataset.valid_given, 2 * dataset.test_given, 0)
    file = np.repeat(files, [len(table or ()) for table in splits])
    parts = [table.features.join(table.withheld) for table in tables]
    columns = pd.concat(parts, ignore_index=True)
    settings = _respell(settings, list(columns), dataset.target)
    n_train, n_valid = len(dataset.train), len(dataset.valid)
    population = Population(
        columns=columns,
        features=list(dataset.train.features),
        row_ids=pd.concat([table.row_ids for table in tables], ignore_index=True),
        labels=pd.concat([table.labels.astype(object) for table in tables], ignore_index=True),
        target=dataset.target,
        file_order=np.lexsort((np.concatenate([table.position for table in tables]), file)),
        groups={
            name: protected_groups(columns[name], settings.bands.get(name))
            for name in settings.protected
        },
        valid=slice(n_train, n_train + n_valid),
        test=slice(n_train + n_valid, n_train + n_valid + len(dataset.test)),
        embedded=encodings_of(dataset),
    )
    return population, settings


def _respell(settings: AuditSettings, columns: list[str], target: str) -> AuditSettings:
    spell = partial(find_column, columns=columns, place="the data to audit")
    values = settings.model_dump()
    values["protected"] = list(dict.fromkeys(map(spell, settings.protected)))
    values["bands"] = {spell(name): cuts for name, cuts in settings.bands.items()}
    values["wording"] = {spell(name): words for name, words in settings.wording.items()}
    if settings.decision:
        values["decision"] = spell(settings.decision, columns=[*columns, target])
    for rule in values["exceptions"]:
        rule.update({key: list(map(spell, rule[key])) for key in ("inputs", "protected")})
    if settings.gap:
        values["gap"]["protected"] = spell(settings.gap.protected)
    return AuditSettings.model_validate(values)
