"""The gap between two groups, as a metric to value training rows by."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError


@dataclass(frozen=True)
class GroupGap:
    """The rate of `favourable` decisions in a group of validation rows, minus the rate outside.

    `in_group` is a boolean mask over the validation rows. `against` narrows the other side to a
    second mask. `favourable` is a class, by default the last in sorted order. A row with a
    positive value moves decisions in the group's favour.
    """

    in_group: Any
    favourable: Any = None
    against: Any = None

    def row_weights(self, n_rows: int) -> np.ndarray:
        """Weights whose sum over the favoured rows is the gap."""
        inside = _as_mask(self.in_group, n_rows)
        outside = ~inside if self.against is None else _as_mask(self.against, n_rows)
        if not inside.any() or not outside.any():
            raise InputError("GroupGap needs validation rows both inside and outside the group.")
        return inside / inside.sum() - outside / outside.sum()


def _as_mask(given: Any, n_rows: int) -> np.ndarray:
    mask = np.asarray(given)
    if mask.shape != (n_rows,) or pd.isna(mask).any() or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"GroupGap needs a mask with one entry for each of {n_rows} rows, True or False."
        )
    return mask.astype(bool)
