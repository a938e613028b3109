"""Copies of another account's rows under other labels.

Such rows harm the model, and the originals gain by undoing the harm. Since harm is forgiven, a
provider could raise its own value from a second account. So the false side is left out.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from dataworth.market.copies import FEW_COLUMNS, chance_of_repeat
from dataworth.tables.embedded import encodings_of
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.quality.overlap import beyond_chance
from dataworth.tables.table import Dataset

_LEAST_CHANCE, _FEWEST_ROWS, _STANDARD_ERRORS = 0.01, 10, 3


def find_relabelled(
    dataset: Dataset, rows: pd.DataFrame, inputs: np.ndarray, labels: np.ndarray
) -> pd.Index:
    """Those of `rows` whose provider contradicts others too often, and is clearly the one wrong.

    `rows` has `owner`, and `heap`, which is equal where the inputs are equal or nearly so.
    `inputs` and `labels` are codes for all training and then all validation rows.
    """
    n = len(dataset.train)
    chance = chance_of_repeat(inputs[rows.index], inputs[n:])
    heaps = rows.assign(label=labels[rows.index]).groupby("heap")
    disputed = (heaps.label.transform("nunique") > 1) & (heaps.owner.transform("nunique") > 1)
    owners = rows.owner.to_numpy()
    suspected = beyond_chance(
        owners, disputed.to_numpy(), max(chance, _LEAST_CHANCE), owners.max() + 1
    )
    if chance >= FEW_COLUMNS or not suspected.any():
        return rows.index[:0]

    rows = rows[disputed].assign(loss=_implausibility(dataset, rows.index[disputed], labels))
    sides = rows.groupby(["heap", "owner"], as_index=False).loss.mean()
    heaps = sides.groupby("heap").loss
    rivals = (heaps.transform("sum") - sides.loss) / (heaps.transform("size") - 1)
    worse = (sides.loss - rivals).groupby(sides.owner).agg(["mean", "sem", "size"])
    wrong = worse[
        (worse["mean"] > _STANDARD_ERRORS * worse["sem"]) & (worse["size"] >= _FEWEST_ROWS)
    ]
    return rows.index[rows.owner.isin(wrong.index) & suspected[rows.owner]]


def _implausibility(dataset: Dataset, rows: pd.Index, labels: np.ndarray) -> np.ndarray:
    """The squared error of each row's label, against a linear fit to the validation rows."""
    train, valid = dataset.train, dataset.valid
    if dataset.task == "regression":
        targets = np.r_[train.labels.iloc[rows], valid.labels][:, None]
    else:
        targets = pd.get_dummies(np.r_[labels[rows], labels[len(train) :]]).to_numpy(float)
    encoder = TableEncoder().fit(valid.features, encodings=encodings_of(dataset))
    fit = Ridge().fit(encoder.transform(valid.features), targets[len(rows) :])
    expected = fit.predict(encoder.transform(train.features.iloc[rows])).reshape(len(rows), -1)
    return ((targets[: len(rows)] - expected) ** 2).sum(axis=1)
