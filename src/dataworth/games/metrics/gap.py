"""The gap between two groups, as a metric to value training rows by."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError


@dataclass(frozen=True)
class GroupGap:
    """The rate of `favourable` decisions in a group of validation rows, minus the rate outside.

    As the `metric` of `value`, it gives a positive value to a training row that moves decisions
    in the group's favour.

    Parameters
    ----------
    in_group : array of bool
        For each validation row, whether it is in the group.
    favourable : label, optional
        The decision whose rate is compared. By default, the last class in sorted order.
    against : array of bool, optional
        The validation rows to compare the group with. By default, all outside it.

    Examples
    --------
    >>> import numpy as np
    >>> import dataworth
    >>> X, y = np.arange(8.0)[:, None], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> X_valid, y_valid = np.array([[0.5], [1.5], [5.5], [6.5]]), [0, 0, 1, 1]
    >>> gap = dataworth.GroupGap(in_group=[False, True, True, True])
    >>> result = dataworth.value("logistic", X, y, X_valid, y_valid, metric=gap, method="exact")
    >>> round(result.score, 2)
    0.67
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
