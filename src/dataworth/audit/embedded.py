"""What a text or an image reveals about a protected attribute."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

from dataworth.tables.pretrained import components

FOLDS = 5


def with_guesses(
    inputs: pd.DataFrame, groups: pd.Categorical, embedded: dict[str, Any]
) -> pd.DataFrame:
    """Each embedded column gives way to the guess at each row's group that its vectors allow.

    The cells themselves differ in every row, and so would seem to reveal nothing.
    """
    names = [name for name in embedded if name in inputs]
    if not names or len(inputs) < FOLDS or len(groups.categories) < 2:
        return inputs
    members = (groups.codes[:, None] == np.arange(len(groups.categories))).astype(float)
    return inputs.assign(
        **{name: _guess(components(embedded[name], inputs[name]), members) for name in names}
    )


def _guess(vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    """By a fit on other rows: a score for two groups, and for more, the group that stands out."""
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    scores = cross_val_predict(Ridge(), vectors, members, cv=folds)
    if members.shape[1] == 2:
        return scores[:, 0]
    # Relative to each group's share, or a small group would never be guessed.
    standing = (scores - members.mean(axis=0)) / members.std(axis=0).clip(1e-9)
    return standing.argmax(axis=1).astype(str)
