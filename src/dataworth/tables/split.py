"""Validation and test rows, split off by seed."""

import numpy as np
import pandas as pd

from dataworth.errors import InputError
from dataworth.tables.identity import row_hashes
from dataworth.tables.table import Table
from dataworth.tables.task import Task

HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_ROWS = 2_000
MIN_ROWS = 10


def split_off(table: Table, task: Task, n_parts: int, seed: int) -> list[Table]:
    """The rows that remain, then `n_parts` held-out tables with the same mix of labels."""
    if len(table) < MIN_ROWS:
        raise InputError(
            f"Validation rows cannot be split off only {len(table)} rows; "
            f"give at least {MIN_ROWS}, or set data.valid."
        )
    rng = np.random.default_rng(seed)
    units = _units(table)
    first_rows = np.unique(units, return_index=True)[1]
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT_ROWS / len(table))

    # Units are lined up by label and drawn at even steps, so every class gets its share.
    labels = table.labels.to_numpy()[first_rows]
    strata = labels if task == "regression" else pd.factorize(labels)[0]
    line = np.lexsort((rng.random(len(first_rows)), strata))
    n_drawn = max(round(share * len(line)), 2) * n_parts
    drawn = line[((np.arange(n_drawn) + rng.random()) * len(line) / n_drawn).astype(int)]
    part_of_unit = np.zeros(len(line), dtype=int)
    part_of_unit[drawn] = 1 + np.arange(n_drawn) % n_parts
    if task == "classification":
        _share_out_rare_classes(part_of_unit, strata, line)

    sizes = np.bincount(units)
    for part in range(1, n_parts + 1):
        members = rng.permutation(np.flatnonzero(part_of_unit == part))
        part_of_unit[members[sizes[members].cumsum() > MAX_HELD_OUT_ROWS]] = 0
    return [table.take(part_of_unit[units] == part) for part in range(n_parts + 1)]


def _share_out_rare_classes(parts: np.ndarray, classes: np.ndarray, line: np.ndarray) -> None:
    """Every class is trained on, and validated on if it has a second unit."""
    for members in np.split(line, np.bincount(classes).cumsum()[:-1]):
        if len(members) > 1 and not (parts[members] == 1).any():
            parts[members[np.argmax(parts[members])]] = 1
        if not (parts[members] == 0).any():
            parts[members[np.argmax(parts[members])]] = 0


def _units(table: Table) -> np.ndarray:
    """Number the rows so that copies, which must not straddle the split, share a number.

    Where columns are so few that rows are equal by chance, each row stands for itself.
    """
    sample = table.features.iloc[:: 1 + len(table) // 5_000]
    chance = np.prod(
        [(column.value_counts(True, dropna=False) ** 2).sum() for _, column in sample.items()]
    )
    units = pd.factorize(row_hashes(table.features))[0]
    if chance * len(table) > 0.05 or units.max() < MIN_ROWS:
        return np.arange(len(table))
    return units
